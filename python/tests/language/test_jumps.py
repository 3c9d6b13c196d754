"""`break`, `continue` and `return` in loops. The expected value is the same function run as Python."""

import itertools
import random
import runpy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def for_each_pair(Pairs, Out, FUNCTION: tl.constexpr):
    i = tl.program_id(0)
    tl.store(Out + i, FUNCTION(tl.load(Pairs + 2 * i), tl.load(Pairs + 2 * i + 1)))


def check(dev, function, reference=None):
    pairs = list(itertools.product(range(-2, 7), repeat=2))
    out = dev.put(np.full(len(pairs), -7777, np.int32))
    kernel = for_each_pair[(len(pairs),)](dev.put(np.array(pairs, np.int32)), out, tilewright.jit(function))
    assert_array_equal(dev.get(out), [(reference or function)(a, b) for a, b in pairs])
    return kernel


def skips(a, b):
    total = 0
    for i in range(a):
        if i == b:
            continue
        total = total * 3 + i
    return total


def searches(a, b):
    for i in range(a, -3, -2):
        if i < b:
            found = i * 10
            break
    else:
        found = 99
    return found


def keeps_its_index(a, b):
    i = -5
    for i in range(1, a):
        if i * i > b:
            break
    return i


def leaves_an_endless_loop(a, b):
    while True:
        step = a - b
        a += 2
        if step > 3:
            break
    return a * 100 + step


def only_returns(a, b):
    while True:
        if a > b:
            return a
        a += 3


def always_leaves(a, b):
    for i in range(a):
        if b > 0:
            break
        return i + 50
    else:
        return -1
    return b


def returns_from_the_inner_loop(a, b):
    for i in range(a):
        for j in range(i):
            if i * j == b:
                return i * 10 + j
    return -1


def else_breaks_the_outer_loop(a, b):
    total = 0
    for i in range(5):
        while b > i:
            b -= 1
            if b == a:
                break
        else:
            total += 100
            break
        total += i + 1
    return total + b


def unrolled(a, b):
    total = 0
    for weight in (1, 2, 3, 4, 5):
        if weight == a:
            continue
        if weight == 4:
            continue
        if weight > b:
            break
        total += weight * a
    else:
        total = -total
    return total * 10 + weight


def changes_type_between_jumps(a, b):
    x = a
    for i in range(4):
        if i > a:
            if i == b:
                continue
            x = (x, i)
        else:
            x = (x, 1)
        x = x[0] + x[1]
    return x


@pytest.mark.parametrize(
    "function",
    [
        skips,
        searches,
        keeps_its_index,
        leaves_an_endless_loop,
        only_returns,
        always_leaves,
        returns_from_the_inner_loop,
        else_breaks_the_outer_loop,
        unrolled,
        changes_type_between_jumps,
    ],
)
def test_agrees_with_python(dev, function):
    check(dev, function)


def random_block(rand, depth, in_loop):
    """Lines that scramble `x` and `y`. Nothing is negative, so `%` means the same in Python."""
    lines = []
    for _ in range(rand.randint(1, 3)):
        kind = rand.choice(["set", "if", "if", "for", "static", "while"] if depth else ["set"])
        name, index, k = rand.choice("xy"), f"i{depth}", rand.randint(2, 5)
        if kind == "set":
            lines.append(f"{name} = (x * {k} + y + 1) % 1009")
            continue
        header = {
            "if": [f"if {name} % {k} == 1:"],
            "for": [f"for {index} in range({name} % {k}):", f"    y += {index}"],
            "static": [f"for {index} in static_range(2):", f"    x += {index}"],
            "while": [f"{index} = {name} % {k}", f"while {index} > 0:", f"    {index} -= 1"],
        }[kind]
        lines += header + [f"    {line}" for line in random_block(rand, depth - 1, in_loop or kind != "if")]
        if rand.random() < 0.4:
            lines += ["else:"] + [f"    {line}" for line in random_block(rand, depth - 1, in_loop)]
    jump = rand.choice(["return x * 2000 + y"] + ["break", "continue"] * 3 * in_loop)
    chance = rand.random()
    return lines + ([jump] if chance < 0.15 else [f"if (x + y) % 3 == 0: {jump}"] if chance < 0.6 else [])


