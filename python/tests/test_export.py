"""`tilewright compile`. A bundle must ask of the mock drivers what a launch from Python asks."""

import ctypes
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import test_hip_driver

import tilewright as tw
import tilewright.language as tl
from tilewright.compiler import ASTSource
from tilewright.export import _recipes, write_bundle

EXAMPLE = Path(__file__).parents[2] / "examples/export"
mock_library, without_cuda = test_hip_driver.mock_library, test_hip_driver.without_cuda


def cc(*arguments):
    compiler = shutil.which("cc") or shutil.which("clang-22") or pytest.skip("needs a C compiler")
    subprocess.run([compiler, "-std=c11", "-Wall", "-Wextra", "-Werror", "-O1", *arguments, "-ldl"], check=True)


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "tilewright", "compile", *arguments], capture_output=True, text=True)


class Array(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t)]


class Descriptor(ctypes.Structure):
    _fields_ = [*Array._fields_, ("shape", ctypes.c_int32 * 5), ("strides", ctypes.c_int64 * 4)]


class Bundle:
    """Builds and loads what `write_bundle` writes. `types` are those of the struct's members."""

    def __init__(self, source, targets, types, **options):
        folder = Path(sys.argv[0]).parent / f"bundle{len(os.listdir(Path(sys.argv[0]).parent))}"
        write_bundle(source, targets, folder, options, "k")
        cc("-shared", "-fPIC", folder / "k.c", "-o", folder / "k.so")
        self.library, self.kernel = ctypes.CDLL(folder / "k.so"), ctypes.c_void_p()
        self.library.k_load.restype = self.library.k_launch.restype = ctypes.c_char_p
        self.struct = type("Arguments", (ctypes.Structure,), {"_fields_": [(f"m{i}", t) for i, t in enumerate(types)]})

    def load(self):
        return self.library.k_load(ctypes.byref(self.kernel))

    def launch(self, grid, *values, stream=0):
        given = ctypes.byref(self.struct(*values))
        return self.library.k_launch(self.kernel, ctypes.c_void_p(stream), *(*grid, 1, 1)[:3], given)


PREAMBLE = """
import ctypes, struct
from test_export import Array, ASTSource, Bundle, Descriptor, matmul, mixed, MIXED, MIXED_TYPES
"""
ALIGNED = [["tt.divisibility", 16]]


@pytest.fixture
def run(run_on_mock):
    recording = """
        record = (ctypes.c_int64 * 38).in_dll(mock.library, "mockMap")
        words = (ctypes.c_uint64 * 2).in_dll(mock.library, "mockMapWords")
        array = lambda x: Array(x.data_ptr(), x.nbytes)

        def asked(launch):
            before = last.count
            record[:], words[:] = [0] * 38, [0, 0]
            result = launch()
            assert last.count == before + 1, result
            return bytes(last)[8:], record[:], words[:]
    """
    return lambda source: run_on_mock(PREAMBLE + textwrap.dedent(recording) + textwrap.dedent(source))


@tw.jit
def mixed(out, long, größe, real, truth, half, byte, wide):
    tl.store(out, long + größe + real + truth + half + byte + wide)


MIXED = ASTSource(
    mixed,
    dict(zip(mixed.arg_names, ["*fp32", "i32", "u64", "fp32", "u1", "fp16", "i8", "fp64"], strict=True)),
    attrs={"out": ALIGNED, "long": ALIGNED},
)
MIXED_TYPES = [Array, *(getattr(ctypes, f"c_{name}") for name in "int32 uint64 float bool uint16 int8 double".split())]


