"""Cross-entropy over a large vocabulary, and its gradient.

The forward loop is the usual online softmax. The compiler gives each thread its own maximum and sum, and merges them
once after the loop.
"""

import sys

import numpy as np
from harness import numpy_softmax, randn, report, rng

import tilewright as tw
import tilewright.language as tl
from tilewright.runtime import driver


@tw.jit
def forward(logits, labels, losses, normalisers, words, BLOCK: tl.constexpr):
    token = tl.program_id(0)
    row = logits + token * words
    peak, total = float("-inf"), 0.0
    for start in range(0, words, BLOCK):
        c = start + tl.arange(0, BLOCK)
        x = tl.load(row + c, c < words, other=float("-inf")).to(tl.float32)
        higher = tl.maximum(peak, tl.max(x))
        total = total * tl.exp(peak - higher) + tl.sum(tl.exp(x - higher))
        peak = higher
    normaliser = peak + tl.log(total)
    tl.store(normalisers + token, normaliser)
    tl.store(losses + token, normaliser - tl.load(row + tl.load(labels + token)))


@tw.jit
def backward(logits, labels, normalisers, d_logits, words, BLOCK: tl.constexpr):
    token, c = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(logits + token * words + c, c < words).to(tl.float32)
    chance = tl.exp(x - tl.load(normalisers + token))
    tl.store(d_logits + token * words + c, chance - (c == tl.load(labels + token)), c < words)


def run(tokens, words):
    x, answers = randn(tokens, words), rng.integers(0, words, tokens, np.int32)
    logits, labels, d_logits = map(tw.to_device, (x, answers, np.zeros_like(x)))
    losses, normalisers = (tw.to_device(np.zeros(tokens, np.float32)) for _ in range(2))
    gradient = numpy_softmax(x.astype(np.float32))
    expected = -np.log(gradient[np.arange(tokens), answers])
    gradient[np.arange(tokens), answers] -= 1

    def launch_forward():
        forward[(tokens,)](logits, labels, losses, normalisers, words, 4096)

    def launch_backward():
        backward[tw.cdiv(words, 4096), tokens](logits, labels, normalisers, d_logits, words, 4096)

    return [
        report(f"cross-entropy {tokens}x{words}", launch_forward, losses, expected, x.nbytes, "TB/s"),
        report("  gradient", launch_backward, d_logits, gradient, 2 * x.nbytes, "TB/s"),
    ]


if __name__ == "__main__":
    tokens = 3 if driver.active.is_simulated() else 2048
    sys.exit(not all(run(tokens, 50257) + run(tokens, 128256)))
