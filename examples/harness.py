"""What the examples share: inputs, and a line for each result with its error and, on a GPU, its speed."""

import statistics

import numpy as np
from ml_dtypes import bfloat16

from tilewright.runtime import driver

#: Rounding the result to bfloat16 alone gives about 0.002.
TOLERANCE = 0.01
rng = np.random.default_rng(0)


def randn(*shape):
    return rng.standard_normal(shape, np.float32).astype(bfloat16)


def numpy_softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def report(name, launch, out, expected, work, unit):
    """Prints the error of the worst row, as a share of its norm, and returns whether that is small."""
    launch()
    error = (
        np.linalg.norm(out.numpy().astype(np.float32) - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    ).max()
    line = f"{name:28} error {error:.1e}  {'ok' if error <= TOLERANCE else 'WRONG'}"
    if not driver.active.is_simulated():
        ms = statistics.median(driver.active.elapsed_ms(lambda: [launch() for _ in range(10)]) / 10 for _ in range(5))
        line += f"  {ms:7.3f} ms  {work / ms / 1e9:7.2f} {unit}"
    print(line, flush=True)
    return error <= TOLERANCE
