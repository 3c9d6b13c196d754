"""The explicit layer under Gluon's names for AMD, and the ops that each of those GPUs lacks."""

import re
import runpy

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_tensor_products import quantized, zeros

import tilewright as tw
from tilewright import CompilationError
from tilewright.experimental import gluon
from tilewright.experimental.gluon import language as gl
from tilewright.experimental.gluon.amd.gfx1250 import TensorDescriptor
from tilewright.experimental.gluon.language.amd import AMDMFMALayout, AMDWMMALayout, cdna3, cdna4, gfx1250
from tilewright.experimental.gluon.language.amd.gfx1250 import tdm


@pytest.fixture
def on(monkeypatch):
    return lambda target: monkeypatch.setenv("TILEWRIGHT_SIMULATE", target)


def test_the_names_are_tritons(run_python):
    run_python("""
        import tilewright
        tilewright.compat.install()
        from triton.experimental.gluon import language as gl
        from triton.experimental.gluon.amd.gfx1250 import TensorDescriptor
        from triton.experimental.gluon.language.amd.cdna4 import async_copy, mfma
        from triton.experimental.gluon.language.amd.gfx1250 import tdm
        assert gl.amd.AMDWMMALayout is tilewright.gpu.AMDWMMALayout and gl.amd.gfx1250.tdm is tdm
        assert gl.PaddedSharedLayout is tilewright.gpu.PaddedSharedLayout and gl.amd.cdna3.mfma is mfma
    """)


@gluon.jit
def offsets(rows: gl.constexpr, columns: gl.constexpr, layout: gl.constexpr):
    down, across = gl.arange(0, rows, gl.SliceLayout(1, layout)), gl.arange(0, columns, gl.SliceLayout(0, layout))
    return down[:, None] * columns + across[None, :]


@gluon.jit
def operand(x, rows: gl.constexpr, columns: gl.constexpr, layout: gl.constexpr):
    return gl.convert_layout(cdna3.buffer_load(x, offsets(rows, columns, layout)), layout)


@gluon.jit
def product(a, b, c, MULTIPLY: gl.constexpr, SUMS: gl.constexpr, WIDTH: gl.constexpr):
    x = operand(a, 64, 64, gl.DotOperandLayout(0, SUMS, WIDTH))
    y = operand(b, 64, 64, gl.DotOperandLayout(1, SUMS, WIDTH))
    cdna3.buffer_store(MULTIPLY(x, y, gl.full((64, 64), 1, c.dtype.element_ty, SUMS)), c, offsets(64, 64, SUMS))


def mfma(size, transposed=True, warps=(2, 2), **fields):
    return AMDMFMALayout(3, [size, size, 16], transposed, warps, **fields)


def wmma(transposed=True, warps=((0, 1), (1, 0))):
    return AMDWMMALayout(3, transposed, warps, [], [16, 16, 32])


@pytest.mark.parametrize(
    "target, dtype, sums, width, instruction",
    [
        ("gfx942", np.float16, mfma(32), 4, "v_mfma_f32_32x32x8_f16"),
        ("gfx942", np.float16, mfma(16, warps=(1, 4)), 8, "v_mfma_f32_16x16x16_f16"),
        ("gfx942", np.float32, mfma(16, tiles_per_warp=(2, 2)), 1, "v_mfma_f32_16x16x4_f32"),
        ("gfx942", np.float64, mfma(16, element_bitwidth=64), 1, "v_mfma_f64_16x16x4_f64"),
        ("gfx950", ml_dtypes.bfloat16, mfma(16, warps=(4, 1)), 8, "v_mfma_f32_16x16x32_bf16"),
        ("gfx950", np.float16, mfma(32), 4, "v_mfma_f32_32x32x16_f16"),
        ("gfx950", np.float16, mfma(16, False, (1, 4)), 8, "v_mfma_f32_16x16x32_f16"),
        ("gfx950", np.int8, mfma(16), 16, "v_mfma_i32_16x16x64_i8"),
        ("gfx1250", np.float16, wmma(warps=((1, 0), (2, 0))), 8, "v_wmma_f32_16x16x32_f16"),
        ("gfx1250", ml_dtypes.bfloat16, wmma(False, ((0, 2), (0, 1))), 8, "v_wmma_f32_16x16x32_bf16"),
        ("gfx1250", ml_dtypes.float8_e4m3fn, wmma(), 8, "v_wmma_f32_16x16x64_fp8_fp8"),
    ],
)
def test_a_product_takes_the_named_layouts(on, rng, target, dtype, sums, width, instruction):
    on(target)
    a, b = rng.integers(-3, 4, (2, 64, 64))
    c = zeros(64, 64, dtype={np.int8: np.int32, np.float64: np.float64}.get(dtype, np.float32))
    multiply = gfx1250.wmma if target == "gfx1250" else cdna4.mfma
    compiled = product[(1,)](*(tw.to_device(x.astype(dtype)) for x in (a, b)), c, multiply, sums, width)
    assert_array_equal(c.numpy(), a @ b + 1)
    assert set(re.findall(r"v_(?:mfma|wmma)\w+", compiled.asm["amdgcn"])) == {instruction}
    # Only a result that is not transposed has to be converted.
    assert compiled.asm["tile_gpu"].count("tile_gpu.alloc") == (not sums.transposed)


