"""Each limit in docs/limits.md: a kernel at the limit works, and one past it is refused at the user's line."""

import re
import runpy
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import tilewright
from tilewright import _C, CompilationError
from tilewright.runtime import driver

HEADER = """
import tilewright.language as tl
from tilewright import jit

@jit
def count(x, N: tl.constexpr):
    if N == 1:
        return x + 1
    return count(x, N - 1) + 1  # recursion

@jit
def kernel(p, n):
"""


@pytest.fixture
def define(tmp_path):
    def define(body):
        path = tmp_path / f"kernel{len(list(tmp_path.iterdir()))}.py"
        path.write_text(HEADER + textwrap.indent(textwrap.dedent(body), "    "))
        return runpy.run_path(str(path))["kernel"]

    return define


@pytest.fixture
def run(define, dev):
    """The first element that a kernel leaves. It is given n = 2."""

    def run(body, grid=(1,), **options):
        out = dev.put(np.zeros(4, np.int32))
        define(body)[grid](out, 2, **options)
        return dev.get(out)[0]

    return run


@pytest.fixture
def refused(run):
    def refused(body, message, at="# here", **options):
        with pytest.raises(CompilationError, match=message) as error:
            run(body, **options)
        assert at in str(error.value).splitlines()[1]

    return refused


def nest(head, depth, body):
    lines = [head] * (depth - 1) + [f"{head}  # here", body]
    return "".join(" " * indent + line + "\n" for indent, line in enumerate(lines))


