"""Python's syntax in kernels. Where it can be, the expected value is the same function run as Python."""

import enum
import itertools
import math
import sys
import traceback
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl
from tilewright.errors import CompilationError
from tilewright.frontend import constexpr_function

PAIRS = list(itertools.product(range(-2, 5), repeat=2))


@tilewright.jit
def for_each_pair(Pairs, Out, FUNCTION: tl.constexpr):
    i = tl.program_id(0)
    tl.store(Out + i, FUNCTION(tl.load(Pairs + 2 * i), tl.load(Pairs + 2 * i + 1)))


def results(dev, kernel):
    out = dev.put(np.full(len(PAIRS), -7777, np.int32))
    for_each_pair[(len(PAIRS),)](dev.put(np.array(PAIRS, np.int32)), out, kernel, num_warps=1)
    return dev.get(out).tolist()


class Point(NamedTuple):
    x: int
    y: int = 7


@constexpr_function
def digits(number, base=10):
    return [int(digit) for digit in np.base_repr(number, base)]


def comprehensions(a, b):
    rows = [[x * k for k in range(1, 4) if k != 2] for x in (a, b)]
    return sum(item * (i + 1) for i, item in enumerate([item for row in rows for item in row]))


def stars(a, b):
    first, *middle, last = (a, *[b, 3], *reversed((a + b, 5)))
    return max(*middle, first) * 100 + min(middle) * 10 + last + len(middle)


def chains(a, b):
    x = y = a + 1
    x += 1
    return (0 <= a < b <= 3) + 2 * (a != b == 2) + x * 10 + y * 100


def membership(a, b):
    constants = 2 in (1, 2) and "ab" in "cab" and 5 not in [3] and None not in (a, b)
    return (a in (1, b)) * 1 + 2 * (b not in (0, 3)) + 4 * constants + 8 * any((a > 2, b > 2)) + 16 * all([a, b])


def tuple_items(a, b):
    items = [a, [b, 1], 2, 3]
    for i in range(b):
        items[0] += i
        if i > a:
            items[1][1] = i
    items[-2:] = items[:1] * 2
    return items[2] * 100 + items[1][1] * 10 + items[::-1][0] + len(items)


def named_tuples(a, b):
    point = Point(a)
    for i in range(b):
        point = Point(y=point.x, x=point.y + i) if i != a else point._replace(y=0)
    x, y = point
    return x * 100 + point[1] + y


def lambdas(a, b):
    scale = 2
    affine = lambda x, shift=b, *more, sign=1: sign * (x * scale + shift + sum(more))
    scale = a
    return affine(b) + affine(1, 2, 3, a, sign=-1) + sum(map(lambda x, y: x if x > y else y * 2, (a, b), (b, 0)))


def scopes(a, b):
    k = a
    outer = lambda: k
    late = [lambda: k for k in (1, 2)]
    own = [lambda k=k: k for k in (3, 4)]
    return sum([outer() * k for k in (b, 5)]) + late[0]() * 100 + own[0]() * 1000 + k


def constants(a, b):
    width: tl.constexpr = (37).bit_length() + int(math.log2(8)) + len(f"{3.14159:.2f}{'x'!r}".upper())
    kinds: int = isinstance(width, int) + hasattr(math, "pi") + getattr(math, "missing", 4) + int(float("2.5"))
    for digit, weight in zip(digits(11, base=3), (a, b, 1), strict=True):
        kinds += digit * weight
    return width * 100 + kinds + abs(a) + pow(b, 2) + divmod(7, 2)[1] + max((1, -4), key=abs)


@pytest.mark.parametrize(
    "function", [comprehensions, stars, chains, membership, tuple_items, named_tuples, lambdas, scopes, constants]
)
def test_agrees_with_python(dev, function):
    assert results(dev, tilewright.jit(function)) == [function(a, b) for a, b in PAIRS]


@tilewright.jit
def folds(X, Out, N: tl.constexpr):
    at = tl.arange(0, N)
    x, limit = tl.load(X + at), 1000
    tl.store(Out + at, tl.associative_scan(x, 0, lambda a, b: min(a + b, limit)))
    best, where = tl.reduce((x, at), 0, lambda a, i, b, j: (a, i) if a > b else (b, j))
    tl.store(Out + N, best * 1000 + where)


@pytest.mark.parametrize("n, num_warps", [(128, 4), (45, 1)])
def test_lambdas_as_combiners(dev, rng, n, num_warps):
    x, out = rng.permutation(n).astype(np.int32), dev.put(np.zeros(n + 1, np.int32))
    folds[(1,)](dev.put(x), out, n, num_warps=num_warps)
    assert_array_equal(dev.get(out), [*np.minimum(x.cumsum(), 1000), x.max() * 1000 + x.argmax()])


@tl.core._aggregate
class Ring:
    index: tl.tensor
    laps: tl.tensor
    size: tl.constexpr

    @constexpr_function
    def __init__(self, index, laps, size):
        self.index, self.laps, self.size = index, laps, tl.constexpr(size)

    @staticmethod
    @tilewright.jit
    def start(index, size: tl.constexpr):
        return Ring(index, tl.to_tensor(0), size)

    @tilewright.jit
    def step(self):
        if self.index + 1 >= self.size:
            return Ring(self.index * 0, self.laps + 1, self.size)
        return Ring(self.index + 1, self.laps, self.size)

    @tilewright.jit
    def __getitem__(self, scale):
        return self.laps * scale + self.index

    @constexpr_function
    def doubled_size(self):
        return self.size * 2


