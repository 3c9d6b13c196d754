"""libdevice's functions as AMD's targets get them: against ocml's bitcode, and against Python's integers."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl
from tilewright.backends.compiler import target_named
from tilewright.compiler import rocm
from tilewright.compiler.options import Options
from tilewright.frontend import generate
from tilewright.language.extra import _ocml, cuda, hip, libdevice


def llvm(name):
    return shutil.which(f"{name}-22") or pytest.skip(f"needs {name}")


@tilewright.jit
def call_once(Out, FUNCTION: tl.constexpr, TYPES: tl.constexpr):
    tl.store(Out, FUNCTION(*[tl.load(Out).to(type) for type in TYPES]))


def tile_ir(function, *types, target="gfx942"):
    constants = {(1,): function, (2,): types}
    return generate(call_once, {"Out": "*fp64"}, constants, {}, Options(), target=target_named(target))


def test_every_symbol_is_in_ocml_with_its_types():
    folder = rocm.find_device_libraries().path or pytest.skip("needs ROCm's device libraries")
    library = subprocess.check_output([llvm("llvm-dis"), f"{folder}/ocml.bc", "-o", "-"], text=True)
    spelled = {"float": "f32", "double": "f64", "i32": "i32"}
    defined = {
        symbol: [spelled.get(part.split()[0]) for part in (*operands.split(","), result)]
        for result, symbol, operands in re.findall(r"^define .* (\w+) @(__ocml_\w+)\((.*%\d+)\)", library, re.M)
    }
    absent, called = set(), set()
    for name, overloads in libdevice._table().items():
        for types in overloads:
            try:
                text = tile_ir(getattr(libdevice, name), *types)
            except tilewright.CompilationError as error:
                assert f"libdevice.{name} is NVIDIA's alone" in error.message and error.stack[0].file == __file__
                absent.add(name)
                continue
            assert "__nv_" not in text
            for symbol, signature in re.findall(r"extern_call.*(__ocml_\w+).*? : (.*) loc", text):
                assert re.findall(r"[fi]\d+", signature) == defined[symbol], symbol
                called.add(symbol)
    assert {"__ocml_tanh_f32", "__ocml_pown_f64", "__ocml_i0_f32", "__ocml_native_exp_f32"} <= called
    directed = {name for name in libdevice.__all__ if re.fullmatch(r"([a-z]+|.*2(float|double))_r[zdu]", name)}
    assert absent == directed | {"jn", "yn", "rcp64h", "rsqrt_rn", "add_rn", "sub_rn", "mul_rn"}


@pytest.mark.parametrize("library", [libdevice, cuda.libdevice, hip.libdevice])
def test_each_name_of_the_library_follows_the_target(library):
    assert "__ocml_tanh_f64" in tile_ir(library.tanh, tl.float64, target="gfx1250")
    assert "__nv_tanh" in tile_ir(library.tanh, tl.float64, target="sm_80")


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1250"])
def test_the_clock_is_read_by_instructions_of_the_target(target):
    text = re.search(r'"(s_.*?)"', tile_ir(hip.memrealtime, target=target))[1].replace(r"\0A", "\n")
    command = [llvm("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}"]
    assert "realtime" in subprocess.check_output(command, input=text.replace("$0", "s[0:1]"), text=True).lower()


@tilewright.jit
def apply(Inputs, Out, FUNCTION: tl.constexpr, COUNT: tl.constexpr):
    at = tl.arange(0, COUNT)
    tl.store(Out + at, FUNCTION(*[tl.load(pointer + at) for pointer in Inputs]))


@pytest.fixture
def run(dev, monkeypatch):
    """Calls AMD's form of a function on any target, which plain arithmetic allows."""
    monkeypatch.setattr(libdevice, "is_hip", lambda: True)

    def call(function, dtype, *inputs):
        out = dev.put(np.zeros(len(inputs[0]), dtype))
        tilewright.jit(apply.fn)[(1,)](tuple(map(dev.put, inputs)), out, function, len(inputs[0]), debug=True)
        return dev.get(out)

    return call


def digits(x, bits):
    return format(x % 2**bits, f"0{bits}b")


def low24(x, signed):
    return (x + (signed << 23)) % 2**24 - (signed << 23)


def permute(x, y, selectors):
    source = (x % 2**32 + (y % 2**32 << 32)).to_bytes(8, "little")
    return int.from_bytes(bytes(source[selectors >> shift & 7] for shift in (0, 4, 8, 12)), "little")


@pytest.mark.parametrize(
    "name, types, meaning",
    [
        *[("popc", [f"i{n // 8}"], lambda x, n=n: digits(x, n).count("1")) for n in (32, 64)],
        *[("clz", [f"i{n // 8}"], lambda x, n=n: (digits(x, n) + "1").index("1")) for n in (32, 64)],
        *[("ffs", [f"i{n // 8}"], lambda x, n=n: digits(x, n)[::-1].find("1") + 1) for n in (32, 64)],
        *[("brev", [f"i{n // 8}"], lambda x, n=n: int(digits(x, n)[::-1], 2)) for n in (32, 64)],
        *[("mulhi", [f"{k}{n // 8}"] * 2, lambda x, y, n=n: x * y >> n) for n in (32, 64) for k in "iu"],
        *[("hadd", [type] * 2, lambda x, y: x + y >> 1) for type in ("i4", "u4")],
        *[("rhadd", [type] * 2, lambda x, y: x + y + 1 >> 1) for type in ("i4", "u4")],
        *[("sad", [type, type, "u4"], lambda x, y, z: abs(x - y) + z) for type in ("i4", "u4")],
        *[("mul24", [type] * 2, lambda x, y, s=type == "i4": low24(x, s) * low24(y, s)) for type in ("i4", "u4")],
        ("byte_perm", ["i4"] * 3, permute),
    ],
)
def test_integer_functions(run, rng, name, types, meaning):
    inputs = []
    for limits in map(np.iinfo, types):
        values = rng.integers(limits.min, limits.max, 64, limits.dtype)
        values[32:] >>= rng.integers(0, limits.bits, 32, limits.dtype)
        values[:4] = 0, 1, limits.min, limits.max
        inputs.append(values)
    wanted = [meaning(*row) % 2**limits.bits for row in zip(*(x.tolist() for x in inputs), strict=True)]
    assert run(getattr(libdevice, name), f"u{limits.bits // 8}", *inputs).tolist() == wanted


def test_the_words_of_a_double(run, rng):
    x = rng.normal(size=16)
    low, high = x.view(np.int32).reshape(-1, 2).T
    assert_array_equal(run(libdevice.double2hiint, np.int32, x), high)
    assert_array_equal(run(libdevice.double2loint, np.int32, x), low)
    assert_array_equal(run(libdevice.hiloint2double, np.float64, high, low), x)


@tilewright.jit
def saturated(X, Out):
    at = tl.arange(0, 12)
    tl.store(Out + at, _ocml._saturate(tl.load(X + at), Out.dtype.element_ty))


@pytest.mark.parametrize("whole", [np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_conversions_to_integers_saturate(dev, real, whole):
    finite = [0, -1, 7, 2**31, -(2**31), 2**32, 2**63, -(2**63), 2**64]
    out, limits = dev.put(np.ones(12, whole)), np.iinfo(whole)
    saturated[(1,)](dev.put(np.array([*map(float, finite), np.inf, -np.inf, np.nan], real)), out)
    assert dev.get(out).tolist() == [*(min(max(x, limits.min), limits.max) for x in finite), limits.max, limits.min, 0]