def test_arguments_of_every_kind(run):
    run("""
        bundle = Bundle(MIXED, ["gfx942", "sm_80", "sm_90a"], MIXED_TYPES, num_warps=2, launch_pdl=True)
        assert bundle.load() is None and mock.variable("Modules").value == 1
        mock.sizes[:8] = 8, 4, 8, 4, 1, 2, 1, 8
        values = 1 << 63, 1.5, True, 0x4100, -3, 0.1
        assert bundle.launch((3, 2), Array(4096, 4), -32, *values, stream=77) is None
        assert (last.grid[:], last.threads, last.stream, last.attributes) == ([3, 2, 1], 64, 77, 1 << 6)
        assert last.values[:8] == [4096, 2**32 - 32, 1 << 63, 0x3FC00000, 1, 0x4100, 253, 0x3FB999999999999A]

        assert bundle.launch((0,), Array(4096, 4), 0, *values) is None
        for grid, out, long, message in [
            ((1,), Array(4100, 4), 0, b"argument 'out' must start at a multiple of 16 bytes"),
            ((1,), Array(4096, 4), 8, b"argument 'long' must be a multiple of 16"),
            ((1,), Array(4096, 4 << 31), 0, b"argument 'out' must have under 2^31 elements"),
            ((1, 65536), Array(4096, 4), 0, b"the grid is larger than a GPU allows"),
        ]:
            assert bundle.launch(grid, out, long, *values).startswith(message)
        assert last.count == 1
        mock.variable("LaunchStatus").value = 2
        assert bundle.launch((1,), Array(4096, 4), 0, *values) == b"out of memory"
        bundle.library.k_unload(bundle.kernel)
        assert mock.variable("Modules").value == 0
    """)


def test_the_target_follows_the_gpu(run):
    run("""
        context = ctypes.c_void_p()
        mock.library.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1)
        mock.library.cuCtxSetCurrent(context)
        assert Bundle(MIXED, ["sm_89", "sm_90a"], MIXED_TYPES).load() == b"the kernel was not compiled for this GPU"
        # Only sm_90a's binary would ask for a dependent launch.
        bundle = Bundle(MIXED, ["sm_90a", "sm_80"], MIXED_TYPES, launch_pdl=True)
        assert bundle.load() is bundle.launch((1,), Array(4096, 4)) is None and (last.device, last.attributes) == (1, 0)
    """)


@tw.jit
def matmul(a, b, c, K, pitch, DESCRIBED: tl.constexpr):
    m, n, k = tl.arange(0, 128), tl.arange(0, 256), tl.arange(0, 64)
    acc = tl.zeros((128, 256), tl.float32)
    for start in range(0, K, 64):
        x = a.load([0, start]) if DESCRIBED else tl.load(a + m[:, None] * pitch + start + k)
        acc = tl.dot(x, tl.load(b + (start + k)[:, None] * 256 + n), acc)
    tl.store(c + tl.program_id(0) * 32768 + m[:, None] * 256 + n, acc)


@pytest.mark.parametrize("described, ctas", [(False, None), (True, None), (True, 2)])
def test_maps_grids_and_fallbacks_follow_the_recipe(run, described, ctas):
    run(f"""
        import json
        from tilewright.tools.tensor_descriptor import TensorDescriptor
        a, b, c = (tw.to_device(np.zeros((128, 256), dtype)) for dtype in (np.float16, np.float16, np.float32))
        left = TensorDescriptor.from_tensor(a, [128, 64]) if {described} else a
        given = Descriptor(a.data_ptr(), a.nbytes, (128, 256), (256,)) if {described} else array(a)
        options = dict(num_warps=8, num_ctas={ctas})
        kernel = matmul.warmup(left, b, c, 128, 256, {described}, grid=(1,), **options)
        bundle = Bundle(kernel.src, ["sm_90a"], [type(given), Array, Array, ctypes.c_int32, ctypes.c_int32], **options)
        assert bundle.load() is None and mock.variable("Modules").value == 2

        count = len(json.loads(kernel.recipe)["parameters"])
        mock.sizes[: count + 3], mock.variable("FirstMap").value = [4] * (count + 3), count + 3
        ours = asked(lambda: bundle.launch((500, 2), given, array(b), array(c), 128, 256))
        assert last.grid[:] == [132, 1, 1] and last.values[count] == 500 and record[1]
        assert ours == asked(lambda: matmul[500, 2](left, b, c, 128, 256, {described}, **options))

        mock.sizes[count], mock.variable("FirstMap").value = 0, -1
        for target in array(b), Array(c.data_ptr(), 0):
            asked(lambda: bundle.launch((500, 2), given, array(b), target, 128, 256))
            assert last.grid[:] == [500 * {ctas or 1}, 2, 1]
    """)