@tl.core._aggregate
class Tagged:
    ring: Ring
    tag: tl.constexpr


@tilewright.jit
def go_round(a, b):
    state = Tagged(Ring.start(a, 3), "tag")
    for _ in range(b):
        state = Tagged(state.ring.step(), state.tag)
    tl.static_assert(state.ring.doubled_size() == 6 and state.tag == "tag" and isinstance(state, Tagged))
    return state.ring[10]


def test_aggregates(dev):
    def expected(index, steps):
        laps = 0
        for _ in range(steps):
            index, laps = (0, laps + 1) if index >= 2 else (index + 1, laps)
        return laps * 10 + index

    assert results(dev, go_round) == [expected(*pair) for pair in PAIRS]


def test_aggregate_checks_its_fields(dev):
    with pytest.raises(CompilationError, match="the field 'laps' of 'Ring' is a tl.tensor, but gets 0"):
        results(dev, lambda a, b: Ring(a, 0, 3))


def next_even(n, *, _semantic=None):
    assert isinstance(n, tl.constexpr) and _semantic is not None
    return tl.constexpr(n.value + n.value % 2)


next_even.__triton_builtin__ = True


class Scaled:
    def __init__(self, factor, _semantic=None):
        self.factor = factor

    def __enter__(self):
        return self.factor

    def __exit__(self, *_):
        pass


class Mode(enum.Enum):
    FAST = 1


MODE = tl.constexpr(Mode.FAST)


@tilewright.jit
def sign(x):
    if x > 0:
        return 1
    elif x <= 0:
        return -1


@tilewright.jit
def as_triton_does(a, b):
    tl.static_assert(MODE.value == MODE and MODE.value.value == 1, f"{undefined}")
    tl.static_assert(isinstance(4, int) and not isinstance(4, tl.constexpr) and isinstance([a], tl.tuple))
    x, y, spare = a, b, None, 0
    if a > 0:
        spare = sign(a)
        x += spare - 1
    with Scaled(3) as factor:
        while tl.condition(y > 0, disable_licm=True):
            x, y = x + factor, y - 1
    return x + tl.sum(tl.arange(0, next_even(3))) + (a, b).values[1]


@tilewright.jit
def reuses_an_index(a, b):
    for j in tl.static_range(2):
        for _ in range(b):
            for j in tl.static_range(3):
                a += j
        if b > 0:
            label: tl.constexpr = "some"
            for j in tl.static_range(len(label)):
                a += j
        else:
            label: tl.constexpr = 0
        a += (100, 1000)[j]
    return a


def test_compile_time_names_stay_inside_run_time_blocks(dev):
    assert results(dev, reuses_an_index) == [a + 1100 + (6 * b + 12 if b > 0 else 0) for a, b in PAIRS]


def test_forms_of_triton(dev):
    assert results(dev, as_triton_does) == [a + 3 * max(b, 0) + 6 + b for a, b in PAIRS]


GAIN = 2
OFFSETS = {"near": 1}


class Settings:
    SHIFT = 0


def plain_offset():
    return OFFSETS["near"]


@constexpr_function
def offset():
    return plain_offset()


@tilewright.jit
def reads_globals(a, b):
    return a * GAIN + offset() + Settings.SHIFT


def test_a_changed_global_recompiles(dev, monkeypatch):
    def expect(gain, shift):
        assert results(dev, reads_globals) == [int(a * gain + shift) for a, _ in PAIRS]

    expect(2, 1)
    monkeypatch.setitem(globals(), "GAIN", np.float32(2.5))
    expect(2.5, 1)
    monkeypatch.setitem(globals(), "OFFSETS", {"near": 5})
    expect(2.5, 5)
    monkeypatch.setattr(Settings, "SHIFT", 10)
    expect(2.5, 15)
    monkeypatch.setitem(globals(), "plain_offset", lambda: 0)
    expect(2.5, 10)


def test_a_changed_closure_variable_recompiles(dev):
    @tilewright.jit
    def scaled(a, b):
        return a * gain

    for gain in (3, 4, 3):
        assert results(dev, scaled) == [a * gain for a, _ in PAIRS]


@pytest.mark.skipif(sys.version_info < (3, 11), reason="a bare 'raise' restores the traceback in Python 3.10")
@pytest.mark.parametrize(
    "wrap", [lambda k: k, tilewright.heuristics({}), tilewright.autotune([tilewright.Config({})], [])]
)
def test_an_error_has_none_of_our_frames(dev, wrap):
    @tilewright.jit
    def faulty(p):
        tl.store(p + 0.5, 1)

    with pytest.raises(CompilationError) as caught:
        wrap(faulty)[(1,)](dev.put(np.zeros(1)))
    assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}


def test_constexpr_function_on_the_host():
    assert digits(tl.constexpr(5), base=tl.constexpr(2)) == [1, 0, 1]
    assert digits.__name__ == "digits" and digits.src.startswith("def digits(")
