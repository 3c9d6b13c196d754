"""On gfx1250, examples/tdm_matmul.py and a plain matmul give each tile (buffers - 1) whole iterations to land."""

import runpy
from pathlib import Path

import amdgcn
import pytest
from numpy.testing import assert_array_equal
from test_pointer_boxes import blank, integers, product
from test_tdm import gfx1250  # noqa: F401

import tilewright as tw
import tilewright.language as tl

EXAMPLES = Path(__file__).parents[3] / "examples"
BLOCK, DEPTH = 64, 128
#: The WMMAs of one wave in one iteration: four waves, and instructions of 16 x 16 x 32.
ITERATION = BLOCK * BLOCK * DEPTH // (4 * 16 * 16 * 32)
#: Fewer tiles than buffers, as many, and more; whole and ragged. All but the last share one compiled kernel.
DEPTHS = [48, 128, 256, 336, 512, 656, 301]


@pytest.fixture
def example(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLES)

    def load(right="", wrong=""):
        source = (EXAMPLES / "tdm_matmul.py").read_text()
        assert right in source
        (tmp_path / "example.py").write_text(source.replace(right, wrong))
        return runpy.run_path(str(tmp_path / "example.py"))["launcher"]

    return load


@tw.jit
def by_pointers(a, b, c, M, N, K, BLOCK: tl.constexpr, DEPTH: tl.constexpr, TRANSPOSED: tl.constexpr):
    m = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None]
    n = (tl.program_id(1) * BLOCK + tl.arange(0, BLOCK))[None, :]
    k = tl.arange(0, DEPTH)
    left, right = a + m * K + k[None, :], b + (n * K + k[:, None] if TRANSPOSED else k[:, None] * N + n)
    acc = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, K, DEPTH):
        x = tl.load(left, (m < M) & (k[None, :] < K - start), other=0.0)
        y = tl.load(right, (k[:, None] < K - start) & (n < N), other=0.0)
        acc = tl.dot(x, y, acc)
        left += DEPTH
        right += DEPTH if TRANSPOSED else DEPTH * N
    tl.store(c + m * N + n, acc, (m < M) & (n < N))


@tw.jit
def by_descriptors(a, b, c, M, N, K, BLOCK: tl.constexpr, DEPTH: tl.constexpr, TRANSPOSED: tl.constexpr):
    m, n = tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BLOCK, DEPTH])
    if TRANSPOSED:
        right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [BLOCK, DEPTH])
    else:
        right = tl.make_tensor_descriptor(b, [K, N], [N, 1], [DEPTH, BLOCK])
    acc = tl.zeros((BLOCK, BLOCK), tl.float32)
    for k in range(0, K, DEPTH):
        acc = tl.dot(left.load([m, k]), right.load([n, k]).T if TRANSPOSED else right.load([k, n]), acc)
    tl.make_tensor_descriptor(c, [M, N], [N, 1], [BLOCK, BLOCK]).store([m, n], acc)


def multiply(dev, rng, launch, K, transposed):
    a, b, c = integers(rng, 80, K), integers(rng, K, 48), blank(dev, 80, 48)
    compiled = launch(dev.put(a), dev.put(b.T.copy() if transposed else b), c)
    assert_array_equal(dev.get(c), product(a, b))
    return compiled


def check_schedule(compiled, buffers):
    loop = amdgcn.main_loop(compiled.asm["amdgcn"])
    assert amdgcn.steps_before_waits(compiled.asm["amdgcn"]) == [(buffers - 1) * ITERATION] * 2
    assert (amdgcn.count(loop, "v_wmma"), amdgcn.count(loop, "s_barrier_wait")) == (ITERATION, 1)
    # The first step's operands cross the loop's end as whole words, and their reads precede the last step.
    assert amdgcn.count(loop, "v_perm") == 0
    load = max(index for index, words in enumerate(loop) if words[0] == "tensor_load_to_lds")
    after = [words[0] for words in loop[load:] + loop[:load] if words[0].startswith(("ds_load", "v_wmma"))]
    assert all(name.startswith("ds_load") for name in after[:8])


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("buffers", [2, 3, 4])
def test_the_example(dev, rng, example, buffers, transposed):
    launcher = example()
    for K in DEPTHS:
        launch = lambda *arrays: launcher(*arrays, transposed, buffers, (BLOCK, BLOCK))()
        compiled = multiply(dev, rng, launch, K, transposed)
        check_schedule(compiled, buffers)
    # The result takes the rings' memory.
    assert compiled.metadata.shared == 2 * buffers * (64 * 136 + (64 * 136 if transposed else 128 * 80))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("buffers", [2, 3, 4])
@pytest.mark.parametrize("kernel", [by_pointers, by_descriptors], ids=["pointers", "descriptors"])
def test_a_plain_matmul(dev, rng, kernel, buffers, transposed):
    def launch(a, b, c):
        return kernel[2, 1](a, b, c, *c.shape, a.shape[1], BLOCK, DEPTH, transposed, num_stages=buffers)

    for K in DEPTHS[:-1]:
        check_schedule(multiply(dev, rng, launch, K, transposed), buffers)
    # A descriptor's rows are multiples of 16 bytes.
    multiply(dev, rng, launch, 301 if kernel is by_pointers else 296, transposed)


@pytest.mark.parametrize(
    "right, wrong",
    [("2 * (BUFFERS - 2)", "2 * (BUFFERS - 2) + 1"), ("request(tile + BUFFERS,", "request(tile + BUFFERS + 1,")],
    ids=["a copy that finishes late", "a copy that finishes early"],
)
def test_the_simulator_sees_a_wrong_schedule(dev, rng, monkeypatch, example, right, wrong):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "gfx1250")
    launcher = example(right, wrong)
    with pytest.raises(RuntimeError, match="race"):
        multiply(dev, rng, lambda *arrays: launcher(*arrays, False, 2, (BLOCK, BLOCK))(), 512, False)


@pytest.mark.parametrize(
    "body, steps",
    [
        ("M M M W0 L L M", [4, 4]),
        ("M L L M M W0 M", [2, 2]),
        ("M M M W2 L M L", [8, 7]),
        ("M L S M W1 M M", [1]),
    ],
)
def test_counting_steps(body, steps):
    names = {"M": "v_wmma_f32_16x16x32_f16 v[0:7]", "L": "tensor_load_to_lds s[0:3]", "S": "tensor_store_from_lds s0"}
    lines = [names.get(word, f"s_wait_tensorcnt 0x{word[1:]}") for word in body.split()]
    assembly = "\n".join([names["L"], ".LBB0_1: ; the loop", *lines, "s_cbranch_scc1 .LBB0_1", names["M"]])
    assert amdgcn.steps_before_waits(assembly) == steps