@pytest.mark.parametrize("uniform", [False, True])
@pytest.mark.parametrize(
    "target, sums", [("gfx950", mfma(16, warps=(4, 1))), ("gfx1250", wmma(warps=((1, 0), (2, 0))))]
)
def test_a_scaled_product(on, rng, target, sums, uniform):
    @gluon.jit
    def kernel(a, a_scales, b, b_scales, c, MULTIPLY: gl.constexpr, SUMS: gl.constexpr, UNIFORM: gl.constexpr):
        left, right = gl.DotOperandLayout(0, SUMS, 16), gl.DotOperandLayout(1, SUMS, 16)
        scales = operand(a_scales, 64, 4, cdna4.get_mfma_scale_layout(left, [64, 4]))
        others = operand(b_scales, 32, 4, gfx1250.get_wmma_scale_layout(right, [32, 4]))
        x, y = operand(a, 64, 128, left), operand(b, 64, 32, right)
        result = MULTIPLY(
            x, scales, "e4m3", y, 128 if UNIFORM else others, "e2m1", gl.zeros((64, 32), gl.float32, SUMS)
        )
        gfx1250.buffer_store(result, c, offsets(64, 32, SUMS))

    on(target)
    (a, a_scales, left), (b, b_scales, right) = quantized(rng, 64, 128, "mxfp8"), quantized(rng, 32, 128, "mxfp4")
    if uniform:
        right = right / 2.0 ** (b_scales.astype(int).repeat(32, 1) - 128)
    c, multiply = zeros(64, 32), gfx1250.wmma_scaled if target == "gfx1250" else cdna4.mfma_scaled
    compiled = kernel[(1,)](*map(tw.to_device, (a, a_scales, b.T.copy(), b_scales)), c, multiply, sums, uniform)
    assert_array_equal(c.numpy(), left @ right.T)
    assert "_scale_f32_16x16x128_f8f6f4" in compiled.asm["amdgcn"]
    # Only the scales may be converted.
    assert compiled.metadata.shared <= a_scales.size + b_scales.size


@pytest.mark.parametrize(
    "target, how, instruction",
    [
        ("gfx950", "pointers", r"_load_lds_dwordx4|buffer_load_dwordx4.* lds"),
        ("gfx950", "offsets", r"_load_lds_dwordx4|buffer_load_dwordx4.* lds"),
        ("gfx1250", "pointers", "global_load_async_to_lds_b128"),
    ],
)
def test_asynchronous_copies(on, rng, target, how, instruction):
    @gluon.jit
    def kernel(x, y, n, COPY: gl.constexpr, HOW: gl.constexpr):
        at = offsets(32, 64, gl.AutoLayout())
        ring = gl.allocate_shared_memory(gl.float16, [2, 32, 64], gl.SwizzledSharedLayout(8, 1, 8, [1, 0]))
        COPY(ring.index(0), x + at)
        cdna4.async_copy.commit_group()
        if HOW == "offsets":
            cdna4.async_copy.buffer_load_to_shared(ring.index(1), x, 2048 + at, at < n)
        else:
            COPY(ring.index(1), x + 2048 + at, at < n, other=0.0)
        cdna4.async_copy.wait_group(0)
        first = cdna4.async_copy.load_shared_relaxed(ring.index(0), gl.AutoLayout())
        gl.store(y + offsets(64, 32, gl.AutoLayout()), (first + ring.index(1).load()).T)

    on(target)
    x, y = rng.integers(1, 99, (2, 32, 64)).astype(np.float16), zeros(64, 32, dtype=np.float16)
    copy = gfx1250.async_copy.global_to_shared if target == "gfx1250" else cdna4.async_copy.global_load_to_shared
    compiled = kernel[(1,)](tw.to_device(x), y, 20 * 64, copy, how)
    x[1, 20:] = 0
    assert_array_equal(y.numpy(), x.sum(0).T)
    assert re.search(instruction, compiled.asm["amdgcn"])


