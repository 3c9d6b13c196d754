"""Arrays of 2**31 elements or more. In the simulator only the pages that a test touches take memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl

EDGE = 2**31
BLOCK = 1024
#: The first block of the last two, which lie on either side of 2**31 + BLOCK.
FIRST = EDGE // BLOCK
SIZE = EDGE + 2 * BLOCK - 16


class Large:
    """SIZE bytes that are zero but for the last `2 * BLOCK - 16`."""

    def __init__(self, dev, tail):
        if dev.is_simulated:
            self.array = np.zeros(SIZE, np.int8)
            self.array[EDGE:] = tail
        else:
            torch = pytest.importorskip("torch")
            self.array = torch.zeros(SIZE, dtype=torch.int8, device="cuda")
            self.array[EDGE:] = torch.from_numpy(tail)

    def tail(self):
        return np.array(self.array[EDGE:].tolist(), np.int8)


@pytest.fixture
def tail(rng):
    return rng.integers(-50, 50, SIZE - EDGE).astype(np.int8)


@tilewright.jit
def double(x, first, n, FORM: tl.constexpr, BLOCK: tl.constexpr):
    block = first + tl.program_id(0)
    i = block * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    if FORM == "split":
        at = i // 48 * 48 + i % 48
    elif FORM == "cast late":
        at = i.to(tl.int64)
    elif FORM == "hinted":
        at = tl.max_contiguous(tl.multiple_of(i, BLOCK), BLOCK)
    elif FORM == "two axes":
        at = tl.reshape((block * 32 + tl.arange(0, 32))[:, None] * 32 + tl.arange(0, 32)[None, :], [BLOCK])
    elif FORM == "carried":
        at = tl.arange(0, BLOCK)
        for _ in range(4):
            at += block * (BLOCK // 4)
    elif FORM == "while":
        at, left = tl.arange(0, BLOCK), block
        while left > 0:
            at += tl.minimum(left, 1 << 20) * BLOCK
            left -= 1 << 20
    elif FORM == "branch":
        if block % 2 == 0:
            at = tl.where(inside, i, 0)
        else:
            at = i + 7 - 7
    else:
        at = i
    tl.store(x + at, tl.load(x + at, inside) * 2, inside)


@pytest.mark.parametrize("form", ["plain", "split", "cast late", "hinted", "two axes", "carried", "while", "branch"])
def test_offsets_do_not_wrap(dev, tail, form):
    x = Large(dev, tail)
    double[(2,)](x.array, FIRST, SIZE, form, BLOCK)
    assert_array_equal(x.tail(), 2 * tail)


def test_a_loop_over_offsets(dev, tail):
    @tilewright.jit
    def total(x, out, first, BLOCK: tl.constexpr):
        acc = 0
        for start in range(first * BLOCK - BLOCK, first * BLOCK + BLOCK, 256):
            acc += tl.sum(tl.load(x + start + tl.arange(0, 256)).to(tl.int32))
        tl.store(out, acc)

    out = dev.put(np.zeros(1, np.int32))
    total[(1,)](Large(dev, tail).array, out, FIRST, BLOCK)
    assert dev.get(out)[0] == tail[:BLOCK].sum(dtype=np.int32)


def test_other_uses_keep_their_32_bits(dev, tail):
    @tilewright.jit
    def uses(x, table, out, first, BLOCK: tl.constexpr):
        j = tl.arange(0, BLOCK)
        i = first * BLOCK + j
        hashed = i * 1000003 + 11
        tl.store(out + j, tl.load(x + i))
        tl.store(out + BLOCK + j, i)
        tl.store(out + 2 * BLOCK + j, i >> 28)
        tl.store(out + 3 * BLOCK + j, tl.load(table + (hashed % 61 + 61)))
        tl.store(out + 4 * BLOCK + j, tl.load(table + ((hashed >> 27) + 16)))

    out = dev.put(np.zeros((5, BLOCK), np.int64))
    uses[(1,)](Large(dev, tail).array, dev.put(np.arange(128)), out, FIRST, BLOCK)
    i = (EDGE + np.arange(BLOCK)).astype(np.int32)
    hashed = i * np.int32(1000003) + np.int32(11)
    assert_array_equal(dev.get(out), [tail[:BLOCK], i, i >> 28, np.fmod(hashed, 61) + 61, (hashed >> 27) + 16])


def test_the_span_of_a_view_decides(dev, tail):
    @tilewright.jit
    def last_row(x, out, rows, pitch):
        tl.store(out + tl.arange(0, 16), tl.load(x + (rows - 1) * pitch + tl.arange(0, 16)))

    x, out = Large(dev, tail).array, dev.put(np.zeros(16, np.int8))
    shape, strides = (3, 16), (EDGE // 2, 1)
    view = np.lib.stride_tricks.as_strided(x, shape, strides) if dev.is_simulated else x.as_strided(shape, strides)
    wide = last_row[(1,)](view, out, 3, EDGE // 2)
    assert_array_equal(dev.get(out), tail[:16])
    narrow = last_row[(1,)](x[: EDGE - 1], out, 2, EDGE // 2)
    assert "i64" in wide.asm["tile"].partition("{\n")[2].partition("{\n")[2]
    assert "i64" not in narrow.asm["tile"].partition("{\n")[2].partition("{\n")[2]


def test_every_block_on_a_gpu(dev):
    torch = pytest.importorskip("torch")
    if dev.is_simulated:
        pytest.skip("takes too long in the simulator")
    x = torch.randint(-50, 50, (SIZE,), dtype=torch.int8, device="cuda")
    expected = x * 2
    kernel = double[(tilewright.cdiv(SIZE, BLOCK),)](x, 0, SIZE, "plain", BLOCK)
    assert torch.equal(x, expected) and "ld.global.v2.b32" in kernel.asm["ptx"]
