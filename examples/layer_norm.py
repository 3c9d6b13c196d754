"""Layer norm, forward and backward.

The gradients of the weight and the bias are sums down the columns. They are written as plain loops of `tl.sum`: the
compiler keeps partial sums in each thread and starts the loads early, so there are no locks and no second pass.
"""

import sys

import numpy as np
from harness import randn, report

import tilewright as tw
import tilewright.language as tl
from tilewright.runtime import driver

EPSILON = 1e-5


@tw.jit
def forward(x, weight, bias, out, means, scales, COLS: tl.constexpr):
    row, c = tl.program_id(0), tl.arange(0, COLS)
    v = tl.load(x + row * COLS + c).to(tl.float32)
    mean = tl.sum(v) / COLS
    scale = tl.rsqrt(tl.sum((v - mean) ** 2) / COLS + EPSILON)
    tl.store(out + row * COLS + c, (v - mean) * scale * tl.load(weight + c) + tl.load(bias + c))
    tl.store(means + row, mean)
    tl.store(scales + row, scale)


@tw.jit
def backward_input(x, weight, d_out, means, scales, d_x, COLS: tl.constexpr):
    row, c = tl.program_id(0), tl.arange(0, COLS)
    scale = tl.load(scales + row)
    normal = (tl.load(x + row * COLS + c) - tl.load(means + row)) * scale
    g = tl.load(d_out + row * COLS + c).to(tl.float32) * tl.load(weight + c)
    # The two sums do not depend on each other, so they share a barrier.
    tl.store(d_x + row * COLS + c, scale * (g - (tl.sum(g) + normal * tl.sum(g * normal)) / COLS))


@tw.jit
def backward_parameters(
    x, d_out, means, scales, sums, rows, COLS: tl.constexpr, ROWS: tl.constexpr, WIDTH: tl.constexpr
):
    """Adds the weight's gradient to `sums[0]`, and the bias's to `sums[1]`. Axis 1 of the grid shares out the rows."""
    c = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    d_weight, d_bias = tl.zeros([WIDTH], tl.float32), tl.zeros([WIDTH], tl.float32)
    for start in range(tl.program_id(1) * ROWS, rows, tl.num_programs(1) * ROWS):
        r = start + tl.arange(0, ROWS)[:, None]
        inside = (r < rows) & (c < COLS)
        g = tl.load(d_out + r * COLS + c, inside).to(tl.float32)
        normal = (tl.load(x + r * COLS + c, inside) - tl.load(means + r, r < rows)) * tl.load(scales + r, r < rows)
        d_weight += tl.sum(g * normal, 0)
        d_bias += tl.sum(g, 0)
    tl.atomic_add(sums + c, d_weight, c < COLS, sem="relaxed")
    tl.atomic_add(sums + COLS + c, d_bias, c < COLS, sem="relaxed")


def run(rows, cols):
    inputs = randn(rows, cols), randn(cols), randn(cols), randn(rows, cols)
    x, weight, bias, d_out = map(tw.to_device, inputs)
    out, d_x = (tw.to_device(np.zeros_like(inputs[0])) for _ in range(2))
    means, scales, sums = (tw.to_device(np.zeros(shape, np.float32)) for shape in (rows, rows, (2, cols)))

    v, w, b, dy = (array.astype(np.float32) for array in inputs)
    scale = 1 / np.sqrt(v.var(1, keepdims=True) + EPSILON)
    normal, g = (v - v.mean(1, keepdims=True)) * scale, dy * w
    d_v = scale * (g - g.mean(1, keepdims=True) - normal * (g * normal).mean(1, keepdims=True))

    def launch_forward():
        forward[(rows,)](x, weight, bias, out, means, scales, cols)

    def launch_input():
        backward_input[(rows,)](x, weight, d_out, means, scales, d_x, cols, num_warps=8)

    def launch_parameters():
        backward_parameters[tw.cdiv(cols, 128), 16](x, d_out, means, scales, sums, rows, cols, 32, 128)

    size, both = inputs[0].nbytes, np.stack([(dy * normal).sum(0), dy.sum(0)])
    return [
        report(f"layer norm {rows}x{cols}", launch_forward, out, normal * w + b, 2 * size, "TB/s"),
        report("  gradient of the input", launch_input, d_x, d_v, 3 * size, "TB/s"),
        report("  of the weight and bias", launch_parameters, sums, both, 2 * size, "TB/s"),
    ]


if __name__ == "__main__":
    sys.exit(not all(run(70, 768) if driver.active.is_simulated() else run(16384, 5120)))