@pytest.mark.parametrize(
    "name, reference",
    [("add", np.add), ("max", np.maximum), ("min", np.minimum), ("xchg", lambda old, new: new)]
    + [(name, getattr(np, f"bitwise_{name}")) for name in ("and", "or", "xor")],
)
def test_buffer_atomics(on, rng, name, reference):
    @gluon.jit
    def kernel(x, y, ATOMIC: gl.constexpr):
        at = gl.arange(0, 64)
        old = ATOMIC(x, at, cdna4.buffer_load(y, at, at < 50, 3, ".cg"), at < 60, "relaxed")
        cdna4.buffer_store(old, y, at, at < 60)

    on("gfx942")
    old, new = rng.integers(-99, 99, (2, 60), np.int32)
    x, y = tw.to_device(old), tw.to_device(new)
    kernel[(1,)](x, y, getattr(cdna3, f"buffer_atomic_{name}"))
    new[50:] = 3
    assert_array_equal([x.numpy(), y.numpy()], [reference(old, new), old])


def test_tdm(on, rng):
    @gluon.jit
    def kernel(x, y, rows):
        ring = gl.allocate_shared_memory(x.dtype, [2] + x.block_shape, x.layout)
        target = tdm.make_tensor_descriptor(base=y, shape=(rows, 30), strides=(30, 1), block_shape=(8, 32), layout=None)
        tdm.async_load(x, [0, 0], ring.index(0))
        for i in range(gl.cdiv(rows, 8)):
            tdm.prefetch(x, [8 * i + 16, 0], speculative=True)
            tdm.async_wait(0)
            tdm.async_load(x, [8 * i + 8, 0], ring.index(1 - i % 2), pred=(8 * i + 8 < rows).to(gl.int32))
            tdm.async_store(target, [8 * i, 0], ring.index(i % 2))
        tdm.async_wait()

    on("gfx1250")
    x, y = rng.random((29, 32), np.float32), zeros(29, 30)
    layout = gl.PaddedSharedLayout.with_identity_for([[32, 4]], [8, 32], [1, 0])
    kernel[(1,)](TensorDescriptor.from_tensor(tw.to_device(x), [8, 32], layout), y, 29)
    assert_array_equal(y.numpy(), x[:, :30])


@pytest.mark.parametrize(
    "layout, padding, message",
    [
        (gl.SwizzledSharedLayout(4, 1, 8, [1, 0]), "zero", "layout must be padded or plain"),
        (gl.SwizzledSharedLayout(1, 1, 1, [1, 0]), "nan", "padding must be 'zero' for TDM"),
    ],
)
def test_bad_descriptors(layout, padding, message):
    with pytest.raises(ValueError, match=message):
        TensorDescriptor.from_tensor(zeros(8, 32), [8, 32], layout, padding)


