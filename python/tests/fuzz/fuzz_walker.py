"""Mutates the syntax trees of the repository's kernels. What the front end accepts goes on to the compiler."""

import ast
import copy
import functools
import re
import runpy
import traceback
import warnings
from types import SimpleNamespace

from mutations import NUMBERS, ROOT, choose, compile_ir

import tilewright.language as tl
from tilewright import CompilationError
from tilewright.frontend import generate, trace

HEADER = "import math\nimport tilewright.language as tl\nfrom tilewright.frontend import KernelSource as jit\n"
CALLER = "\n@jit\ndef kernel(p):\n    x = tl.load(p + tl.arange(0, 16))\n    tl.device_print('', {})"
ODD = (
    "None True 0.0 -1.5 1e999 1j b'x' '' 'x' '\\ud800' ... () (1,) (2,2) ((),) tl tl.int1 tl.float16 tl.uint64".split()
)
ODD += ["tl.program_id(0)", "tl.arange(0, 4)", "tl.zeros((2, 4), tl.float32)", "lambda x: x", "range(3)", "kernel"]
AROUND = ["if tl.program_id(0) > 1: pass", "for i in range(tl.program_id(0)): pass", "while tl.program_id(0): pass"]
AROUND += ["for i in tl.static_range(2): pass"]
OPERATORS = {kind: kind.__subclasses__() for kind in (ast.operator, ast.unaryop, ast.boolop, ast.cmpop)}
#: The functions in which Python itself evaluates the kernel's code, and may well raise.
EVALUATING = re.compile(r"visit_\w+|call_python|apply|cdiv|links|connect|function|<lambda>|_contains|_not")


def _kernels(path):
    """Each kernel of a file as a module: the functions that it calls, then itself under the name `kernel`."""
    nodes = ast.walk(ast.parse(path.read_text()))
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    functions = [node for node in functions if any("jit" in ast.unparse(each) for each in node.decorator_list)]
    named = {function.name: function for function in functions}
    for function in functions:
        function.decorator_list = [ast.Name("jit")]
    for function in functions:
        used = [function]
        for user in used:
            names = dict.fromkeys(node.id for node in ast.walk(user) if isinstance(node, ast.Name))
            used += [named[name] for name in names if name in named and named[name] not in used]
        if any(node.args.defaults or node.args.kw_defaults or node.args.vararg for node in used):
            continue
        if any(isinstance(node, ast.Return) and node.value for node in ast.walk(function)):
            arguments = ["2" if argument.annotation else "x" for argument in function.args.args]
            yield ast.unparse(ast.Module(used, [])) + CALLER.format(f"{function.name}({', '.join(arguments)})")
        else:
            entry = copy.copy(function)
            entry.name = "kernel"
            yield ast.unparse(ast.Module([*used[1:], entry], []))


@functools.cache
def prepare():
    warnings.simplefilter("ignore", SyntaxWarning)
    tests = ROOT / "python/tests"
    paths = [ROOT / "benchmarks/kernels.py", *sorted(tests.glob("cases/*.py")), *sorted(tests.glob("language/*.py"))]
    kernels = [source for path in paths for source in _kernels(path)]
    return kernels, sorted(name for name in dir(tl) if not name.startswith("_"))


def _slots(tree, kind):
    """(list or node, index or field) for each place in the functions' bodies that holds a `kind`."""
    slots = []
    for function in tree.body:
        slots += [(function.body, i) for i, node in enumerate(function.body) if isinstance(node, kind)]
        for node in (node for statement in function.body for node in ast.walk(statement)):
            for field, value in ast.iter_fields(node):
                if isinstance(value, list):
                    slots += [(value, i) for i, item in enumerate(value) if isinstance(item, kind)]
                elif isinstance(value, kind):
                    slots.append((vars(node), field))
    return slots


