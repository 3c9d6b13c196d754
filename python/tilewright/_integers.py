"""Integer arithmetic for choosing grids and tiles. In a kernel, these take and give compile-time values."""

from __future__ import annotations


def cdiv(x: int, y: int) -> int:
    """`x / y`, rounded up."""
    return (x + y - 1) // y


def next_power_of_2(n: int) -> int:
    """The least power of two that is `n` or more, or 0 if `n` is not positive."""
    return 1 << (int(n) - 1).bit_length() if n > 0 else 0