def test_im2col_and_scratch_memory_follow_the_recipe(run):
    run("""
        from tilewright.gpu import Im2colDescriptor

        @tw.jit
        def convolve(x, weights, out, pitches):
            w = tl.make_tensor_descriptor(weights, [64, 64], [tl.load(pitches), 1], [64, 64])
            acc = tl.zeros((64, 64), tl.float32)
            for tap in range(9):
                acc = tl.dot(x.load([0, -1, -2, 0], [tap // 3, tap % 3]), w.load([0, 0]), acc)
            tl.store(out + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), acc)

        x, out, pitches = (tw.to_device(np.zeros((2, 6, 8, 64), dtype)) for dtype in (np.float16, np.float32, np.int64))
        pixels = Im2colDescriptor(x, x.shape, x.stride(), [64, 64], lower=(-1, -2), upper=(-1, 0), steps=(2, 1))
        options = dict(disable="pointer-boxes")
        theirs = asked(lambda: convolve[3,](pixels, x, out, pitches, **options))
        scratch, mock.variable("ScratchBytes").value = mock.variable("ScratchBytes").value, 0
        source = convolve.warmup(pixels, x, out, pitches, grid=(1,), **options).src
        bundle = Bundle(source, ["sm_90a"], [Descriptor, Array, Array, Array], **options)
        given = Descriptor(x.data_ptr(), x.nbytes, x.shape, x.stride()[:3])
        assert bundle.load() is None
        assert asked(lambda: bundle.launch((3,), given, array(x), array(out), array(pitches))) == theirs and record[7]
        assert mock.variable("ScratchBytes").value == scratch > 0 and mock.variable("Allocations").value == 3
    """)


def test_amd(run_python, without_cuda, mock_library):
    source = """
        import mock_hip as mock
        (ctypes.c_int * 8).in_dll(mock.library, "mockSizes")[:] = 8, 4, 8, 4, 1, 2, 1, 8
        bundle = Bundle(MIXED, ["sm_90a", "gfx942", "gfx950"], MIXED_TYPES, launch_cooperative_grid=True)
        mock.library.hipInit(0), mock.library.hipSetDevice(1)
        assert bundle.load() is bundle.launch((3,), Array(4096, 4), -32, 5, 1.5, True, 0x4100, -3, 0.1) is None
        assert (mock.last.device, mock.last.threads, mock.last.cooperative) == (1, 256, 1)
        assert struct.unpack_from("@PiQf?ebd", bytes(mock.last.arguments)) == (4096, -32, 5, 1.5, True, 2.5, -3, 0.1)
    """
    run_python(PREAMBLE + textwrap.dedent(source), **without_cuda, MOCK_HIP=mock_library)


#: For $0 = -7, $1 = 2, $2 = 2^62, two arrays of 16 bytes at 96 and 112, and one of unknown size. None is a failure.
EXPRESSIONS = {
    "$0 / $1 * 10 + $0 % $1": -31,
    "cdiv($0, $1) * 100 + cdiv(-$0, $1) * 10 + cdiv($0, -$1)": -256,
    "min($0, grid.y) - max(processors, 3)": -139,
    "!$0 + ($0 < $1 == 1) + ($0 >= 0) + ($1 <= 2) + ($1 > 2) + ($1 != 3)": 3,
    "int32($2 + 4294967295)": -1,
    "$1 || 1 / 0": 1,
    "0 && $2 * 2": 0,
    "$2 * 2": None,
    "$2 + $2 > 0": None,
    "$1 % ($1 - 2)": None,
    "(-$2 - $2) / -1": None,
    "apart($3, $4) * 100 + apart($3, $3) * 10 + apart($3, $5)": 100,
    "within($3, 16) * 100 + within($3, 15) * 10 + within($5, 99)": 100,
}


