"""Convolution in 1, 2 or 3 dimensions, as a matmul whose left operand the copy engine gathers (im2col).

Arrays are channels-last. Only the loader differs from matmul.py: its rows are output pixels, and it steps through the
filter's taps as well as the channels.
"""

import itertools
import math
import sys

import numpy as np
from harness import multiprocessors, randn, report
from matmul import advance, corner, multiply_tiles, tile_count

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.runtime import driver
from tilewright.tools.tensor_descriptor import TensorDescriptor


@tw.jit
def digits(number, extents):
    """`number` in the mixed radix `extents`, after what is left over."""
    found = ()
    for axis in tl.static_range(len(extents) - 1, -1, -1):
        found = (number % extents[axis],) + found
        number //= extents[axis]
    return number, found


@tw.jit
def load_pixels(x, w, y, lhs, rhs, full, empty, extents, geometry: tl.constexpr):
    taps, padding, stride, dilation = geometry
    BM: tl.constexpr = lhs.shape[1]
    BK: tl.constexpr = lhs.shape[2]
    BN: tl.constexpr = rhs.shape[1]
    slot, phase = 0, 1
    for tile in range(tl.program_id(0), tile_count(y, BM, BN), tl.num_programs(0)):
        row, column = corner(tile, y, BM, BN)
        image, pixel = digits(row, extents)
        start = [at * stride - padding for at in pixel]
        for tap in range(w.shape[1]):
            offsets = [at * dilation for at in digits(tap, taps)[1]]
            for channel in range(0, w.shape[2], BK):
                gpu.wait(empty[slot], phase)
                gpu.expect(full[slot], lhs.nbytes + rhs.nbytes)
                gpu.tma_load(x, [image, *start, channel], full[slot], lhs[slot], offsets=offsets)
                gpu.tma_load(w, [column, tap, channel], full[slot], rhs[slot].reshape(BN, 1, BK))
                slot, phase = advance(slot, phase, full)


@tw.jit
def convolution(x, w, y, extents, geometry: tl.constexpr, STAGES: tl.constexpr):
    lhs = gpu.buffer(x.dtype, x.block_shape, slots=STAGES)
    rhs = gpu.buffer(w.dtype, [w.block_shape[0], w.block_shape[2]], slots=STAGES)
    out = gpu.buffer(y.dtype, y.block_shape)
    full, empty = gpu.mbarrier(1, STAGES), gpu.mbarrier(gpu.num_warps(), STAGES)
    steps = w.shape[1] * tl.cdiv(w.shape[2], w.block_shape[2])
    gpu.roles(
        [
            (multiply_tiles, (y, steps, lhs, rhs, out, full, empty, True)),
            (load_pixels, (x, w, y, lhs, rhs, full, empty, extents, geometry)),
        ],
        warps=[1],
        registers=[40],
    )


def output_extents(x, w, padding, stride, dilation):
    axes = zip(x.shape[1:-1], w.shape[1:-1], strict=True)
    return tuple((extent + 2 * padding - dilation * (taps - 1) - 1) // stride + 1 for extent, taps in axes)


def launcher(x, w, y, padding=0, stride=1, dilation=1):
    """A function that computes y [N, ..., K] from x [N, ..., C] and w [K, ..., C]."""
    filters, *taps, channels = w.shape
    extents = output_extents(x, w, padding, stride, dilation)
    pixels, count = x.shape[0] * math.prod(extents), math.prod(taps)
    rows, columns, depth = 128, min(max(tw.next_power_of_2(filters), 64), 256), 64
    descriptors = (
        gpu.Im2colDescriptor.for_convolution(x, [rows, depth], taps, padding, stride, dilation),
        TensorDescriptor(w, [filters, count, channels], [count * channels, channels, 1], [columns, 1, depth]),
        TensorDescriptor(y, [pixels, filters], [filters, 1], [rows, columns // 2]),
    )
    programs = min(tw.cdiv(pixels, rows) * tw.cdiv(filters, columns), multiprocessors())
    geometry = tuple(taps), padding, stride, dilation
    return lambda: convolution[(programs,)](*descriptors, extents, geometry, 4 if columns == 256 else 6, num_warps=8)


def numpy_convolution(x, w, padding, stride, dilation):
    extents = output_extents(x, w, padding, stride, dilation)
    padded = np.pad(x.astype(np.float32), [(0, 0), *[(padding, padding)] * len(extents), (0, 0)])
    y = 0
    for tap in itertools.product(*map(range, w.shape[1:-1])):
        window = [
            slice(at * dilation, at * dilation + (n - 1) * stride + 1, stride)
            for at, n in zip(tap, extents, strict=True)
        ]
        y += np.tensordot(padded[(slice(None), *window)], w[(slice(None), *tap)].astype(np.float32), (-1, -1))
    return y


def run(image, filters, taps, padding=0, stride=1, dilation=1):
    x, w = randn(*image), randn(filters, *[taps] * (len(image) - 2), image[-1])
    expected = numpy_convolution(x, w, padding, stride, dilation)
    y = tw.to_device(np.zeros(expected.shape, x.dtype))
    launch = launcher(tw.to_device(x), tw.to_device(w), y, padding, stride, dilation)
    name = f"conv {'x'.join(map(str, image))} {filters}x{taps}/{stride}"
    return report(name, launch, y, expected, 2 * expected.size * w[0].size, "TFLOP/s")


if __name__ == "__main__":
    cases = [((2, 150, 72), 40, 5, 3, 2, 2), ((2, 13, 11, 64), 136, 3, 1), ((2, 7, 9, 8, 32), 64, 3, 1, 2)]
    if not driver.active.is_simulated():
        cases.append(((64, 56, 56, 256), 256, 3, 1))
    sys.exit(not all([run(*case) for case in cases]))
