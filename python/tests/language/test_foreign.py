"""Inline assembly, libdevice, external functions and mapped functions, against NumPy and Python's math."""

import inspect
import math
import re
import statistics

import ml_dtypes
import numpy as np
import pytest
from features import is_nvidia, needs_nvidia
from numpy.testing import assert_allclose, assert_array_equal
from tiles import read, write

import tilewright
import tilewright.language as tl
from tilewright.language.extra import cuda, libdevice

SHAPES = [((), 4), ((2,), 1), ((512,), 4), ((7, 13), 2)]


@tilewright.jit
def call(Inputs, Out, FUNCTION: tl.constexpr, SHAPE: tl.constexpr):
    results = FUNCTION(*[read(pointer, SHAPE) for pointer in Inputs])
    write(Out, results if isinstance(results, tl.tuple) else [results])


def check(dev, function, inputs, want, rtol=0, **options):
    out = dev.put(np.zeros(np.size(want), want.dtype))
    call[(1,)](tuple(dev.put(np.ravel(x)) for x in inputs), out, function, np.shape(inputs[0]), **options)
    if rtol:
        assert_allclose(dev.get(out).astype(float), np.ravel(want).astype(float), rtol=rtol)
    else:
        assert_array_equal(dev.get(out), np.ravel(want))


@tilewright.jit
def funnel_shift(x, y):
    return tl.inline_asm_elementwise("shf.l.wrap.b32 $0, $1, $2, $3;", "=r,r,r,r", [x, y, 8], tl.uint32, True, 1)


@tilewright.jit
def packed_halves(x, y):
    return tl.inline_asm_elementwise("add.f16x2 $0, $1, $2;", "=r,r,r", [x, y], tl.float16, is_pure=True, pack=2)


@tilewright.jit
def nibbles(x):
    text = """{
        .reg .b32 high;  // "local"
        and.b32 $0, $2, 0x0F0F0F0F;
        shr.u32 high, $2, 4;
        and.b32 $1, high, 0x0F0F0F0F;
    }"""
    return tl.inline_asm_elementwise(text, "=r,=r,r", [x], (tl.uint8, tl.uint8), is_pure=False, pack=4)


@needs_nvidia
@pytest.mark.parametrize("shape, num_warps", SHAPES)
def test_inline_assembly(dev, rng, shape, num_warps):
    x, y = rng.integers(0, 2**32, (2, *shape), np.uint32)
    check(dev, funnel_shift, [x, y], y << 8 | x >> 24, num_warps=num_warps)
    a, b = rng.normal(size=(2, *shape)).astype(np.float16)
    check(dev, packed_halves, [a, b], a + b, num_warps=num_warps)
    codes = x.astype(np.uint8)
    check(dev, nibbles, [codes], np.array([codes & 15, codes >> 4]), num_warps=num_warps)


@tilewright.jit
def amdgcn_nibbles(x):
    text = "v_lshrrev_b32 $1, 4, $2\nv_and_b32 $1, 0x0f0f0f0f, $1\nv_and_b32 $0, 0x0f0f0f0f, $2"
    return tl.inline_asm_elementwise(text, "=v,=&v,v", [x], (tl.uint8, tl.uint8), is_pure=True, pack=4)


@pytest.mark.parametrize("target", ["gfx942", "gfx1250"])
@pytest.mark.parametrize("shape, num_warps", SHAPES)
def test_amdgcn_assembly(dev, rng, monkeypatch, target, shape, num_warps):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", target)
    codes = rng.integers(0, 256, shape, np.uint8)
    check(dev, amdgcn_nibbles, [codes], np.array([codes & 15, codes >> 4]), num_warps=num_warps)
    with pytest.raises(tilewright.CompilationError, match=rf"test_foreign.py:\d+.* PTX .*which {target} cannot run"):
        check(dev, nibbles, [codes], np.array([codes & 15, codes >> 4]))


@tilewright.jit
def widened_bytes(x):
    text = "{ .reg .b8 t<4>; mov.b32 {t0, t1, t2, t3}, $4;"
    text += "cvt.u32.u8 $0, t0; cvt.u32.u8 $1, t1; cvt.u32.u8 $2, t2; cvt.u32.u8 $3, t3; }"
    return tl.inline_asm_elementwise(text, "=r,=r,=r,=r,r", [x], tl.int32, True, 4)


@tilewright.jit
def predicated(x):
    return tl.inline_asm_elementwise("selp.b32 $0, $1, 0, $2;", "=r,r,b", [x.to(tl.int32), x < 99], tl.int32, True, 1)


@tilewright.jit
def one_half(x):
    return tl.inline_asm_elementwise("abs.f16 $0, $1;", "=h,h", [-x.to(tl.float16)], tl.float16, True, 1)


