"""AMD's matrix instructions, conversions and raw arithmetic, and ROCm's math library on top of them."""

import importlib.util
import math
import re
import shutil
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from amd_ir import LANES, LAYOUT, fault, run, when
from block_scales import TYPES, assert_product
from numpy.testing import assert_allclose, assert_array_equal

from tilewright import simulator

E8M0 = ml_dtypes.float8_e8m0fnu


def apply(target, call, result, operands, out, *steps):
    """`operands` maps each `$name` in `call` to its type and to an array with a row for each lane."""
    rows = [np.ascontiguousarray(array).view(np.uint8).reshape(LANES[target], -1) for _, array in operands.values()]
    x, offset, loads = np.hstack(rows), 0, []
    for (name, (kind, _)), row in zip(operands.items(), rows, strict=True):
        loads += [f"%{name}.at = getelementptr [{x.shape[1]} x i8], GLOBAL %x, i32 %tid, i32 {offset}"]
        loads += [f"%{name} = load {kind}, GLOBAL %{name}.at, align 1"]
        call, offset = re.sub(rf"\${name}\b", f"{kind} %{name}", call), offset + row.shape[1]
    x = np.ascontiguousarray(x)
    return run(target, *loads, *steps, f"%result = call {result} @.{call}", x=x, result=result, out=out)