HEADER = """
import tilewright as tw, tilewright.language as tl
from tilewright import gpu
from tilewright.experimental.gluon.language import amd

@tw.jit
def kernel(p):
    plain, padded = gpu.SwizzledSharedLayout(1, 1, 1, [1, 0]), gpu.PaddedSharedLayout.with_identity_for
    desc, at = gpu.tdm_descriptor(p, [64, 64], [64, 1], [64, 64]), tl.arange(0, 4096).reshape(64, 64)
    x, acc = tl.load(p + at), tl.zeros((64, 64), tl.float32)
    b, bar = gpu.buffer(tl.float16, (64, 64), plain), gpu.buffer(tl.int64, (1,))
    buffer = lambda layout: gpu.buffer(tl.float16, (64, 64), layout)
"""
CDNA, AMD = ["gfx942", "gfx950"], ["gfx942", "gfx950", "gfx1250"]
ERRORS = [
    ("gpu.tdm_load(desc, [0, 0], b)", [*CDNA, "sm_90a"], "{} has no tdm_load, which needs gfx1250"),
    ("gpu.tdm_store(desc, [0, 0], b)", [*CDNA, "sm_90a"], "{} has no tdm_store"),
    ("gpu.tdm_prefetch(desc, [0, 0])", [*CDNA, "sm_90a"], "{} has no tdm_prefetch"),
    ("gpu.wait_tdm(0)", [*CDNA, "sm_90a"], "{} has no wait_tdm"),
    ("amd.gfx1250.wmma(x, x, acc)", [*CDNA, "sm_90a"], "{} has no wmma"),
    ("amd.gfx1250.wmma_scaled(x, None, 'e4m3', x, None, 'e4m3', acc)", CDNA, "{} has no wmma_scaled"),
    ("amd.cdna3.mfma(x, x, acc)", ["gfx1250", "sm_90a"], "{} has no mfma, which needs gfx942 or gfx950"),
    ("amd.cdna4.mfma_scaled(x, None, 'e4m3', x, None, 'e4m3', acc)", ["gfx942", "gfx1250"], "{} has no mfma_scaled"),
    ("gpu.tma_load(desc, [0, 0], bar, b)", AMD, "{} has no TMA"),
    ("gpu.tma_store(desc, [0, 0], b)", AMD, "{} has no TMA"),
    ("gpu.wait_stores(0)", CDNA, "{} has no tensor copy engine"),
    *(
        (f"gpu.{call}", AMD, "and no mbarriers")
        for call in (
            "mbarrier()",
            "wait(bar, 0)",
            "arrive(bar)",
            "expect(bar, 8)",
            "track_copies(bar)",
            "invalidate(bar)",
        )
    ),
    ("b.store(gpu.mma(b, b, acc))", AMD, "{} has no asynchronous matrix instruction"),
    ("b.store(gpu.wait_mmas(0, x))", AMD, "{} has no asynchronous matrix instruction"),
    ("gpu.roles([(lambda: b.store(0), ()), (lambda: None, ())], [4])", AMD, "which roles need"),
    ("gpu.tensor_buffer(tl.float32, (128, 64)).store(0)", AMD, "{} has no tensor memory"),
    ("gpu.commit(bar)", AMD, "{} has no tensor memory"),
    ("gpu.try_cancel(gpu.buffer(tl.int64, (2,)), bar)", AMD, "{} has no cluster launch control"),
    ("gpu.with_layout(x, amd.AMDWMMALayout(3, True, [[0, 1], [1, 0]]))", CDNA, "of 32 threads, but a warp has 64"),
    ("gpu.with_layout(x, amd.AMDMFMALayout(3, [32, 32, 8], True, [2, 2]))", ["gfx1250"], "but a warp has 32"),
    ("gpu.tdm_load(desc, [0, 0], buffer(None))", ["gfx1250"], "in row-major order with no swizzle"),
    ("gpu.tdm_load(desc, [0, 0], b.T)", ["gfx1250"], "in row-major order with no swizzle"),
    ("gpu.tdm_load(desc, [0, 0], b.slice(0, 32, 1))", ["gfx1250"], "in row-major order with no swizzle"),
    ("gpu.tdm_load(desc, [0, 0], gpu.buffer(tl.float16, (8, 3), plain))", ["gfx1250"], "multiples of 4 bytes"),
    ("gpu.tdm_load(desc, [0, 0], buffer(padded([[64, 1]], [64, 64], [1, 0])))", ["gfx1250"], "TDM pads by 8 to 512"),
    ("gpu.tdm_load(desc, [0, 0], buffer(padded([[1024, 8]], [64, 64], [1, 0])))", ["gfx1250"], "each 16 to 1024"),
    ("gpu.tdm_store(desc, [0, 0], buffer(padded([[128, 8]], [64, 64], [1, 0])))", ["gfx1250"], "each row is followed"),
    ("amd.gfx1250.tdm.async_load(desc, [0, 0], b, mbarrier=bar)", ["gfx1250"], "cannot signal an mbarrier"),
    ("amd.gfx1250.async_copy.global_to_shared(b, p + at, at < 9, 1.0)", ["gfx1250"], "other must be 0 or None"),
    ("amd.cdna3.buffer_load(p + at, at)", ["gfx942"], "must be one pointer"),
    ("amd.cdna3.mfma(x, x, None)", ["gfx942"], "the accumulator must be a tile"),
]


@pytest.mark.parametrize("body, target, message", [(body, each, text) for body, all, text in ERRORS for each in all])
def test_errors(tmp_path, on, body, target, message):
    on(target)
    source = f"{HEADER}    {body}\n"
    path = tmp_path / "snippet.py"
    path.write_text(source)
    with pytest.raises(CompilationError, match=re.escape(message.format(target))) as caught:
        runpy.run_path(str(path))["kernel"][(1,)](zeros(64, 64, dtype=np.float16))
    assert f"snippet.py:{source.count(chr(10))}:" in str(caught.value)
