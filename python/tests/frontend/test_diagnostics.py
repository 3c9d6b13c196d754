"""A faulty kernel gets an error that names the cause and the user's line."""

import pickle
import traceback

import pytest
from snippets import body_to_ir, define, to_ir

import tilewright.language as tl
from tilewright.errors import CompilationError, CompileTimeAssertionFailure, OutOfResources

HELPERS = """
SIZES = [4]

def plain(x):
    return x

@jit
def forever(x):
    return forever(x)

@jit
def widen(a, b):
    return (a + b).to(tl.float64)

@jit
def sometimes(n):
    if n > 0:
        return n
"""

# The statements, the text that the caret marks, and a part of the message.
FAULTS = [
    ("x = i32 + tl.arange(0, 8)", "i32 + tl.arange(0, 8)", "cannot broadcast the shapes [4] and [8]"),
    ("x = 2 * (i8 + 300)", "i8 + 300", "300 is out of range for int8"),
    ("u32 + -1", "u32 + -1", "-1 is out of range for uint32"),
    ("u32 // i32", "u32 // i32", "one is signed and the other is not"),
    ("fp32 // 2", "fp32 // 2", "'//' does not apply to float32"),
    ("fp8e5 + i32", "fp8e5 + i32", "float8e5 and int32 have no common type"),
    ("p * 2", "p * 2", "no common type"),
    ("p + s", "p + s", "only by an integer, not by a float32 scalar"),
    ("n + None", "n + None", "expected a number or a tile, not None"),
    ("x = 2**70", "x = 2**70", "does not fit in 64 bits"),
    ("tl.exp(i32)", "tl.exp(i32)", "exp needs floating-point values, not int32"),
    ("fp32.to(tl.int8, bitcast=True)", "fp32.to(tl.int8, bitcast=True)", "(32 bits) to int8 (8 bits)"),
    ("fp32.to('half')", "fp32.to('half')", "expected a type"),
    ("tl.arange(0, n)", "tl.arange(0, n)", "must be known at compile time"),
    ("tl.arange(4, 4)", "tl.arange(4, 4)", "is empty"),
    ("tl.zeros([2048, 1024], tl.int8)", "tl.zeros([2048, 1024], tl.int8)", "the limit is 1048576"),
    ("tl.zeros([0], tl.int8)", "tl.zeros([0], tl.int8)", "must be positive"),
    ("tl.program_id(3)", "tl.program_id(3)", "use one of 0, 1, 2"),
    ("i32.reshape(3, 2)", "i32.reshape(3, 2)", "cannot reshape [4] (4 elements) to [3, 2] (6 elements)"),
    ("i32[None].permute(1, 1)", "i32[None].permute(1, 1)", "not a permutation"),
    ("tl.sum(i32, 1)", "tl.sum(i32, 1)", "axis 1 is out of range for a tile of rank 1"),
    ("tl.reduce(fp32, 0, widen)", "tl.reduce(fp32, 0, widen)", "must return [float32], but it returns [float64]"),
    ("tl.dot(fp16[None], fp16[None])", "tl.dot(fp16[None], fp16[None])", "4 columns, but the second has 1 rows"),
    ("tl.dot(fp16[:, None], fp32[None])", "tl.dot(fp16[:, None], fp32[None])", "float16 and float32"),
    ("tl.dot(i8[:, None], i8[None], i32)", "tl.dot(i8[:, None], i8[None], i32)", "accumulator is an int32[4] tile"),
    ("tl.load(n)", "tl.load(n)", "needs a pointer"),
    ("tl.load(p + i32, i32)", "tl.load(p + i32, i32)", "a mask must be boolean"),
    ("tl.load(p, other=1)", "tl.load(p, other=1)", "needs a mask"),
    ("tl.load(p, masks=1)", "tl.load(p, masks=1)", "unexpected keyword argument 'masks'"),
    ("tl.store(p, fp32)", "tl.store(p, fp32)", "cannot broadcast the value of shape [4] to the shape []"),
    ("x = 1 + missing", "missing", "'missing' is not defined"),
    ("SIZES[0]", "SIZES", "a 'list' could change after the compile"),
    ("tl.missing(n)", "tl.missing", "no attribute 'missing'"),
    ("n.missing", "n.missing", "int32 scalar has no attribute 'missing'"),
    ("x = 1 // 0", "1 // 0", "ZeroDivisionError"),
    ("plain(n)", "plain(n)", "cannot call the Python function 'plain'"),
    ("widen(n)", "widen(n)", "missing a required argument: 'b'"),
    ("a, b = n, n, n", "a, b = n, n, n", "cannot unpack a tuple of 3 into 2"),
    ("i32[0] = 1", "i32[0]", "can be assigned to"),
    ("f = lambda: 0", "lambda: 0", "'lambda' is not supported"),
    ("try: pass\nfinally: pass", "try: pass", "'try' is not supported"),
    ("raise ValueError", "raise ValueError", "reaches a 'raise'"),
    ("return n", "return n", "cannot return a value"),
    ("if u1: pass", "u1", "a condition must be a scalar"),
    ("if n: x = 1\ny = x", "x", "only one path of the run-time 'if'"),
    ("x = 1\nif n: x = fp32", "if n: x = fp32", "'x' is a float32[4] tile on one path"),
    ("sometimes(n)", "if n > 0:", "on one path and None on the other"),
    ("for i in range(n): x = i\ny = x", "x", "first assigned inside the loop"),
    ("for i in range(n): pass\ny = i", "i", "index of the loop"),
    ("for i in range(n): s += fp32", "for i in range(n): s += fp32", "but a float32[4] tile after an iteration"),
    ("for i in range(s): pass", "for i in range(s): pass", "must be integer scalars"),
    ("for i in range(0, n, 0): pass", "for i in range(0, n, 0): pass", "cannot be zero"),
    ("for x in i32: pass", "i32", "cannot loop over"),
    ("while True: n += 1", "while True: n += 1", "never ends"),
    ("tl.static_assert(n > 0)", "tl.static_assert(n > 0)", "must be known at compile time"),
]