def _mutate(rng, tree, donor, names):
    def pick(source, kind):
        owner, key = rng.choice(_slots(source, kind))
        return copy.deepcopy(owner[key])

    kind = rng.choices([ast.expr, ast.Constant, ast.Call, ast.stmt, *OPERATORS], [6, 2, 6, 4, 1, 0.2, 0.2, 0.4])[0]
    owner, key = rng.choice(_slots(tree, kind))
    old, odd = owner[key], ast.parse(rng.choice([*ODD, *map(str, rng.sample(NUMBERS, 8))]), mode="eval").body
    if kind in OPERATORS:
        owner[key] = rng.choice(OPERATORS[kind])()
    elif kind is ast.Constant:
        owner[key] = odd
    elif kind is ast.expr:
        owner[key] = rng.choice([odd, pick(tree, ast.expr), pick(tree, ast.Name), pick(donor, ast.expr)])
    elif kind is ast.Call:
        value = rng.choice([odd, pick(tree, ast.Name)])
        match rng.randrange(4):
            case 0:
                old.func = ast.Attribute(ast.Name("tl"), rng.choice(names))
            case 1:
                old.args = rng.choice([old.args[:-1], old.args[::-1], [*old.args, value]])
            case 2:
                old.keywords.append(ast.keyword(pick(donor, ast.keyword).arg, value))
            case 3:
                function = ast.Attribute(ast.Name("tl"), rng.choice(names))
                owner[key] = ast.Call(function, [old, value, odd][: rng.randint(1, 3)], [])
    else:
        around = ast.parse(rng.choice(AROUND)).body[0]
        around.body = [old]
        jump = rng.choice([ast.Break(), ast.Continue(), ast.Return()])
        owner[key : key + 1] = rng.choice(
            [[ast.Pass()], [around], [around], [old, jump], [old, pick(tree, ast.stmt)], [pick(donor, ast.stmt), old]]
        )


def make(rng):
    kernels, names = prepare()
    while True:
        tree, donor = (ast.parse(choose(rng, kernels)) for _ in range(2))
        try:
            for _ in range(rng.choice([1, 1, 2, 3])):
                _mutate(rng, tree, donor, names)
            text = ast.unparse(ast.fix_missing_locations(tree))
            compile(ast.parse(text), "case", "exec")
        except (IndexError, SyntaxError, ValueError, AttributeError):
            continue  # The kernel has no such node, or the result is not Python.
        return f"{HEADER}{text}\n"


def _guess_type(parameter, text):
    if parameter.is_constexpr:
        return "constexpr"
    is_pointer = re.search(rf"(load|store|atomic_\w+|ptr|descriptor)\({parameter.name}\b", text)
    is_pointer = is_pointer or re.fullmatch(r"[A-Z][a-z]+|[ABXY]|out", parameter.name)
    return ("*fp16" if "tl.dot" in text else "*fp32") if is_pointer else "i32"


def run(text, folder):
    (folder / "case.py").write_text(text)
    kernel = runpy.run_path(str(folder / "case.py"))["kernel"]
    signature = {parameter.name: _guess_type(parameter, text) for parameter in kernel.params}
    constants = {(parameter.num,): 16 for parameter in kernel.params if parameter.is_constexpr}
    # The front end turns each exception into a CompilationError, after showing it to this function.
    raised, frames_of = [], trace._python_frames
    trace._python_frames = lambda error: raised.append((error, error.__traceback__)) or frames_of(error)
    try:
        module = generate(kernel, signature, constants, {}, SimpleNamespace(debug=True))
    except CompilationError as error:
        assert error.stack and str(error).startswith(str(folder)), f"no line in: {error}"
        for cause, frames in raised:
            last = traceback.extract_tb(frames)[-1]
            if not (
                isinstance(cause, CompilationError) or last.line.startswith("raise ") or EVALUATING.fullmatch(last.name)
            ):
                raise AssertionError(f"{last.name}:{last.lineno}: {cause!r}") from cause.with_traceback(frames)
        return False
    result = compile_ir(module)
    assert "error" not in result or result["error"]["stack"], result["error"]
    return "error" not in result
