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
    return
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
    ("a, b, c = n, n", "a, b, c = n, n", "cannot unpack a tuple of 2 into 3"),
    ("i32[0] = 1", "i32[0]", "can be assigned to"),
    ("(lambda a: a + None)(n)", "a + None", "not None"),
    ("(lambda a: a)(n, n)", "(lambda a: a)(n, n)", "cannot call the lambda: too many"),
    ("def f(): pass", "def f(): pass", "use a lambda"),
    ("x = {1: 2}", "{1: 2}", "a dictionary is not supported"),
    ("import os", "import os", "import it outside"),
    ("total = 1\ny = totl", "totl", "did you mean 'total'"),
    ("tl.arrange(0, 4)", "tl.arrange", "did you mean 'arange'"),
    ("x = []\nx.append(n)", "x.append", "items += [item]"),
    ("x = n\ndel x\ny = x", "x", "deletes it"),
    ("with n: pass", "n", "needs a context manager"),
    ("math.exp(s)", "math.exp(s)", "use tl.exp"),
    ("float(n)", "float(n)", "with .to()"),
    ("sum(i32)", "sum(i32)", "tl.sum reduces"),
    ("1 in i32", "1 in i32", "cannot search"),
    ("(n, s)[n]", "(n, s)[n]", "index of a tuple must be known at compile time"),
    ("(n, s)[2]", "(n, s)[2]", "out of range for a tuple of 2"),
    ("tl.float32[0]", "tl.float32[0]", "cannot index the type float32"),
    ("i32[4]", "i32[4]", "index 4 is out of range for axis 0 of an int32[4] tile"),
    ("i32[-5]", "i32[-5]", "out of range"),
    ("i32[n]", "i32[n]", "tl.gather"),
    ("i32[:n]", "i32[:n]", "compile-time integers"),
    ("i32[True]", "i32[True]", "not True"),
    ("i32[1.0]", "i32[1.0]", "must be an integer"),
    ("i32[None][[0, 1]]", "i32[None][[0, 1]]", "not a tuple of 2"),
    ("i32[3:1]", "i32[3:1]", "the slice 3:1 selects nothing"),
    ("i32[::0]", "i32[::0]", "cannot be zero"),
    ("i32[0, 0]", "i32[0, 0]", "names 2 axes, but an int32[4] tile has 1"),
    ("i32[..., ...]", "i32[..., ...]", "only one '...'"),
    ("i32 ** -1", "i32 ** -1", "negative power"),
    ("2 ** 10 ** 10", "2 ** 10 ** 10", "too large"),
    ("(n,) * 10 ** 10", "(n,) * 10 ** 10", "too large"),
    ("tuple(range(10 ** 9))", "tuple(range(10 ** 9))", "can have 65536 items"),
    ("for i in tl.static_range(10 ** 9): n += i", "for i in tl.static_range(10 ** 9): n += i", "1000000000 times"),
    ("for i in tl.static_range(999):\n  [n for j in range(999)]", "[n for j in range(999)]", "with the loops around"),
    ("while u1: pass", "u1", "a condition must be a scalar"),
    ("x = 1 if u1 else 2", "u1", "a condition must be a scalar"),
    ("while n:\n  if s:\n    n = fp32\n    break", "while n:", "'n' is a float32[4] tile on one path"),
    ("for i in range(n):\n  if s: continue\n  s = i", "for i in range(n):", "an int32 scalar on the other"),
    ("for i in range(n):\n  x = i\n  if s: break\ny = x", "x", "first assigned inside the loop"),
    ("tl.static_assert(False, f'{missing}')", "tl.static_assert(False, f'{missing}')", "static assertion failed"),
    ("try: pass\nfinally: pass", "try: pass", "'try' is not supported"),
    ("raise ValueError", "raise ValueError", "reaches a 'raise'"),
    ("return n", "return n", "cannot return a value"),
    ("if u1: pass", "u1", "a condition must be a scalar"),
    ("if n: x = 1\ny = x", "x", "only one path of the run-time 'if'"),
    ("x = 1\nif n: x = fp32", "if n: x = fp32", "'x' is a float32[4] tile on one path"),
    ("x = None\nif n: x = fp32\ny = x", "x", "'x' is a float32[4] tile on one path and None on the other"),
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


def test_recursion_that_branches(tmp_path):
    helpers = "@jit\ndef tree(N):\n    if N:\n        tree(N - 1)\n        tree(N - 1)\n"
    with pytest.raises(CompilationError, match="unrolls more than"):
        body_to_ir(tmp_path, "tree(40)", helpers)


def test_fault_in_a_constexpr_function_shows_its_line(tmp_path):
    helpers = """
        from tilewright.frontend import constexpr_function

        @constexpr_function
        def width(name):
            return {"half": 16}[name]
    """
    with pytest.raises(CompilationError, match="KeyError: 'full'") as caught:
        body_to_ir(tmp_path, "width('full')", helpers)
    quoted = [line.strip() for line in str(caught.value).splitlines()[1::3]]
    assert quoted == ['return {"half": 16}[name]', "width('full')"]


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