def places(lanes, size, count, formula):
    """For each lane and element: the lane's row or column, and `formula` of its group and the element."""
    lane, j = np.indices((lanes, count))
    return lane % size, formula(lane // size, j)


def pack(elements):
    bits = ml_dtypes.finfo(elements.dtype).bits if elements.dtype.kind not in "iu" else 8
    if bits >= 8:
        return elements
    loose = np.unpackbits(elements.view(np.uint8)[..., None], axis=-1, bitorder="little")[..., :bits]
    return np.packbits(loose.reshape(len(elements), -1), axis=-1, bitorder="little")


def multiply(target, call, a, b, c, kinds, depths, **more):
    """A and B have K last. `depths` gives the k of each one's elements."""
    lanes, size = LANES[target], len(a)
    operands = {
        name: (kind, pack(matrix[places(lanes, size, matrix.size // lanes, depth)]))
        for name, kind, matrix, depth in zip("ab", kinds, (a, b), depths, strict=True)
    }
    row = (lambda g, j: 8 * g + j) if target == "gfx1250" else (lambda g, j: 8 * (j // 4) + 4 * g + j % 4)
    where = places(lanes, size, c.size // lanes, row)[::-1]
    result = f"<{c.size // lanes} x {'i32' if c.dtype == np.int32 else 'float'}>"
    d = np.empty_like(c)
    d[where] = apply(target, call, result, operands | more | {"c": (result, c[where])}, np.empty_like(c[where]))
    return d


def in_turn(count):
    return lambda g, j: count * g + j


def in_eights(g, j):
    return 16 * (j // 8) + 8 * g + j % 8


MFMA, WMMA, BYTES = (
    "($a, $b, $c, i32 0, i32 0, i32 0)",
    "(i1 0, $a, i1 0, $b, i16 0, $c, i1 0, i1 0)",
    "($a, $b, i16 0, $c, i1 0, i1 0)",
)
FP8, BF8 = TYPES["e4m3"], TYPES["e5m2"]


@pytest.mark.parametrize(
    "target, call, kind, types, depth",
    [
        ("gfx950", "mfma.f32.16x16x16f16" + MFMA, "<4 x half>", [np.float16] * 2, in_turn(4)),
        ("gfx942", "mfma.f32.32x32x8bf16.1k" + MFMA, "<4 x i16>", [ml_dtypes.bfloat16] * 2, in_turn(4)),
        ("gfx942", "mfma.f32.16x16x4f32" + MFMA, "float", [np.float32] * 2, in_turn(1)),
        ("gfx950", "mfma.f32.16x16x32.bf8.fp8" + MFMA, "i64", [BF8, FP8], in_turn(8)),
        (
            "gfx942",
            "mfma.f32.32x32x16.fp8.bf8" + MFMA,
            "i64",
            [ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz],
            in_turn(8),
        ),
        ("gfx950", "mfma.i32.32x32x32.i8" + MFMA, "<4 x i32>", [np.int8] * 2, in_turn(16)),
        ("gfx1250", "wmma.f32.16x16x4.f32" + WMMA, "<2 x float>", [np.float32] * 2, in_turn(2)),
        ("gfx1250", "wmma.f32.16x16x128.fp8.bf8" + BYTES, "<16 x i32>", [FP8, BF8], in_eights),
        (
            "gfx1250",
            "wmma.i32.16x16x64.iu8(i1 0, $a, i1 1, $b, $c, i1 0, i1 0, i1 0)",
            "<8 x i32>",
            [np.uint8, np.int8],
            in_eights,
        ),
    ],
)
def test_products(rng, target, call, kind, types, depth):
    size, k = map(int, re.search(r"x(\d+)x(\d+)", call).groups())
    a, b = (rng.integers(-3, 4, (size, k)).astype(dtype) for dtype in types)
    c = rng.integers(-99, 99, (size, size)).astype(np.int32 if ".i32" in call else np.float32)
    with simulator.count() as counts:
        d = multiply(target, call, a, b, c, [kind] * 2, [depth] * 2)
    assert_array_equal(d, a.astype(float) @ b.astype(float).T + c)
    assert sum(it.matrix_instructions for it in counts.values()) == 1


FORMATS = ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"]


def mixed_factors(rng, names, size, depth, lanes):
    factors = [(2 * rng.standard_normal((size, depth))).astype(TYPES[name]) for name in names]
    bits = [ml_dtypes.finfo(TYPES[name]).bits for name in names]
    return factors, bits, [f"<{size * depth * each // lanes // 32} x i32>" for each in bits]


def scale(factor, scales):
    return factor.astype(float) * scales.astype(float).repeat(factor.shape[1] // scales.shape[1], 1)


@pytest.mark.parametrize("size, names", [(16, ["e2m3", "e4m3"]), (32, ["e2m1", "e3m2"])])
def test_scaled_mfma(rng, size, names):
    depth, c = 2048 // size, np.zeros((size, size), np.float32)
    (a, b), bits, kinds = mixed_factors(rng, names, size, depth, 64)
    depths = [(lambda g, j: depth // 2 * (j // 16) + 16 * g + j % 16) if each == 8 else in_turn(32) for each in bits]
    s, t = rng.integers(124, 131, (2, 64, 4)).astype(np.uint8)
    first, second = map(FORMATS.index, names)
    start = f"mfma.scale.f32.{size}x{size}x{depth}.f8f6f4($a, $b, $c, i32 {first}, i32 {second}"
    d = multiply("gfx950", start + ", i32 3, $s, i32 1, $t)", a, b, c, kinds, depths, s=("i32", s), t=("i32", t))
    assert_product(
        d, scale(a, s[:, 3].view(E8M0).reshape(-1, size).T), scale(b, t[:, 1].view(E8M0).reshape(-1, size).T)
    )
    d = multiply("gfx950", start + ", i32 0, i32 0, i32 0, i32 0)", a, b, c, kinds, depths)
    assert_product(d, a.astype(float), b.astype(float))


@pytest.mark.parametrize("block, names, code, dtype", [(32, ["e3m2", "e5m2"], 0, E8M0), (16, ["e2m1", "e2m1"], 2, FP8)])
def test_scaled_wmma(rng, block, names, code, dtype):
    (a, b), bits, kinds = mixed_factors(rng, names, 16, 128, 32)
    depths = [(lambda g, j, n=16 if each == 8 else 32: 2 * n * (j // n) + n * g + j % n) for each in bits]
    s, t = rng.uniform(0.2, 5, (2, 32, 128 // block)).astype(dtype)
    call = f"""wmma.scale{"16" * (block == 16)}.f32.16x16x128.f8f6f4(i32 {FORMATS.index(names[0])}, $a,
        i32 {FORMATS.index(names[1])}, $b, i16 0, $c, i32 1, i32 {code}, $s, i32 0, i32 {code}, $t, i1 0, i1 0)"""
    kind = f"i{1024 // block}"
    d = multiply("gfx1250", call, a, b, np.zeros((16, 16), np.float32), kinds, depths, s=(kind, s), t=(kind, t))
    assert_product(d, scale(a, s[16:]), scale(b, t[:16]))


def test_wmma_of_32_rows(rng):
    a, b = ((2 * rng.standard_normal((rows, 128))).astype(TYPES["e2m1"]) for rows in (32, 16))
    s, t = rng.uniform(0.2, 5, (2, 32, 4)).astype(E8M0)
    where = places(32, 16, 64, lambda g, j: 64 * (j // 32) + 32 * g + j % 32)
    operands = {
        "a": ("<16 x i32>", pack(np.hstack([a[:16][where], a[16:][where]]))),
        "b": ("<8 x i32>", pack(b[where])),
    }
    call = """wmma.scale.f32.32x16x128.f4($a, $b, i16 0, <16 x float> zeroinitializer,
        i32 0, i32 0, $s, i32 1, i32 0, $t, i1 0, i1 0)"""
    operands |= {"s": ("i32", s), "t": ("i32", t)}
    d, out = np.empty((32, 16), np.float32), np.empty((32, 16), np.float32)
    d[places(32, 16, 16, in_eights)[::-1]] = apply("gfx1250", call, "<16 x float>", operands, out)
    assert_product(d, scale(a, s), scale(b, t[16:]))


def test_a_product_needs_the_whole_wave():
    call = "call <4 x float> @.mfma.f32.16x16x4f32(float 1.0, float 1.0, <4 x float> undef, i32 {}, i32 0, i32 0)"
    assert "needs all 64 lanes of a wave, but 32 are active" in fault("gfx942", when("%odd", call.format(0)))
    assert "with broadcast controls" in fault("gfx942", call.format(1))
    assert "gfx1250 has no mfma.f32.16x16x4f32" in fault("gfx1250", call.format(0))


@pytest.mark.parametrize(
    "target, name, dtype",
    [
        ("gfx942", "fp8", ml_dtypes.float8_e4m3fnuz),
        ("gfx942", "bf8", ml_dtypes.float8_e5m2fnuz),
        ("gfx950", "fp8", FP8),
        ("gfx950", "bf8", BF8),
    ],
)
def test_fp8_conversions(rng, target, name, dtype):
    codes = np.arange(256, dtype=np.uint8).reshape(64, 4)
    for high in (0, 1):
        call = f"cvt.pk.f32.{name}($codes, i1 {high})"
        wide = apply(target, call, "<2 x float>", {"codes": ("i32", codes)}, np.empty((64, 2), np.float32))
        assert_array_equal(wide, codes[:, 2 * high :][:, :2].view(dtype).astype(np.float32))

    x = (rng.standard_normal(128) * np.logspace(-7, 6, 128)).astype(np.float32).reshape(2, 64)
    x[0, :2] = np.nan, -0.0
    call, limit = f"cvt.pk.{name}.f32($a, $b, $old, i1 1)", float(ml_dtypes.finfo(dtype).max)
    operands = {"a": ("float", x[0]), "b": ("float", x[1]), "old": ("i32", codes)}
    for steps, source in [((), x), (["call void @.s.setreg(i32 1473, i32 1)"], x.clip(-limit, limit))]:
        out = apply(target, call, "i32", operands, np.empty_like(codes), *steps)
        assert_array_equal(out[:, :2], codes[:, :2])
        assert_array_equal(out[:, 2:].view(dtype).astype(float), source.T.astype(dtype).astype(float))


def as_float(bits):
    return f"float bitcast (i32 {bits} to float)"


@pytest.mark.parametrize(
    "call, dtype, expected",
    [
        ("i32 @.perm(i32 u0x07060584, i32 u0x83020100, i32 u0x0D090C04)", np.uint32, 0xFFFF0084),
        ("i32 @.ubfe(i32 u0xABCD, i32 36, i32 8)", np.uint32, 0xBC),
        ("i32 @.sbfe(i32 u0xABCD, i32 4, i32 8)", np.int32, 0xBC - 256),
        ("i32 @.alignbit(i32 u0x12, i32 u0x34000000, i32 24)", np.uint32, 0x1234),
        ("<2 x half> @.cvt.pkrtz(float 2051.0, float -1.0e6)", np.float16, [2050, -65504]),
        ("<2 x half> @.cvt.scalef32.pk.f16.fp4(i32 u0xF300, float 5.0, i32 1)", np.float16, [6, -24]),
        ("i32 @.cvt.scalef32.pk.fp4.f32(i32 -1, float 6.0, float -99.0, float 4.0, i32 2)", np.uint32, 0xFFF3FFFF),
        (f"float @.rcp({as_float(0x400000)})", np.float32, np.inf),
        ("float @.exp2(float -130.0)", np.float32, 0),
        ("float @llvm.exp2(float -130.0)", np.float32, 2.0**-130),
        ("float @.sin(float 3.75)", np.float32, -1),
        (f"float @.fract({as_float(0x80000001)})", np.float32, 1 - 2.0**-24),
        ("float @.fmed3(float 3.0, float -1.0, float 2.0)", np.float32, 2),
        ("float @llvm.pow(float -2.0, float 2.0)", np.float32, np.nan),
    ],
)
def test_raw_arithmetic(call, dtype, expected):
    out = run("gfx950", f"%result = call {call}", result=call.split(" @")[0], out=np.zeros(64, np.int32))
    assert_array_equal(out[:1].view(dtype), np.ravel(expected))


@pytest.mark.parametrize("kind, dtype, integer", [("float", np.float32, np.uint32), ("double", np.float64, np.uint64)])
def test_the_steps_of_a_division_are_exact(rng, kind, dtype, integer):
    """The sequence is the one that LLVM's back end writes for `fdiv`."""
    x = rng.integers(0, np.iinfo(integer).max, (2, 1024), integer).view(dtype)
    limits = np.finfo(dtype)
    edges = np.array([0, 3 * limits.smallest_subnormal, limits.tiny, -1.7, limits.max, np.inf, np.nan], dtype)
    x[:, :49] = np.reshape(np.meshgrid(edges, edges), (2, 49))
    steps = """%p = getelementptr T, GLOBAL %x, i32 %tid
        %n = load T, GLOBAL %p
        %q = getelementptr T, GLOBAL %p, i32 1024
        %d = load T, GLOBAL %q
        %below = call {T, i1} @.div.scale(T %n, T %d, i1 0)
        %above = call {T, i1} @.div.scale(T %n, T %d, i1 1)
        %b = extractvalue {T, i1} %below, 0
        %a = extractvalue {T, i1} %above, 0
        %moved = extractvalue {T, i1} %above, 1
        %minus = fneg T %b
        %rough = call T @.rcp(T %b)
        %error = call T @llvm.fma(T %minus, T %rough, T 1.0)
        %inverse = call T @llvm.fma(T %error, T %rough, T %rough)
        %guess = fmul T %a, %inverse
        %rest = call T @llvm.fma(T %minus, T %guess, T %a)
        %better = call T @llvm.fma(T %rest, T %inverse, T %guess)
        %last = call T @llvm.fma(T %minus, T %better, T %a)
        %best = call T @.div.fmas(T %last, T %inverse, T %better, i1 %moved)
        %result = call T @.div.fixup(T %best, T %d, T %n)"""
    out = run("gfx942", steps.replace("T", kind), x=x, waves=16, result=kind, out=np.empty(1024, dtype))
    with np.errstate(all="ignore"):
        assert_array_equal(out, x[0] / x[1])


def library(source):
    if source == "rocm":
        return Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode/ocml.bc")
    triton = importlib.util.find_spec("triton")
    return Path(triton.origin if triton else "missing").parent / "backends/amd/lib/ocml.bc"


def call_ocml(source, dtype, functions, *operands):
    """Gives a row for each function. `functions` says how many of the 64-element operands each takes."""
    linker = shutil.which("llvm-link-22")
    if not linker or not library(source).exists():
        pytest.skip("needs llvm-link-22 and that ocml.bc")
    kind, suffix = ("float", "f32") if dtype == np.float32 else ("double", "f64")
    switches = {"finite_only_opt": 0, "unsafe_math_opt": 0, "daz_opt": 0, "correctly_rounded_sqrt32": 1}
    head = [f'target datalayout = "{LAYOUT}"', "@__oclc_ISA_version = addrspace(4) constant i32 9402"]
    head += [f"@__oclc_{name} = addrspace(4) constant i8 {value}" for name, value in switches.items()]
    body = ["%tid = call i32 @llvm.amdgcn.workitem.id.x()"]
    for i in range(len(operands)):
        body += [f"%p{i} = getelementptr [64 x {kind}], ptr %x, i32 {i}, i32 %tid", f"%x{i} = load {kind}, ptr %p{i}"]
    for row, (name, count) in enumerate(functions.items()):
        head += [f"declare {kind} @__ocml_{name}_{suffix}({', '.join([kind] * count)})"]
        body += [f"%y{row} = call {kind} @__ocml_{name}_{suffix}({', '.join(f'{kind} %x{i}' for i in range(count))})"]
        body += [f"%q{row} = getelementptr [64 x {kind}], ptr %out, i32 {row}, i32 %tid"]
        body += [f"store {kind} %y{row}, ptr %q{row}"]
    text = "\n".join([*head, "define amdgpu_kernel void @k(ptr %x, ptr %out) {", *body, "ret void }"])
    command = [linker, "-S", "--only-needed", "--suppress-warnings", "-", library(source)]
    linked = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout
    out = np.empty((len(functions), 64), dtype)
    simulator.run_llvm(linked, "k", (1,), 64, 0, [np.array(operands, dtype), out], target="gfx942")
    return out


REFERENCES = {
    name: getattr(np, name) for name in "sin cos tan sinh cosh tanh exp exp2 expm1 log log2 log10 log1p".split()
}
REFERENCES |= {name: getattr(np, "arc" + name[1:]) for name in "asin acos atan asinh acosh atanh atan2".split()}
REFERENCES |= {name: getattr(np, name) for name in "sqrt cbrt hypot fmod floor rint".split()}
REFERENCES |= {"pow": np.power, "erf": np.frompyfunc(math.erf, 1, 1), "erfc": np.frompyfunc(math.erfc, 1, 1)}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("source", ["rocm", "triton"])
def test_ocml(rng, source, dtype):
    limits = np.finfo(dtype)
    extremes = [0, np.inf, -np.inf, np.nan, limits.max, limits.smallest_subnormal, *limits.max ** rng.uniform(0, 1, 18)]
    x, y = np.array([[*extremes, *(2 * rng.standard_normal(40))], 3 * rng.standard_normal(64)], dtype)
    out = call_ocml(source, dtype, {name: function.nin for name, function in REFERENCES.items()}, x, y)
    for row, (name, function) in zip(out, REFERENCES.items(), strict=True):
        with np.errstate(all="ignore"):
            expected = function(*np.array([x, y], float)[: function.nin]).astype(dtype)
        assert_allclose(row, expected, rtol=8 * limits.eps, atol=limits.tiny, err_msg=name)


def test_ocml_sets_the_rounding_mode(rng):
    x, y = rng.standard_normal((2, 64)).astype(np.float32)
    down, up, chopped = call_ocml("triton", np.float32, {"mul_rtn": 2, "mul_rtp": 2, "mul_rtz": 2}, x, y)
    exact = x.astype(float) * y
    assert ((down < exact) & (exact < up) & (np.nextafter(down, up) == up)).all()
    assert_array_equal(chopped, np.where(exact < 0, up, down))
