"""The AMD models run Triton 3.6's own IR for gfx942, gfx950 and gfx1250, which no GPU here has run."""

import numpy as np
import pytest
from block_scales import Scaled, add_extremes, assert_product
from ml_dtypes import bfloat16, finfo, float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz
from numpy.testing import assert_allclose, assert_array_equal
from small_workloads import aligned
from triton_runner import blank, integers, product, start_launcher

TARGETS = ["gfx942", "gfx950", "gfx1250"]


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    with start_launcher("amd_kernels", tmp_path_factory.mktemp("triton")) as run:
        yield run


def multiply(launch, rng, dtype, step, rows=100, **options):
    result = {np.int8: np.int32, np.float64: np.float64}.get(dtype, np.float32)
    a, b, c = integers(rng, (rows, 4 * step), dtype), integers(rng, (4 * step, 64), dtype), blank((rows, 64), result)
    options = {"PRECISION": "ieee"} | options
    ir = launch("matmul", (2,), a=a, b=b, c=c, rows=rows, K=4 * step, M=64, N=64, STEP=step, **options)
    assert_array_equal(c, product(a, b))
    return ir


@pytest.mark.parametrize(
    "target, dtype, size, step, expected",
    [
        ("gfx942", np.float16, 32, 32, "mfma.f32.32x32x8f16"),
        ("gfx942", bfloat16, 16, 32, "mfma.f32.16x16x16bf16.1k"),
        ("gfx942", float8_e4m3fnuz, 32, 32, "mfma.f32.32x32x16.fp8.fp8"),
        ("gfx942", float8_e5m2fnuz, 16, 32, "mfma.f32.16x16x32.bf8.bf8"),
        ("gfx942", np.int8, 16, 32, "mfma.i32.16x16x32.i8"),
        ("gfx942", np.float32, 32, 16, "mfma.f32.32x32x2f32"),
        ("gfx942", np.float32, 16, 16, "mfma.f32.16x16x8.xf32"),
        ("gfx942", np.float64, 16, 16, "mfma.f64.16x16x4f64"),
        ("gfx950", np.float16, 16, 32, "mfma.f32.16x16x32.f16 ds.read.tr16.b64"),
        ("gfx950", bfloat16, 32, 32, "mfma.f32.32x32x16.bf16"),
        ("gfx950", float8_e4m3fn, 32, 64, "mfma.scale.f32.32x32x64 ds.read.tr8.b64"),
        ("gfx950", np.int8, 16, 64, "mfma.i32.16x16x64.i8"),
    ],
)
def test_matmul(launch, rng, target, dtype, size, step, expected):
    precision = "tf32" if "xf32" in expected else "ieee"
    ir = multiply(launch, rng, dtype, step, target=target, matrix_instr_nonkdim=size, PRECISION=precision)
    assert all(name in ir for name in expected.split())


def test_direct_loads(launch, rng):
    options = {"target": "gfx950", "async_copies": True, "num_stages": 3, "rows": 128}
    assert "load.lds" in multiply(launch, rng, np.float16, 32, **options)
    # A wave whose lanes are all masked branches round its copy, which Triton's waits still count.
    with pytest.raises(RuntimeError, match="that an asynchronous copy writes"):
        multiply(launch, rng, np.float16, 32, **options | {"rows": 100})
    for needed in ["call void @llvm.amdgcn.s.waitcnt(i32 -", "call void @llvm.amdgcn.s.barrier"]:
        with pytest.raises(RuntimeError, match="race in shared memory"):
            multiply(launch, rng, np.float16, 32, without=needed, **options)


@pytest.mark.parametrize(
    "target, size, left, right, expected",
    [
        ("gfx942", 32, "e2m1", "bf16", "amdgcn.perm"),
        ("gfx950", 32, "e2m1", "bf16", "cvt.scalef32.pk.bf16.fp4"),
        ("gfx950", 32, "e4m3", "e2m1", "mfma.scale.f32.32x32x64"),
        ("gfx950", 16, "e2m1", "e5m2", "mfma.scale.f32.16x16x128"),
        ("gfx1250", 16, "e4m3", "e2m1", "wmma.scale.f32.16x16x128"),
        ("gfx1250", 16, "e2m1", "e5m2", "ds.load.tr8.b64"),
    ],
)
def test_scaled_matmul(launch, rng, target, size, left, right, expected):
    a, c = Scaled.random(rng, left, 64, 128), blank((64, 64))
    if right == "bf16":
        b = Scaled(rng.standard_normal((64, 128)).astype(bfloat16), np.full((64, 4), 127, np.uint8))
    else:
        b = Scaled.random(rng, right, 64, 128)
        add_extremes(a, b)
    arrays = {"a": a.packed(), "a_scales": a.scales, "b": b.packed().T, "b_scales": b.scales}
    arrays = {name: aligned(array) for name, array in arrays.items()}
    ir = launch("scaled_matmul", target=target, matrix_instr_nonkdim=size, **arrays, c=c, SIZE=64, A=left, B=right)
    assert expected in ir
    assert_product(c, a.values(), b.values())


