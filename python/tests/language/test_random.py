"""Random numbers, against published vectors and a model in Python's integers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tiles import read, write

import tilewright
import tilewright.language as tl


def philox4x32(seed, offset, rounds=10):
    word = 2**32
    a, b, c, d, low, high = offset % word, offset // word % word, 0, 0, seed % word, seed // word % word
    for _ in range(rounds):
        (p_high, p_low), (q_high, q_low) = divmod(0xD2511F53 * a, word), divmod(0xCD9E8D57 * c, word)
        a, b, c, d = q_high ^ b ^ low, q_low, p_high ^ d ^ high, p_low
        low, high = (low + 0x9E3779B9) % word, (high + 0xBB67AE85) % word
    return a, b, c, d


@tilewright.jit
def block(Counter, Out, seed):
    write(Out, tl.philox(seed, tl.load(Counter), tl.load(Counter + 1), tl.load(Counter + 2), tl.load(Counter + 3)))


@pytest.mark.parametrize(
    "seed, counter, want",
    [
        (0, [0] * 4, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        (-1, [0xFFFFFFFF] * 4, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            0x299F31D0A4093822,
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_the_vectors_of_the_authors(dev, seed, counter, want):
    out = dev.put(np.zeros(4, np.uint32))
    block[(1,)](dev.put(np.array(counter, np.uint32)), out, seed)
    assert dev.get(out).tolist() == want


def test_64_bit_words(dev):
    out = dev.put(np.zeros(4, np.uint64))
    block[(1,)](dev.put(np.array([6, 7, 8, 9], np.uint64)), out, 2**40 + 3)
    # NumPy counts up before it draws.
    assert_array_equal(dev.get(out), np.random.Philox(counter=[5, 7, 8, 9], key=[2**40 + 3, 0]).random_raw(4))


@tilewright.jit
def draw(Offsets, Words, Floats, seed, SHAPE: tl.constexpr, ROUNDS: tl.constexpr):
    at = read(Offsets, SHAPE)
    write(Words, (*tl.randint4x(seed, at, ROUNDS), tl.randint(seed, at, ROUNDS)))
    write(Floats, (*tl.rand4x(seed, at, ROUNDS), tl.rand(seed, at, ROUNDS)))
    write(Floats + 5 * at.numel, (*tl.randn4x(seed, at, ROUNDS), tl.randn(seed, at, ROUNDS)))


@pytest.mark.parametrize(
    "seed, dtype, shape, rounds, options",
    [
        (42, np.int32, (128,), 10, {}),
        (1, np.int64, (7, 13), 10, {"num_warps": 1}),
        (-5, np.uint32, (), 7, {}),
        (2**63 + 9, np.int32, (33,), 10, {"debug": True}),
    ],
)
def test_draws(dev, rng, seed, dtype, shape, rounds, options):
    offsets = rng.integers(-(2**40), 2**40, (*shape, 1)).astype(dtype).ravel()
    words, floats = dev.put(np.zeros((5, offsets.size), np.uint32)), dev.put(np.zeros((10, offsets.size), np.float32))
    draw[(1,)](dev.put(offsets), words, floats, seed, shape, rounds, **options)

    unsigned = offsets.view(f"u{offsets.itemsize}").tolist()
    want = np.array([philox4x32(seed, offset, rounds) for offset in unsigned], np.uint32).T
    signed = want.view(np.int32)
    uniform = np.where(signed < 0, ~signed, signed).astype(np.float32) * np.float32(4.6566127342e-10)
    radius, angle = np.sqrt(-2 * np.log(np.maximum(uniform[::2], 1e-7))), 2 * np.pi * uniform[1::2]
    normal = np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).reshape(4, -1)
    assert_array_equal(dev.get(words), [*want, want[0]])
    assert_array_equal(dev.get(floats)[:5], [*uniform, uniform[0]])
    assert_allclose(dev.get(floats)[5:], [*normal, normal[0]], atol=1e-5)


@tilewright.jit
def high_half(X, Y, Out):
    write(Out, [tl.umulhi(read(X, (50,)), read(Y, (50,)))])


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_umulhi(dev, rng, dtype):
    size = np.dtype(dtype).itemsize
    x, y = rng.integers(0, 256, (2, 50 * size), np.uint8).view(f"u{size}")
    out = dev.put(np.zeros(50, dtype))
    high_half[(1,)](dev.put(x.view(dtype)), dev.put(y.view(dtype)), out)
    assert dev.get(out).view(x.dtype).tolist() == [int(a) * int(b) >> 8 * size for a, b in zip(x, y, strict=True)]