def test_tile_elements(run, refused):
    body = "x = tl.arange(0, {})  # here\ntl.store(p, tl.max(x))"
    assert run(body.format(2**20), num_warps=1024 // driver.active.get_current_target().warp_size) == 2**20 - 1
    refused(body.format(2**20 + 1), "1048576")


def test_tile_rank(run, refused):
    body = "x = tl.arange(0, 4).reshape((1,) * {} + (4,))  # here\ntl.store(p, tl.sum(x))"
    assert run(body.format(31)) == 6
    refused(body.format(32), "33 axes, but the limit is 32")


def test_unrolled_iterations(run, refused):
    body = "for i in tl.static_range({}):  # here\n    if i == 65535: tl.store(p, i)"
    assert run(body.format(2**16)) == 65535
    refused(body.format(2**16 + 1), "65537 times, but the limit is 65536")
    refused(body.format(10**30), "the limit is 65536")
    assert run("for i in tl.static_range(10**30):\n  tl.store(p, i)\n  if i == 3: break") == 3
    refused("for i in tl.static_range(10**9):  # here\n  if i == n: break", "the limit is 65536")
    refused("for i in tl.static_range(256):\n  for j in tl.static_range(257): pass  # here", "65792 times")


def test_unrolled_iterations_in_all(run, refused):
    body = "for i in tl.static_range(65536): pass\n" * 2
    assert run(body + "tl.store(p, 1)") == 1
    refused(body + "tl.store(p, count(n, 1))  # here", "more than 131072 iterations and calls")


def test_a_huge_unroll_factor_is_ignored(define, dev):
    kernel = define("for i in tl.range(n, loop_unroll_factor=20001): tl.atomic_add(p, 3)")
    out = dev.put(np.zeros(4, np.int32))
    (remark,) = [remark for remark in kernel[(1,)](out, 2).remarks if "not unrolled" in str(remark)]
    assert "the limit is 20000 operations" in str(remark) and dev.get(out)[0] == 6


def test_call_depth(run, refused):
    assert run("tl.store(p, count(n, 48))") == 50
    for depth in (49, 0):
        refused(f"tl.store(p, count(n, {depth}))", "calls are nested too deeply: the limit is 48", at="# recursion")
    refused("f = lambda x: f(x)  # here\nf(n)", "the limit is 48")


def test_loop_depth(run, refused):
    assert run(nest("for i in range(n):", 12, "tl.atomic_add(p, 1, sem='relaxed')"), num_warps=1) == 2**12
    refused(nest("for i in range(n):", 13, "pass"), "loops are nested too deeply: the limit is 12")
    refused(nest("while tl.load(p) > 0:", 13, "pass"), "loops are nested too deeply: the limit is 12")


def test_branch_depth(run, refused):
    body = "if n == 7: return\n" * 1024
    assert run(body + "tl.store(p, 5)") == 5
    refused(body + "if n == 8: return  # here\ntl.store(p, 5)", "nested too deeply: the limit is 1024")


def test_syntax_beyond_pythons_stack(refused):
    refused(f"tl.store(p, {' + '.join(['n'] * 600)})  # here", "nested too deeply")


@pytest.mark.parametrize(
    "value, most, limit",
    [
        ("1 << {}", 2**20 - 1, "1048576 bits"),
        ("2 ** {}", 2**20 - 1, "1048576 bits"),
        ("(1 << 2**19) * (1 << {})", 2**19 - 1, "1048576 bits"),
        ("'x' * {}", 2**20, "1048576 characters"),
        ("'x' * {} + 'y'", 2**20 - 1, "1048576 characters"),
        ("f'{{1:{}}}'", 2**20, "1048576 characters"),
        ("{} * (n,)", 2**16, "65536 items"),
        ("(n,) * {} + (n,)", 2**16 - 1, "65536 items"),
        ("((n,) * 256,) * {}", 256, "65536 items"),
        ("((n,) * {}, n)", 2**16 - 1, "65536 items"),
        ("[(n,) * 256 for i in range({})]", 256, "65536 items"),
        ("(*range({}),)", 2**16, "65536 items"),
    ],
)
def test_compile_time_values(run, refused, value, most, limit):
    body = f"x: tl.constexpr = {value}  # here\ntl.store(p, 1)"
    assert run(body.format(most)) == 1
    refused(body.format(most + 1), limit)


@pytest.mark.parametrize("first, next", [("3", "x * x"), ("(n,)", "x + x"), ("(n,)", "(x, x)"), ("'x'", "f'{x}{x}'")])
def test_values_that_keep_doubling(refused, first, next):
    body = f"x: tl.constexpr = {first}\nfor i in tl.static_range(60):\n  x: tl.constexpr = {next}  # here"
    refused(body, "1048576|65536")


def test_operations_of_a_thread(refused):
    message = "operations for each thread, .* of them here, but the limit is 1048576"
    # Even on the most threads that a program can get, 16 CTAs of 1024, each holds 64 elements.
    chain = "r = tl.arange(0, 2**20)\nx = tl.load(p + r)\nfor i in tl.static_range(2**14):\n  x = x * x  # here\n"
    refused(chain + "tl.store(p + r, x)", message)


def passes_on(tmp_path, body, *flags):
    """The exit status of tile-opt on a kernel's IR, from a process of its own, and its messages."""
    (tmp_path / "in.mlir").write_text(f"func.func @k(%p: !tile.ptr<i32>, %n: i32, %c: i1) {{\n{body}\nreturn\n}}")
    command = [sys.executable, "-m", "tilewright.tools.tile_opt", tmp_path / "in.mlir", "-o", tmp_path / "out", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode, result.stderr


def test_operations_of_a_thread_at_the_limit(tmp_path):
    def chain(scalars):
        # Each op on these tiles is 1024 registers' worth. The function, its return and the module count one each.
        lines = [
            "%q = tile.splat %p : tensor<32768x!tile.ptr<i32>>",
            "%x0 = tile.load %q : tensor<32768x!tile.ptr<i32>>",
        ]
        lines += [f"%x{i + 1} = arith.muli %x{i}, %x{i} : tensor<32768xi32>" for i in range(1021)]
        return "\n".join(lines + [f"%s{i} = arith.muli %n, %n : i32" for i in range(scalars)])

    flags = ["--tile-gpu-set-target=num-warps=1", "--tile-gpu-assign-layouts"]
    assert passes_on(tmp_path, chain(1021), *flags) == (0, "")
    status, text = passes_on(tmp_path, chain(1022), *flags)
    assert status == 1 and "expands to 1048577 operations" in text


def test_a_dot_without_tensor_cores_counts_each_product(tmp_path):
    tile = "tensor<512x512xf64>"
    body = f"%x = arith.constant dense<1.0> : {tile}\n%y = tile.dot %x, %x, %x : {tile}, {tile} -> {tile}"
    flags = ["--tile-gpu-set-target=num-warps=2", "--tile-gpu-select-mma", "--tile-gpu-assign-layouts"]
    status, text = passes_on(tmp_path, body, *flags)
    found = re.search(r"in.mlir:3:.* (\d+) of them here, but the limit is 1048576", text)
    assert status == 1 and int(found[1]) >= 512**3 // 64


@pytest.mark.parametrize("head, most", [("scf.for %i{} = %n to %n step %n : i32 {{", 12), ("scf.if %c {{", 1024)])
def test_nesting_in_ir(tmp_path, head, most):
    def nested(depth):
        return "\n".join(head.format(i) for i in range(depth)) + "}" * depth

    assert passes_on(tmp_path, nested(most), "--emit=tile") == (0, "")
    status, text = passes_on(tmp_path, nested(most + 1), "--emit=tile")
    assert status == 1 and re.search(rf"in.mlir:{most + 2}:.* the limit is {most}\n", text)


def test_a_long_chain_of_index_arithmetic_needs_no_deep_stack(tmp_path):
    tile, pointers, steps = "tensor<128xi32>", "tensor<128x!tile.ptr<i32>>", 50_000
    lines = [f"%x0 = tile.splat %n : {tile}", f"%q = tile.splat %p : {pointers}"]
    lines += [f"%x{i + 1} = arith.addi %x{i}, %x0 : {tile}" for i in range(steps)]
    lines += [f"%at = tile.addptr %q, %x{steps} : {pointers}, {tile}", *[f"tile.store %at, %x0 : {pointers}"] * 2]
    flags = ["--tile-gpu-set-target", "--tile-gpu-assign-layouts", "--tile-gpu-order-global"]
    assert passes_on(tmp_path, "\n".join(lines), *flags) == (0, "")


@pytest.mark.parametrize("axis, most", [(0, 2**31 - 1), (1, 65535), (2, 65535)])
def test_grid(run, axis, most):
    def grid(extent):
        return tuple(extent if i == axis else 1 for i in range(3))

    body = f"if tl.program_id({axis}) == 0: tl.store(p, tl.num_programs({axis}))"
    # The simulator would take an hour over the longest grid.
    if axis or not tilewright.runtime.driver.active.is_simulated():
        assert run(body, grid(most), num_warps=1) == most
    with pytest.raises((RuntimeError, ValueError), match=str(most)):
        run(body, grid(most + 1))


def test_brackets_of_a_recipe():
    with pytest.raises(RuntimeError, match="nest too deeply"):
        _C.load(_C.SIMULATOR, '{"name": "\\"]", "variants": ' + "[" * 200_000, "")
