"""Each fault that the simulator reports has a kernel that shows it, and a near twin that it lets pass."""

import inspect
import re
import warnings

import numpy as np
import pytest
from features import is_nvidia, needs_nvidia, warp_size
from numpy.testing import assert_array_equal

import tilewright as tw
import tilewright.language as tl
from tilewright.simulator import RaceWarning, run_llvm

pytestmark = [pytest.mark.usefixtures("simulator"), pytest.mark.filterwarnings("error")]


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return f"test_faults.py:{first + next(i for i, line in enumerate(lines) if text in line)}:"


def report_of(launch, *args, **kwargs):
    with pytest.raises(RuntimeError) as caught:
        launch(*args, **kwargs)
    return str(caught.value)


def halves(size, dtype=np.float32):
    """Two arrays with no gap between them."""
    return np.split(np.arange(2 * size).astype(dtype), 2)


@tw.jit
def touch(x, y, shift, HOW: tl.constexpr):
    at = x + tl.program_id(1) * 32 + tl.arange(0, 32) + shift
    if HOW == "load":
        tl.store(y + tl.program_id(1), tl.sum(tl.load(at)))
    elif HOW == "store":
        tl.store(at, 1)
    else:
        tl.atomic_add(at, 1)


@pytest.mark.parametrize(
    "how, call, dtype",
    [
        ("load", "tl.load", np.int8),
        ("load", "tl.load", np.float64),
        ("store", "tl.store(at", np.float16),
        ("atomic", "tl.atomic_add", np.int32),
        ("atomic", "tl.atomic_add", np.float16),
    ],
)
def test_one_element_into_the_next_argument(how, call, dtype):
    low, high = halves(64, dtype)
    touch[1, 2](low, high, 0, how)
    report = report_of(touch[1, 2], low, high, 1, how)
    assert line_of(touch, call) in report
    assert "element 64 of 'x', which has elements 0 to 63" in report
    assert "program (0, 1, 0)" in report
    report = report_of(touch[1, 2], high, low, -1, how)
    assert "element -1 of 'x'" in report
    assert "program (0, 0, 0)" in report


def test_a_vector_that_ends_outside():
    @tw.jit
    def copy(x, y):
        i = tl.arange(0, 512)
        tl.store(y + i, tl.load(x + i))

    x, y = halves(512)
    copy[1,](x, y)
    assert "element 510 of 'x', which has elements 0 to 509" in report_of(copy[1,], x[:510], y)


def test_a_pointer_keeps_its_array_through_loops_and_choices():
    @tw.jit
    def walk(x, y, out, steps, first):
        at = tl.where(tl.arange(0, 2) == first, x, y)
        total = tl.zeros([2], tl.float32)
        for _ in range(steps):
            total += tl.load(at)
            at += 1
        tl.store(out + tl.arange(0, 2), total)

    low, high = halves(4)
    out = np.zeros(2, np.float32)
    walk[1,](low, high, out, 4, 0)
    assert_array_equal(out, [0 + 1 + 2 + 3, 4 + 5 + 6 + 7])
    assert "element 4 of 'x'" in report_of(walk[1,], low, np.zeros(5, np.float32), out, 5, 0)
    assert "element 4 of 'y'" in report_of(walk[1,], np.tile(high, 2), low, high, 5, 0)


@needs_nvidia
def test_a_pointer_keeps_its_array_in_inline_assembly():
    @tw.jit
    def peek(x, y, at):
        word = tl.inline_asm_elementwise("ld.global.b32 $0, [$1 + 4];", "=r,l", [x + at], tl.int32, False, 1)
        tl.store(y, word)

    low, high = halves(8, np.int32)
    peek[1,](low, high, 6)
    assert high[0] == 7
    assert "element 8 of 'x'" in report_of(peek[1,], low, high, 7)


def test_a_stored_pointer_is_its_address_and_may_reach_any_argument():
    @tw.jit
    def through_table(x, table, out, at):
        tl.store(table, (x + 2).to(tl.int64))
        tl.debug_barrier()
        tl.store(out, tl.load(tl.load(table).to(tl.pointer_type(tl.float32)) + at))

    memory, table, out = np.arange(64, dtype=np.float32), np.zeros(1, np.int64), np.zeros(1, np.float32)
    x = memory[:8]
    through_table[1,](x, table, out, 5)
    assert (table[0], out[0]) == (x.ctypes.data + 8, 7)
    assert "element 8 of 'x'" in report_of(through_table[1,], x, table, out, 6)


def test_misalignment_names_the_element():
    @tw.jit
    def widen(x, out, at):
        tl.store(out, tl.load((x + at).to(tl.pointer_type(tl.int32))))

    x, out = np.ones(16, np.int8), np.zeros(1, np.int32)
    widen[1,](x, out, 4)
    assert out[0] == 0x01010101
    assert re.search("misaligned.*element 6 of 'x'", report_of(widen[1,], x, out, 6))


# The language has no shared memory of its own, so these faults are made by editing what the compiler wrote.

BARRIER = r"(?m)^.*call void @llvm\.(?:nvvm\.barrier\.cta\.sync|amdgcn\.s\.barrier).*\n"


