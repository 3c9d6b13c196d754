"""Counter-based random numbers: Philox, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3"."""

from __future__ import annotations

import math
from typing import Any

from ..errors import CompilationError
from ._arithmetic import apply, maximum, mul
from ._casts import convert
from ._functions import cos, log, sin, sqrt, umulhi
from ._literals import literal, to_tensor
from ._shapes import broadcast_all
from ._tensor import constant_int, describe, tensor
from ._types import float32, get_int_dtype, uint32, uint64

__all__ = [
    "pair_uniform_to_normal",
    "philox",
    "philox_impl",
    "rand",
    "rand4x",
    "randint",
    "randint4x",
    "randn",
    "randn4x",
    "uint_to_uniform_float",
]

N_ROUNDS_DEFAULT = 10

# By the width of a word: the two multipliers, and what each round adds to the two words of the key.
_MULTIPLIERS = {32: (0xD2511F53, 0xCD9E8D57), 64: (0xD2E7470EE14C6C93, 0xCA5A826395121157)}
_KEY_STEPS = {32: (0x9E3779B9, 0xBB67AE85), 64: (0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B)}
# The greatest float32 that keeps the greatest signed word below 1.
_UNIT = {32: 4.6566127342e-10, 64: 1.0842020432385337e-19}


def _integers(value: Any, what: str) -> tensor:
    x = to_tensor(value)
    if not x.dtype.is_int():
        raise CompilationError(f"{what} must be an integer, not {describe(x)}")
    return x


def _word_width(value: Any, what: str) -> int:
    x = _integers(value, what)
    if x.dtype.int_bitwidth not in _MULTIPLIERS:
        raise CompilationError(f"{what} must have 32 or 64 bits, but it is {describe(x)}")
    return x.dtype.int_bitwidth


def _halves(x: tensor) -> tuple[tensor, tensor]:
    """The low and high words of a uint64."""
    return convert(x, uint32), convert(apply("logical >>", x, literal(32, uint64, x.shape)), uint32)


def philox_impl(
    c0: Any, c1: Any, c2: Any, c3: Any, k0: Any, k1: Any, n_rounds: int = N_ROUNDS_DEFAULT
) -> tuple[tensor, ...]:
    """Philox on a counter of four words and a key of two. The words have the width of `c0`."""
    width = _word_width(c0, "the counter")
    word = get_int_dtype(width, signed=False)
    words = broadcast_all(*(convert(_integers(x, "a word of Philox"), word) for x in (c0, c1, c2, c3, k0, k1)))
    counter, key, shape = words[:4], words[4:], words[0].shape
    multipliers = [literal(multiplier, word, shape) for multiplier in _MULTIPLIERS[width]]
    steps = [literal(step, word, shape) for step in _KEY_STEPS[width]]

    def half_round(half: int) -> list[tensor]:
        factors = counter[2 - 2 * half], multipliers[1 - half]
        return [apply("^", apply("^", umulhi(*factors), counter[2 * half + 1]), key[half]), apply("*", *factors)]

    for _ in range(constant_int(n_rounds, "n_rounds")):
        counter = half_round(0) + half_round(1)
        key = [apply("+", part, step) for part, step in zip(key, steps, strict=True)]
    return tuple(counter)


def philox(seed: Any, c0: Any, c1: Any, c2: Any, c3: Any, n_rounds: int = N_ROUNDS_DEFAULT) -> tuple[tensor, ...]:
    """Four random words for a counter of four words. The key is `seed` as a uint64."""
    whole = convert(_integers(seed, "the seed"), uint64)
    k0, k1 = _halves(whole) if _word_width(c0, "the counter") == 32 else (whole, 0)
    return philox_impl(c0, c1, c2, c3, k0, k1, n_rounds)


def randint4x(seed: Any, offset: Any, n_rounds: int = N_ROUNDS_DEFAULT) -> tuple[tensor, ...]:
    """Four random uint32 for each offset."""
    at = to_tensor(offset)
    low, high = _halves(convert(at, uint64)) if at.dtype.primitive_bitwidth > 32 else (convert(at, uint32), 0)
    return philox(seed, low, high, 0, 0, n_rounds)


def randint(seed: Any, offset: Any, n_rounds: int = N_ROUNDS_DEFAULT) -> tensor:
    """The first result of `randint4x`."""
    return randint4x(seed, offset, n_rounds)[0]


def uint_to_uniform_float(x: Any) -> tensor:
    """A float32 that is at least 0 and less than 1, from a random word."""
    width = _word_width(x, "a random word")
    signed = convert(to_tensor(x), get_int_dtype(width, signed=True))
    sign = apply("arithmetic >>", signed, literal(width - 1, signed.dtype, signed.shape))
    return mul(convert(apply("^", signed, sign), float32), _UNIT[width])


def rand4x(seed: Any, offsets: Any, n_rounds: int = N_ROUNDS_DEFAULT) -> tuple[tensor, ...]:
    """Four uniform float32 for each offset, at least 0 and less than 1."""
    return tuple(map(uint_to_uniform_float, randint4x(seed, offsets, n_rounds)))


def rand(seed: Any, offset: Any, n_rounds: int = N_ROUNDS_DEFAULT) -> tensor:
    """The first result of `rand4x`."""
    return uint_to_uniform_float(randint(seed, offset, n_rounds))


def pair_uniform_to_normal(u1: Any, u2: Any) -> tuple[tensor, tensor]:
    """Two standard normal values from two uniform ones, by the Box-Muller transform."""
    radius, angle = sqrt(mul(log(maximum(u1, 1e-7)), -2.0)), mul(u2, math.tau)
    return mul(radius, cos(angle)), mul(radius, sin(angle))


def randn4x(seed: Any, offset: Any, n_rounds: int = N_ROUNDS_DEFAULT) -> tuple[tensor, ...]:
    """Four standard normal float32 for each offset."""
    uniform = rand4x(seed, offset, n_rounds)
    return pair_uniform_to_normal(*uniform[:2]) + pair_uniform_to_normal(*uniform[2:])


def randn(seed: Any, offset: Any, n_rounds: int = N_ROUNDS_DEFAULT) -> tensor:
    """The first result of `randn4x`."""
    return pair_uniform_to_normal(*rand4x(seed, offset, n_rounds)[:2])[0]
