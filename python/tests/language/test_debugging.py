"""Printing and assertions. A failed assertion ends a GPU's context, so failures run in the simulator."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tiles import read, write

import tilewright
import tilewright.language as tl


def test_device_print(run_python):
    printed = run_python(
        """
        import numpy as np, tilewright, tilewright.language as tl

        @tilewright.jit
        def show(X):
            x = tl.load(X + tl.arange(0, 3))
            tl.device_print('100% "%s" é')
            tl.device_print("x", x[:, None])
            tl.device_print("both: ", tl.sum(x).to(tl.uint8), 0.5)
            tl.device_print("bits", tl.min(x).to(tl.int16), hex=True)

        x = tilewright.to_device(np.array([7, -9, 1], np.int32))
        show[(1,)](x)
        x.numpy()
        """
    )
    assert sorted(printed.stdout.splitlines()) == [
        'pid (0, 0, 0) 100% "%s" é',
        "pid (0, 0, 0) idx () bits: 0xfff7",
        "pid (0, 0, 0) idx () both: (operand 0) 255",
        "pid (0, 0, 0) idx () both: (operand 1) 0.500000",
        "pid (0, 0, 0) idx (0, 0) x: 7",
        "pid (0, 0, 0) idx (1, 0) x: -9",
        "pid (0, 0, 0) idx (2, 0) x: 1",
    ]


@tilewright.jit
def checked(X, live):
    x = read(X, (37,))
    tl.device_assert(x > 0, 'not "positive"', mask=tl.arange(0, 37) < live)
    write(X, [x + tl.sum(x)])


@pytest.mark.parametrize("live, debug", [(36, True), (37, False)])
def test_an_assertion_that_is_masked_or_left_out(dev, live, debug):
    x = np.arange(36, -1, -1, dtype=np.int32)
    out = dev.put(x)
    checked[(1,)](out, live, debug=debug)
    assert_array_equal(dev.get(out), x + x.sum())


def test_a_failed_assertion(simulator):
    with pytest.raises(RuntimeError, match='not "positive"'):
        checked[(1,)](np.arange(36, -1, -1, dtype=np.int32), 37, debug=True)


@tilewright.jit
def operate(X, FUNCTION: tl.constexpr, SANITIZE: tl.constexpr):
    tl.store(X, FUNCTION(tl.load(X), tl.load(X + 1), sanitize_overflow=SANITIZE))


@pytest.mark.parametrize(
    "function, x, wrapped",
    [
        (tl.add, np.int32([2**31 - 1, 1]), -(2**31)),
        (tl.sub, np.uint8([0, 1]), 255),
        (tl.mul, np.uint32([2**32 - 1, 2**32 - 1]), 1),
        (tl.mul, np.int16([-256, 129]), 32512),
    ],
)
def test_overflow_is_caught_only_when_asked(simulator, function, x, wrapped):
    with pytest.raises(RuntimeError, match=f"{x.dtype} overflow"):
        operate[(1,)](x.copy(), function, True, debug=True)
    for sanitize, options in [
        (True, {}),
        (False, {"debug": True}),
        (True, {"debug": True, "sanitize_overflow": False}),
    ]:
        out = x.copy()
        operate[(1,)](out, function, sanitize, **options)
        assert out[0] == wrapped
