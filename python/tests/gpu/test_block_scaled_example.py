"""examples/block_scaled_matmul.py, in the simulator."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_tensor_products import blackwell, quantized, zeros  # noqa: F401

import tilewright as tw
import tilewright.language as tl
from tilewright import simulator
from tilewright.tools import mxfp


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "examples")
    return importlib.import_module("block_scaled_matmul")


def run(example, rng, kind, M, N, K, chosen):
    formats = example.KINDS[kind]
    (a, a_scales, left), (b, b_scales, right) = (quantized(rng, n, K, x) for n, x in zip((M, N), formats, strict=True))
    arrays, c = map(tw.to_device, (a, b, mxfp.swizzle_scales(a_scales), mxfp.swizzle_scales(b_scales))), zeros(M, N)
    compiled = example.launcher(*arrays, c, K, chosen)()
    assert_array_equal(c.numpy(), left @ right.T)
    return compiled


@pytest.mark.parametrize("ctas", [1, 2])
@pytest.mark.parametrize("kind", ["mxfp8", "mxfp4", "nvfp4", "mixed"])
def test_every_format_on_ragged_sizes(example, rng, kind, ctas):
    wide = example.config(ctas, STAGES=3, EPILOGUE=32, BAND=2)
    deep = example.config(ctas, BN=128, BK=256, STAGES=2, BAND_AXIS=1, BAND=2)
    for chosen in (wide, deep):
        compiled = run(example, rng, kind, 650, 300, 640 if kind == "mixed" else 544, chosen)
        assert compiled.n_spills == 0


def test_the_tuner_finds_one_that_fits(example, rng):
    run(example, rng, "mxfp8", 100, 8, 32, None)


def test_a_pair_loads_b_once(example, rng):
    def loaded(ctas):
        with simulator.count() as counts:
            run(example, rng, "mxfp8", 256, 256, 512, example.config(ctas, STAGES=3))
        return sum(line.tma_bytes_loaded for line in counts.values())

    operand = 256 * (512 + 512 // 32)
    assert (loaded(1), loaded(2)) == (operand + 2 * operand, operand + operand)


@tw.jit
def order(out, down, across, snake: tl.constexpr, AXIS: tl.constexpr):
    row, column = snake(tl.program_id(0), down, across, AXIS, 2)
    tl.store(out + row * across + column, tl.program_id(0))


def test_the_snake(example):
    expected = np.array([[0, 2, 4], [1, 3, 5], [10, 8, 6], [11, 9, 7], [12, 13, 14]], np.int32)
    for axis, wanted in enumerate((expected, expected.T)):
        out = np.zeros(wanted.shape, np.int32)
        order[(15,)](out, *wanted.shape, example.snake, axis)
        assert_array_equal(out, wanted)