@tilewright.jit
def two_float8(x):
    text = "cvt.rn.satfinite.e4m3x2.f32 $0, $2, $1;"
    return tl.inline_asm_elementwise(text, "=h,f,f", [x.to(tl.float32)], [tl.float8e4nv], True, 2)


@needs_nvidia
@pytest.mark.parametrize("function", [widened_bytes, predicated, one_half, two_float8])
def test_kinds_of_registers(dev, rng, function):
    x = rng.integers(0, 16, (7, 13), np.uint8)
    check(dev, function, [x], x.astype(np.float32))


@tilewright.jit
def about_the_launch(Out):
    cuda.gdc_wait()
    start = cuda.globaltimer()
    threads = tl.sum(tl.full((cuda.num_threads(),), 1, tl.int32))
    write(Out, (tl.to_tensor(cuda.num_warps()), threads, cuda.smid(), start, cuda.globaltimer()))
    tl.static_assert(tl.target_info.is_cuda() and tl.target_info.cuda_capability_geq(7, 5))
    tl.static_assert(not tl.target_info.is_hip() and not tl.target_info.cuda_capability_geq(99))
    cuda.gdc_launch_dependents()


@needs_nvidia
def test_facts_about_the_launch(dev):
    out = dev.put(np.full(5, -1, np.int64))
    about_the_launch[(1,)](out, num_warps=2)
    warps, threads, multiprocessor, start, end = dev.get(out)
    assert (warps, threads) == (2, 64)
    assert 0 <= multiprocessor < 1024
    assert 0 < start <= end


NORMAL = statistics.NormalDist()
REAL = {
    **{name: getattr(math, name) for name in "acos asin asinh atan atanh cos cosh erf erfc exp expm1 lgamma".split()},
    **{
        name: getattr(math, name) for name in "log log10 log1p log2 sin sinh sqrt tan tanh atan2 hypot pow fmod".split()
    },
    "cbrt": lambda x: x ** (1 / 3),
    "cospi": lambda x: math.cos(math.pi * x),
    "cyl_bessel_i0": np.i0,
    "erfcx": lambda x: math.exp(x * x) * math.erfc(x),
    "erfinv": lambda x: NORMAL.inv_cdf((x + 1) / 2) / math.sqrt(2),
    "exp10": lambda x: 10**x,
    "fdim": lambda x, y: max(x - y, 0),
    "fma_rz": lambda x, y, z: x * y + z,
    "norm3d": math.hypot,
    "normcdf": NORMAL.cdf,
    "normcdfinv": NORMAL.inv_cdf,
    "rcp_ru": lambda x: 1 / x,
    "rsqrt": lambda x: x**-0.5,
    "sub_rd": lambda x, y: x - y,
    "tgamma": math.gamma,
}


def is_in_library(name):
    """AMD's has no Bessel functions of any order, and none that round in a named direction."""
    return is_nvidia() or not re.fullmatch(
        r"jn|yn|rcp64h|(rsqrt|add|sub|mul)_rn|([a-z]+|.*2(float|double))_r[zdu]", name
    )


def find_function(name):
    return getattr(libdevice, name) if is_in_library(name) else pytest.skip("needs libdevice")


@pytest.mark.parametrize("dtype, rtol", [(np.float32, 2e-6), (np.float64, 1e-12)])
@pytest.mark.parametrize("name", REAL)
def test_real_functions(dev, rng, name, dtype, rtol):
    function = find_function(name)
    inputs = rng.uniform(0.05, 0.45, (len(inspect.signature(function).parameters), 37)).astype(dtype)
    check(dev, function, inputs, np.array([REAL[name](*x) for x in inputs.T.tolist()], dtype), rtol)


HALVES = np.array([-2.5, -1.5, -0.25, 0.0, 0.5, 1.5, 2.75], np.float32)
SPECIAL = np.array([np.nan, -np.inf, np.inf, -0.0, 3.0], np.float32)
BITS = np.array([0, 1, 12, -1, 2**30], np.int32)