@tw.jit
def product(a, b, out, K):
    i, k = tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros([64, 64], tl.float32)
    for start in range(0, K, 32):
        left = tl.load(a + i[:, None] * K + start + k[None, :])
        right = tl.load(b + i[None, :] * K + start + k[:, None])
        total = tl.dot(left, right, total)
    tl.store(out + i[:, None] * 64 + i[None, :], total)


@pytest.fixture
def run_product(monkeypatch, rng):
    """Runs `product` with each match of a pattern in its IR replaced, and checks the result."""
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_90a")
    a, b = rng.integers(-3, 4, (2, 64, 256)).astype(np.float16)
    kernel = product[1,](a, b, np.zeros((64, 64), np.float32), 256, num_stages=3, disable="tensor-copies")

    def run(pattern, replacement="", **options):
        text, count = re.subn(pattern, replacement, kernel.asm["llir"])
        assert count
        out = np.zeros((64, 64), np.float32)
        run_llvm(text, "product", (1,), 128, kernel.metadata.shared, [a, b, out, np.int32(256)], **options)
        assert_array_equal(out, a.astype(np.float32) @ b.astype(np.float32).T)

    return run


def test_a_race_names_both_accesses():
    @tw.jit
    def total(x, out):
        values = tl.load(x + tl.arange(0, 128))
        tl.store(out + tl.arange(0, 128), values - tl.sum(values))

    x, out = halves(128)
    kernel = total[1,](x, out)
    assert_array_equal(out, x - x.sum())
    text = re.sub(BARRIER, "", kernel.asm["llir"])
    report = report_of(run_llvm, text, "total", (1,), 4 * warp_size(), kernel.metadata.shared, [x, out])
    assert "race in shared memory" in report
    assert report.count(line_of(total, "tl.sum")) == 2
    assert ("ld.shared" if is_nvidia() else "load") in report
    assert ("st.shared" if is_nvidia() else "store") in report
    assert len(set(re.findall(r"(?:thread|wave) \d+", report))) == 2


def test_a_copy_needs_its_wait_and_then_a_barrier(run_product):
    run_product(BARRIER, r"\g<0>\g<0>")
    for pattern in (r"(?m)^.*call void @llvm\.nvvm\.cp\.async\.wait\.group.*\n", BARRIER):
        report = report_of(run_product, pattern)
        assert "race in shared memory" in report
        assert "cp.async" in report
        assert line_of(product, "tl.dot") in report


def test_a_copy_needs_a_proxy_fence(run_product):
    fence = r"fence\.proxy\.async[\w.:]*;"
    assert "no fence.proxy.async" in report_of(run_product, fence)
    run_product(fence, copies_need_fences=False)


def test_a_buffer_is_not_refilled_under_a_product(run_product):
    report = report_of(run_product, r"(wgmma\.wait_group\.sync\.aligned) [1-9]", r"\1 9")
    assert re.search("cp.async.* writes byte .* that a matrix instruction reads", report)


def test_an_accumulator_is_not_read_before_its_wait(run_product):
    report = report_of(run_product, r"(wgmma\.wait_group\.sync\.aligned) 0", r"\1 1")
    assert "a register is touched" in report
    assert line_of(product, "tl.dot") in report


def test_run_llvm_refuses_an_untyped_scalar():
    with pytest.raises(TypeError, match="argument 'n' must be an array"):
        run_llvm("", "k", (1,), 32, 0, {"n": 3})


@tw.jit
def overwrite(out, step):
    me = tl.program_id(0)
    if me == 0:
        tl.store(out + 5, 7)
    else:
        tl.store(out + 4 + me, 7 + step)


def test_programs_that_overwrite_each_other():
    out = np.zeros(8, np.int16)
    overwrite[2,](out, 0)
    assert out[5] == 7
    with pytest.warns(RaceWarning, match="element 5 of 'out'") as caught:
        overwrite[2,](out, 2)
    (warning,) = caught
    assert warning.filename == __file__
    assert re.search(rf"program \(0, 0, 0\) writes at .*{line_of(overwrite, 'out + 5')}", str(warning.message))
    assert re.search(rf"program \(1, 0, 0\) writes at .*{line_of(overwrite, 'out + 4')}", str(warning.message))


def test_one_warning_a_launch_and_none_for_neighbouring_bytes():
    @tw.jit
    def mark(out, stride):
        tl.store(out + tl.program_id(0) * stride, tl.program_id(0))

    out = np.zeros(100, np.int8)
    mark[100,](out, 1)
    assert_array_equal(out, np.arange(100))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mark[100,](out, 0)
    assert [warning.category for warning in caught] == [RaceWarning]


def test_a_lock_orders_writes_but_an_atomic_after_them_does_not():
    @tw.jit
    def add(total, lock, LOCKS: tl.constexpr):
        if LOCKS:
            while tl.atomic_cas(lock, 0, 1) == 1:
                pass
        at = total + tl.arange(0, 256)
        tl.store(at, tl.load(at) + tl.program_id(0) + 1)
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)

    total, lock = np.zeros(256, np.int32), np.zeros(1, np.int32)
    add[50,](total, lock, True)
    assert_array_equal(total, 50 * 51 // 2)
    with pytest.warns(RaceWarning, match="of 'total'"):
        add[50,](total, lock, False)