def test_expressions_mean_the_same_in_c(tmp_path):
    lines = [
        f'{{ long long v = {_recipes.expression(text)}; if (twHolds(f, 1)) printf("%lld\\n", v); else puts("None"); }}'
        for text in EXPRESSIONS
    ]
    (tmp_path / "main.c").write_text(f"""
        #define TW_PARAMETERS 6
        #define TW_MAPS 1
        #define TW_BINARIES 1
        #include "launcher.h"
        #include <stdio.h>
        TwFacts facts = {{{{-7, 2, INT64_C(1) << 62, 96, 112, 512}}, {{0, 0, 0, 16, 16, 0}}, {{1, 5, 1}}, 132, 0}};
        TwFacts *f = &facts;
        int main(void) {{ {" ".join(lines)} }}
    """)
    cc(tmp_path / "main.c", "-I", Path(_recipes.__file__).parent, "-o", tmp_path / "main")
    assert subprocess.check_output(tmp_path / "main", text=True).split() == list(map(str, EXPRESSIONS.values()))


def test_the_example(dev, tmp_path, mock_folder):
    values = "a=fp32", "x=*fp32:16", "y=*fp32:16", "n=i32", "BLOCK=1024"
    result = command(f"{EXAMPLE}/saxpy.py:saxpy", "-t", "sm_80", *values, "-t", "sm_90a", "-o", tmp_path, "num_warps=8")
    assert result.stdout.split() == [str(tmp_path / f"saxpy.{suffix}") for suffix in ("h", "c", "json")], result.stderr
    manifest = json.loads((tmp_path / "saxpy.json").read_text())
    assert manifest["version"] == 1 and manifest["constants"] == {"BLOCK": "1024"}
    assert [(r["target"], r["variants"][0]["threads"]) for r in manifest["recipes"]] == [
        ("sm_80", 256),
        ("sm_90a", 256),
    ]

    triton = importlib.util.find_spec("triton") or pytest.skip("needs cuda.h, from Triton's wheel")
    headers = Path(triton.origin).parent / "backends/nvidia/include"
    sources = EXAMPLE / "main.c", tmp_path / "saxpy.c", mock_folder / "libcuda.so.1"
    cc(*sources, "-I", tmp_path, "-I", headers, "-o", tmp_path / "saxpy")
    environment = os.environ | ({"LD_LIBRARY_PATH": str(mock_folder)} if dev.is_simulated else {})
    printed = subprocess.run(tmp_path / "saxpy", env=environment, capture_output=True, text=True).stdout
    # The mock runs nothing, and y[0] starts out right.
    assert printed == f"{1 if dev.is_simulated else 100000} of 100000 are right\n"


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("missing.py:saxpy", "expected FILE.py:KERNEL with a file that exists"),
        ("{}/saxpy.py:tl", "has no kernel 'tl'"),
        ("{}/saxpy.py:saxpy a=fp32", "parameter 'x' of 'saxpy' has no type"),
        ("{}/saxpy.py:saxpy a=:16", "expected NAME=TYPE or NAME=VALUE"),
        ("{}/saxpy.py:saxpy a=fp32 x=*fp32 y=*fp32 n=i32 BLOCK=8 --name string", "would hide the system's header"),
        ("{}/saxpy.py:saxpy a=fp32:16", "fp32 cannot have the hint ':16'"),
        ("{}/saxpy.py:saxpy a=fp32 x=*fp32 y=*fp32 n=i32 BLOCK=8 num_warp=2", "did you mean 'num_warps'"),
        ("{}/saxpy.py:saxpy a=fp32 x=*fp32 y=*fp32 n=i32 BLOCK=8 -t sm_9", "sm_9"),
        ("{}/saxpy.py:saxpy a=fp32 x=*fp32 y=*fp32 n=i32 BLOCK=8 --name a;b", "must be an identifier of C"),
        ("{}/saxpy.py:saxpy a=fp32 x=*fp32 y=*fp32 n=i32 BLOCK=8 --name mine", "mine.c exists, and is no part of a"),
        ("{}/saxpy.py:saxpy a=fp32 x=i32 y=*fp32 n=i32 BLOCK=8", "saxpy.py:10:"),
    ],
)
def test_mistakes(tmp_path, arguments, message):
    (tmp_path / "mine.c").write_text("int main;")
    result = command(*(word.format(EXAMPLE) for word in arguments.split()), "-t", "sm_80", "-o", tmp_path)
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["int main;"]