@pytest.mark.parametrize(
    "name, inputs, want",
    [
        ("rint", [HALVES], np.rint(HALVES)),
        ("round", [HALVES], np.float32([-3, -2, 0, 0, 1, 2, 3])),
        ("llrint", [HALVES.astype(float)], np.rint(HALVES).astype(np.int64)),
        ("trunc", [HALVES.astype(ml_dtypes.bfloat16)], np.trunc(HALVES)),
        ("float2int_rd", [HALVES], np.floor(HALVES).astype(np.int32)),
        ("float2ll_ru", [HALVES], np.ceil(HALVES).astype(np.int64)),
        ("int2float_ru", [np.int32([2**24 + 1])], np.float32([2**24 + 2])),
        ("div_rz", [np.float32([1]), np.float32([3])], np.nextafter(np.float32([1 / 3]), np.float32(0))),
        ("float_as_int", [HALVES], HALVES.view(np.int32)),
        ("pow", [HALVES, np.arange(7, dtype=np.int32)], HALVES ** np.arange(7, dtype=np.float32)),
        ("ldexp", [HALVES, np.arange(7, dtype=np.int8)], np.ldexp(HALVES, np.arange(7))),
        ("isnan", [SPECIAL], np.isnan(SPECIAL)),
        ("isinf", [SPECIAL.astype(float)], np.isinf(SPECIAL)),
        ("finitef", [SPECIAL], np.isfinite(SPECIAL)),
        ("signbit", [SPECIAL], np.signbit(SPECIAL)),
        ("ffs", [BITS], np.int32([0, 1, 3, 1, 31])),
        ("popc", [BITS.astype(np.int64)], np.int32([0, 1, 2, 64, 1])),
        ("clz", [BITS.view(np.uint32)], np.int32([32, 31, 28, 0, 1])),
        ("mulhi", [BITS, BITS[::-1]], (BITS.astype(np.int64) * BITS[::-1] >> 32).astype(np.int32)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_exact_functions(dev, name, inputs, want):
    check(dev, find_function(name), inputs, want)


@tilewright.jit
def with_literals(x):
    tl.static_assert(libdevice.tanh(x).dtype == x.dtype)
    return libdevice.pow(x, 2), libdevice.pow(x, 0.5), libdevice.pow(2.0, arg1=x), cuda.libdevice.tanh(x)


@pytest.mark.parametrize("dtype, rtol", [(np.float16, 1e-3), (np.float32, 1e-6), (np.float64, 1e-14)])
def test_literals_and_narrow_floats(dev, rng, dtype, rtol):
    x = rng.uniform(0.1, 3, (5, 9)).astype(dtype).astype(float)
    check(dev, with_literals, [x.astype(dtype)], np.array([x**2, x**0.5, 2**x, np.tanh(x)], dtype), rtol)


@tilewright.jit
def call_each(Out, CALLS: tl.constexpr):
    for name, types in CALLS:
        result = getattr(libdevice, name)(*[tl.load(Out + 1).to(type) for type in types])
        tl.store(Out, result)
        Out += 2


def test_every_symbol_is_in_the_library_with_its_types(dev):
    calls = tuple((name, types) for name, overloads in libdevice._table().items() for types in overloads)
    assert {name for name, _ in calls} == set(libdevice.__all__)
    calls = tuple(call for call in calls if is_in_library(call[0]))
    out = dev.put(np.tile([-77.0, 1.0], len(calls)))
    call_each[(1,)](out, calls, num_warps=1)
    assert [name for (name, _), result in zip(calls, dev.get(out)[::2], strict=True) if result == -77] == []


@tl.core.extern
def cube_root(x, _semantic=None):
    single, double = ("__nv_cbrtf", "__nv_cbrt") if is_nvidia() else ("__ocml_cbrt_f32", "__ocml_cbrt_f64")
    overloads = {(tl.float32,): (single, tl.float32), (tl.core.dtype("fp64"),): (double, tl.float64)}
    return tl.core.extern_elementwise("", "", [x], overloads, is_pure=True, _semantic=_semantic)


@tilewright.jit
def calls_an_extension(x):
    return cube_root(x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_external_function(dev, rng, dtype):
    x = rng.normal(size=(3, 11)).astype(dtype)
    check(dev, calls_an_extension, [x], np.cbrt(x), rtol=4 * np.finfo(dtype).eps)


@tilewright.jit
def euclid(a, b):
    steps = 0.0
    while b != 0:
        a, b = b, a % b
        steps += 1
    if a == 1:
        return -a, steps
    return a, steps


@tilewright.jit
def mapped_euclid(x, y):
    return tl.map_elementwise(euclid, x, y)


@tilewright.jit
def two_differences(a0, a1, b0, b1):
    return a0 - b0, a1 - b1


@tilewright.jit
def mapped_in_pairs(x, y):
    return tl.map_elementwise(two_differences, x, y, pack=2)


@pytest.mark.parametrize("shape, num_warps", SHAPES)
def test_map_elementwise(dev, rng, shape, num_warps):
    x, y = rng.integers(0, 200, (2, *shape), np.int32)
    check(dev, mapped_euclid, [x, y], np.array(np.vectorize(euclid.fn)(x, y), np.float32), num_warps=num_warps)
    check(dev, mapped_in_pairs, [x, y], x - y, num_warps=num_warps)
