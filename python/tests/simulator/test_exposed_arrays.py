"""Pointers that a kernel loads from a table reach arrays that are not its arguments."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw
import tilewright.language as tl
from tilewright.simulator import expose

pytestmark = [pytest.mark.usefixtures("simulator"), pytest.mark.filterwarnings("error")]

HELP = r"\nhelp: .*tilewright\.simulator\.expose\(array\)"


@tw.jit
def double_each(table, N: tl.constexpr):
    places = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32)) + tl.arange(0, N)
    tl.store(places, 2 * tl.load(places))


@tw.jit
def clear(x, offset):
    tl.store(x + offset, 0.0)


def table_of(*arrays):
    return np.array([it.ctypes.data if isinstance(it, np.ndarray) else it.data_ptr() for it in arrays], np.int64)


def test_device_arrays_are_reachable_while_they_live():
    arrays = [tw.to_device(np.full(8, value, np.float32)) for value in (1, 2)]
    table = table_of(*arrays)
    double_each[(2,)](table, 8)
    assert_array_equal([it.numpy() for it in arrays], [[2] * 8, [4] * 8])
    arrays.pop()
    with pytest.raises(RuntimeError, match=f"(?s)out of bounds.*{HELP}"):
        double_each[(2,)](table, 8)


def test_other_arrays_are_reachable_while_exposed():
    a, b = np.ones(8, np.float32), np.ones(8, np.float32)
    with expose(a), expose(b):
        double_each[(2,)](table_of(a, b), 8)
    with pytest.raises(RuntimeError, match=f"(?s)out of bounds.*{HELP}"):
        double_each[(2,)](table_of(a, b), 8)
    assert_array_equal([a, b], np.full((2, 8), 2))


def test_an_exposed_array_keeps_its_bounds_and_its_protection():
    memory = np.ones(16, np.float32)
    with expose(memory[:7]), pytest.raises(RuntimeError, match="element 7 of '<an exposed array>', which has .* to 6"):
        double_each[(1,)](table_of(memory), 8)
    memory.flags.writeable = False
    with expose(memory), pytest.raises(RuntimeError, match="read-only"):
        double_each[(1,)](table_of(memory), 8)


def test_an_arguments_pointer_still_reaches_that_argument_alone():
    memory = np.ones(16, np.float32)
    with expose(memory), pytest.raises(RuntimeError, match="element 8 of 'x'") as raised:
        clear[(1,)](memory[:8], 8)
    assert "help:" not in str(raised.value) and memory.all()


@pytest.mark.parametrize("value", [None, 7, np.float32(1), [1.0]])
def test_only_arrays_can_be_exposed(value):
    with pytest.raises(TypeError, match="expose takes arrays"), expose(value):
        pass
