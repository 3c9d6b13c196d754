"""A false hint stops the simulator, and its true twin does not."""

import numpy as np
import pytest
from assembly import instructions
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl

pytestmark = pytest.mark.usefixtures("simulator")


@tilewright.jit
def hinted(x, out, HINT: tl.constexpr, N: tl.constexpr, trips):
    i = tl.arange(0, N)
    for trip in range(trips):
        tl.store(out + trip * N + i, HINT(tl.load(x + trip * N + i)))


def run(hint, rows):
    x = np.array(rows, np.int32)
    out = np.zeros_like(x)
    hinted[(1,)](x, out, hint, x.shape[1], len(x))
    assert_array_equal(out, x)


@tilewright.jit
def multiples(x):
    return tl.multiple_of(x, 12)


@tilewright.jit
def runs(x):
    return tl.max_contiguous(x, 256)


@tilewright.jit
def aligned_runs(x):
    return tl.max_contiguous(tl.multiple_of(x, 16), 16)


@tilewright.jit
def constants(x):
    return tl.max_constancy(x, 3)


@tilewright.jit
def columns(x):
    return tl.reshape(tl.max_constancy(tl.reshape(x, [75, 8]), [75, 1]), [600])


I600 = np.arange(600)
HINTS = {
    "multiple_of": (multiples, I600 * 12, "multiple_of is false: element 417 is 5008, which is no multiple of 12"),
    "contiguous": (runs, I600 + I600 // 256 * 999, "max_contiguous is false: .*element 417 is 1420"),
    "both": (aligned_runs, I600 + I600 // 16 * 32, "max_contiguous is false: .*element 417 is 1253"),
    "constancy": (constants, I600 // 3, "max_constancy is false: .*element 417 is 143"),
    "axis 0": (columns, I600 % 8, "max_constancy is false: .*element 417 is 5"),
}


@pytest.mark.parametrize("name", HINTS)
def test_a_hint_on_loaded_values(name):
    hint, values, message = HINTS[name]
    rows = np.stack([values, values + 48, values])
    run(hint, rows)
    rows[2, 417] += 4
    with pytest.raises(RuntimeError, match=f"test_hints.py:.*{message}"):
        run(hint, rows)


def test_runs_that_start_off_their_multiple():
    with pytest.raises(RuntimeError, match="is 8, which is no multiple of 16, and starts a run of 16"):
        run(aligned_runs, [np.arange(16) + 8])


def test_a_scalar_and_a_pointer():
    @tilewright.jit
    def copy(x, out, start, skip):
        i = tl.arange(0, 64)
        tl.store(out + i, tl.load(tl.multiple_of(x + skip + i, 16) + tl.multiple_of(start * 2, 8)))

    x, out = np.arange(256, dtype=np.float32), np.zeros(64, np.float32)
    copy[(1,)](x, out, 4, 12)
    assert_array_equal(out, x[20:84])
    with pytest.raises(RuntimeError, match="multiple_of is false: 6 is no multiple of 8"):
        copy[(1,)](x, out, 3, 12)
    with pytest.raises(RuntimeError, match="multiple_of is false: element 0 "):
        copy[(1,)](x, out, 4, 13)


def test_an_assumption():
    @tilewright.jit
    def assume(out, n):
        tl.assume(tl.program_id(0) < n)
        tl.store(out + tl.program_id(0), 1)

    out = np.zeros(3, np.int32)
    assume[(3,)](out, 3)
    assert out.all()
    with pytest.raises(RuntimeError, match=r"(?s)test_hints.py:.*tl.assume is false.*program \(2, 0, 0\)"):
        assume[(3,)](out, 2)


def test_a_hint_that_is_not_reached_is_not_checked():
    @tilewright.jit
    def unreached(out, n, trips):
        for _ in range(trips):
            tl.store(out, tl.multiple_of(n * 3, 8))

    out = np.zeros(1, np.int32)
    kernel = unreached[(1,)](out, 5, 0)
    assert out[0] == 0
    assert "@tilewright.check" in kernel.asm["llir"]
    assert "check" not in instructions(kernel)