@pytest.mark.parametrize("body, marked, message", FAULTS)
def test_fault(tmp_path, body, marked, message):
    with pytest.raises(CompilationError) as caught:
        body_to_ir(tmp_path, body, HELPERS)
    _, line, carets, *_ = str(caught.value).splitlines()
    assert message in str(caught.value)
    assert line[carets.index("^") : len(carets)] == marked


def test_endless_recursion(tmp_path):
    with pytest.raises(CompilationError, match="nested too deeply") as caught:
        body_to_ir(tmp_path, "forever(n)", HELPERS)
    assert len(str(caught.value).splitlines()) < 15


def test_call_chain_and_no_frames_of_the_front_end(tmp_path):
    source = """\
        @jit
        def inner(x):
            é = 1; tl.static_assert(x.numel == 2, f"{x.numel} elements")

        @jit
        def outer():
            inner(tl.arange(0, 3))
    """
    with pytest.raises(CompileTimeAssertionFailure) as caught:
        to_ir(define(tmp_path, source)["outer"])
    path = tmp_path / "snippet.py"
    assert str(caught.value).splitlines() == [
        f"{path}:6:12: error: static assertion failed: 3 elements",
        '    é = 1; tl.static_assert(x.numel == 2, f"{x.numel} elements")',
        "           " + "^" * 53,
        f"{path}:10:5: note: called from here",
        "    inner(tl.arange(0, 3))",
        "    " + "^" * 22,
    ]
    assert [frame.name for frame in traceback.extract_tb(caught.tb)][1:] == ["to_ir", "generate"]
    assert caught.value.__context__ is None


def test_message_of_the_compiler_marks_the_call(tmp_path):
    path = tmp_path / "matmul.py"
    path.write_text("\tacc = tl.dot(a, f(b)) + g(c)\n")
    error = CompilationError("too big", [(str(path), 1, 8)], ["one stage", "help: halve K"])
    expected = [f"{path}:1:8: error: too big", "\tacc = tl.dot(a, f(b)) + g(c)", "\t      " + "^" * 15]
    assert str(error).splitlines() == [*expected, "note: one stage", "help: halve K"]
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_out_of_resources_keeps_its_figures():
    error = pickle.loads(pickle.dumps(OutOfResources(300, 200, "shared memory")))
    assert (error.required, error.limit, error.name) == (300, 200, "shared memory")
    assert "needs 300, but the limit is 200" in str(error)


def test_the_host_cannot_call_into_the_language(tmp_path):
    with pytest.raises(RuntimeError, match="only in a @jit function"):
        tl.arange(0, 4)
    with pytest.raises(RuntimeError, match=r"launch it as widen\[grid\]"):
        define(tmp_path, HELPERS)["widen"](1, 2)