@pytest.mark.parametrize("shape", [(4, 256), (32, 16)])
@pytest.mark.parametrize("target", TARGETS)
def test_reductions_and_scans(launch, rng, target, shape):
    x = aligned(rng.integers(-999, 999, shape).astype(np.float32))
    sums, peaks, scans = blank(shape[0]), blank(shape[1]), blank(shape)
    launch("reduce_and_scan", target=target, x=x, sums=sums, peaks=peaks, scans=scans, ROWS=shape[0], COLUMNS=shape[1])
    assert_array_equal(sums, x.sum(1))
    assert_array_equal(peaks, x.max(0))
    assert_array_equal(scans, x.cumsum(1))


@pytest.mark.parametrize("target", TARGETS)
def test_softmax(launch, rng, target):
    x, out, total = aligned(rng.standard_normal((3, 300), np.float32)), blank((3, 300)), blank(1, np.int32)
    ir = launch("softmax", (3,), target=target, x=x, out=out, total=total, columns=300, BLOCK=512)
    assert "update.dpp" in ir and ("permlanex16" in ir) == (target == "gfx1250")
    assert_allclose(out, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=2e-6)
    assert total == 77 + 3 * 3


@pytest.mark.parametrize("target", ["gfx942", "gfx1250"])
def test_programs_wait_for_each_other(launch, target):
    turn, total = aligned(np.zeros(1, np.int32)), blank(256, np.int32)
    launch("take_turns", (5,), target=target, turn=turn, total=total, N=256)
    assert (total == 77 * 32 + 8 + 2 * 4 + 3 * 2 + 4).all()
    with pytest.raises(RuntimeError, match="deadlock: this loop waits for element 0 of 'turn'"):
        launch("take_turns", (5,), target=target, turn=turn, total=total, N=256)


@pytest.mark.parametrize("target, dtype", [("gfx942", np.float32), ("gfx950", np.float64), ("gfx1250", np.float32)])
def test_math(launch, rng, target, dtype):
    x = rng.standard_normal(128) * np.logspace(-3, np.log10(np.finfo(dtype).max) - 1, 128)
    x, out = aligned(x.astype(dtype)), blank((7, 128), dtype)
    ir = launch("functions", target=target, num_warps=2, x=x, out=out, N=128)
    assert ("trig.preop" in ir) == (dtype == np.float64)
    x = x.astype(np.float64)
    expected = [np.sin(x), np.tan(x), np.tanh(x), np.log1p(abs(x)), abs(x) ** 0.25, abs(x) ** -0.5, np.arctan(x)]
    assert_allclose(out, expected, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    "target, dtype, expected",
    [
        ("gfx942", float8_e4m3fnuz, "cvt.pk.fp8.f32"),
        ("gfx942", float8_e5m2fnuz, "cvt.pk.f32.bf8"),
        ("gfx950", float8_e4m3fn, "cvt.scalef32.pk.f32.fp8"),
        ("gfx950", float8_e5m2, "cvt.scalef32.pk.f32.bf8"),
    ],
)
def test_fp8_conversions_saturate(launch, rng, target, dtype, expected):
    x = aligned((rng.standard_normal(1024) * np.logspace(-7, 6, 1024)).astype(np.float32))
    narrow, wide = blank(1024, dtype), blank(1024)
    assert expected in launch("round_trip", target=target, x=x, narrow=narrow, wide=wide, N=1024)
    rounded = x.clip(-float(finfo(dtype).max), float(finfo(dtype).max)).astype(dtype)
    assert_array_equal(narrow.view(np.uint8), rounded.view(np.uint8))
    assert_array_equal(wide, rounded.astype(np.float32))


def multiply_by_mover(launch, rng, dtype, depth, **options):
    a, b = integers(rng, (100, depth), dtype), integers(rng, (depth, 64), dtype)
    c = blank((128, 64), np.float32)
    shape = {"rows": 100, "K": depth, "SIZE": 64, "STEP": 64, "DEPTH": 64 // a.itemsize}
    ir = launch("mover_matmul", (2,), target="gfx1250", a=a, b=b, c=c, **shape, **options)
    assert_array_equal(c[:100], product(a, b))
    assert (c[100:] == 77).all()
    return ir


@pytest.mark.parametrize(
    "dtype, depth, expected",
    [
        (np.float16, 208, "wmma.f32.16x16x32.f16 ds.load.tr16.b128 tensor.load.to.lds tensor.store.from.lds"),
        (np.float16, 48, "wmma.f32.16x16x32.f16"),
        (bfloat16, 208, "wmma.f32.16x16x32.bf16"),
        (float8_e4m3fn, 208, "wmma.f32.16x16x64.fp8.fp8"),
    ],
)
def test_matmul_through_the_data_mover(launch, rng, dtype, depth, expected):
    ir = multiply_by_mover(launch, rng, dtype, depth)
    assert all(name in ir for name in expected.split())


@pytest.mark.parametrize("needed", ["s.wait.tensorcnt(i16 2)", "call void @llvm.amdgcn.s.barrier", "fence "])
def test_the_data_mover_needs_its_waits_and_barriers(launch, rng, needed):
    with pytest.raises(RuntimeError, match="race in shared memory"):
        multiply_by_mover(launch, rng, np.float16, 208, without=needed)
