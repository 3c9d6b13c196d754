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


def numpy_attention(q, k, v, causal):
    """The result, and the weights."""
    q, k, v = (x.astype(np.float32) for x in (q, k, v))
    scores = q @ k.mT / np.float32(q.shape[-1] ** 0.5)
    weights = numpy_softmax(np.where(np.tri(q.shape[-2], dtype=bool), scores, -np.inf) if causal else scores)
    return weights @ v, weights


def report(name, launch, out, expected, work, unit, floor=0):
    """Prints the error of the worst row, as a share of its norm or of `floor`, and returns whether that is small."""
    launch()
    norms = np.maximum(np.linalg.norm(expected, axis=-1), floor)
    error = (np.linalg.norm(out.numpy().astype(np.float32) - expected, axis=-1) / norms).max()
    line = f"{name:28} error {error:.1e}  {'ok' if error <= TOLERANCE else 'WRONG'}"
    if not driver.active.is_simulated():
        ms = statistics.median(driver.active.elapsed_ms(lambda: [launch() for _ in range(10)]) / 10 for _ in range(5))
        line += f"  {ms:7.3f} ms  {work / ms / 1e9:7.2f} {unit}"
    print(line, flush=True)
    return error <= TOLERANCE


def multiprocessors():
    """In the simulator there are few, so that a persistent program gets several tiles."""
    if driver.active.is_simulated():
        return 4
    return driver.active.utils.get_device_properties(driver.active.get_current_device())["multiprocessor_count"]