@pytest.mark.parametrize("seed", range(24))
def test_random_programs(dev, tmp_path, seed):
    body = ["x, y = a + 2, b + 2", *random_block(random.Random(seed), 3, False), "return y * 2000 + x"]
    path = tmp_path / "program.py"
    path.write_text("def program(a, b):\n" + "".join(f"    {line}\n" for line in body))
    kernel, python = (runpy.run_path(str(path), {"static_range": each})["program"] for each in (tl.static_range, range))
    check(dev, kernel, python)


@tilewright.jit
def sum_rows(X, Out, rows, N: tl.constexpr, UNROLLED: tl.constexpr):
    at = tl.arange(0, N)
    X += tl.program_id(0) * rows * N
    total = tl.zeros([N], tl.int32)
    for row in tl.static_range(5) if UNROLLED else range(rows):
        x = tl.load(X + row * N + at)
        if tl.max(x) < 0:
            continue
        if tl.min(x) > 100:
            break
        if tl.max(x) == 0:
            return
        total += x
    tl.store(Out + tl.program_id(0) * N + at, total)


@pytest.mark.parametrize("unrolled", [False, True])
@pytest.mark.parametrize("n, num_warps", [(256, 4), (45, 1), (176, 8)])
def test_tiles_through_jumps(dev, rng, n, num_warps, unrolled):
    ranges = {"add": (1, 50), "continue": (-9, 0), "break": (101, 200), "return": (0, 1)}
    plans = rng.choice(list(ranges), (16, 5), p=[0.6, 0.2, 0.1, 0.1])
    x = np.array([[rng.integers(*ranges[step], n) for step in plan] for plan in plans], np.int32)
    want = np.full((16, n), 7777, np.int32)
    out = dev.put(want)
    sum_rows[(16,)](dev.put(x), out, 5, n, unrolled, num_warps=num_warps)
    for i, plan in enumerate(plans):
        end = next((row for row, step in enumerate(plan) if step in ("break", "return")), 5)
        if end == 5 or plan[end] == "break":
            want[i] = x[i, :end][plan[:end] == "add"].sum(0)
    assert_array_equal(dev.get(out), want)


@tilewright.jit
def some_products(A, B, Out, steps, skipped, last, M: tl.constexpr, K: tl.constexpr):
    m, k = tl.arange(0, M), tl.arange(0, K)
    acc = tl.zeros([M, M], tl.float32)
    for step in range(steps):
        if step == skipped:
            continue
        acc += tl.load(A + step * M * K + m[:, None] * K + k) @ tl.load(B + step * M * K + k[:, None] * M + m)
        if last is not None and step == last:
            break
    tl.store(Out + m[:, None] * M + m, acc)


@pytest.mark.parametrize("m, k, num_warps", [(64, 32, 4), (24, 20, 2)])
@pytest.mark.parametrize("last", [None, 3])
def test_dot_in_a_loop_that_jumps(dev, rng, m, k, num_warps, last):
    a, b = (rng.integers(-3, 4, shape).astype(np.float16) for shape in [(6, m, k), (6, k, m)])
    out = dev.put(np.zeros((m, m), np.float32))
    some_products[(1,)](dev.put(a), dev.put(b), out, 6, 2, last, m, k, num_warps=num_warps)
    steps = [0, 1, 3, 4, 5] if last is None else [0, 1, 3]
    assert_array_equal(dev.get(out), (a.astype(float) @ b)[steps].sum(0))


@tilewright.jit
def counts_its_tests(Counter, limit):
    while tl.atomic_add(Counter, 1) < 100:
        limit -= 1
        if limit == 0:
            break


def test_condition_is_not_evaluated_after_a_break(dev):
    counter = dev.put(np.zeros(1, np.int32))
    counts_its_tests[(1,)](counter, 3)
    assert dev.get(counter)[0] == 3


@tilewright.jit
def first_negative(X, Out):
    for i in tl.static_range(300):
        if tl.load(X + i) < 0:
            break
    tl.store(Out, i)


def test_long_unrolled_search(dev):
    x, out = np.ones(300, np.int32), dev.put(np.zeros(1, np.int32))
    x[[217, 250]] = -1
    first_negative[(1,)](dev.put(x), out)
    assert dev.get(out)[0] == 217
