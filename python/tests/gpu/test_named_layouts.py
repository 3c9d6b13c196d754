"""The layouts that a tile can name. The steps of the matrix layouts are those of the PTX manual's fragments."""

import numpy as np
import pytest

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.compiler.options import Options
from tilewright.frontend import generate

BLOCKED = gpu.BlockedLayout([2, 4], [8, 4], [2, 2], [1, 0])
WGMMA = gpu.NVMMADistributedLayout([3, 0], [4, 1], [16, 32, 16])
MMA = gpu.NVMMADistributedLayout([2, 0], [2, 2], [16, 8])
FRAGMENT = "[[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]]"
LINEAR = [[1, 0], [0, 0], [0, 8], [4, 0], [0, 1]]

CASES = [
    (BLOCKED, (64, 32), "[[0, 4], [0, 8], [2, 0], [4, 0], [8, 0]]", "[[0, 16], [16, 0]]"),
    (BLOCKED, (8, 16), "[[0, 4], [0, 8], [2, 0], [4, 0], [0, 0]]", "[[0, 0], [0, 0]]"),
    (gpu.SliceLayout(0, BLOCKED), (32,), "[[4], [8], [0], [0], [0]]", "[[16], [0]]"),
    (WGMMA, (64, 32), FRAGMENT, "[[16, 0], [32, 0]]"),
    (MMA, (64, 32), FRAGMENT, "[[0, 8], [16, 0]]"),
    (gpu.DotOperandLayout(0, MMA, 2), (64, 32), FRAGMENT, "[[0, 0], [16, 0]]"),
    (gpu.DotOperandLayout(1, MMA, 4), (64, 32), "[[4, 0], [8, 0], [0, 1], [0, 2], [0, 4]]", "[[0, 8], [0, 0]]"),
    (
        gpu.DistributedLinearLayout([[0, 2], [0, 4]], LINEAR, [[2, 0], [0, 0]], [], [8, 16]),
        (8, 16),
        LINEAR,
        "[[2, 0], [0, 0]]",
    ),
]


@tw.jit
def relaid(x, SHAPE: tl.constexpr, LAYOUT: tl.constexpr):
    at = x + tl.arange(0, SHAPE[0] * (SHAPE[1] if len(SHAPE) > 1 else 1)).reshape(SHAPE)
    tl.store(at, tl.cumsum(gpu.with_layout(tl.load(at), LAYOUT), 0))


def text_of(layout, shape, **options):
    return generate(relaid, {"x": "*i32"}, {(1,): shape, (2,): layout}, {}, Options(**options))


@pytest.mark.parametrize("layout, shape, lanes, warps", CASES)
def test_steps(layout, shape, lanes, warps):
    assert f"<{'x'.join(map(str, shape))}, lanes = {lanes}, warps = {warps}>" in text_of(layout, shape)


def test_ctas_step_by_whole_shares():
    layout = gpu.BlockedLayout([1], [32], [4], [0], [[1], [0]])
    assert "warps = [[32], [0]], ctas = [[64], [0]]>" in text_of(layout, (128,), num_ctas=4)


@pytest.mark.parametrize("layout", [gpu.AutoLayout(), gpu.CoalescedLayout(), gpu.SliceLayout(0, gpu.AutoLayout())])
def test_open_layouts_emit_nothing(layout):
    assert "tile_gpu" not in text_of(layout, (32,))


@pytest.mark.parametrize("layout, shape", [case[:2] for case in CASES] + [(BLOCKED, (20, 24))])
def test_values_stay(dev, rng, layout, shape):
    x = rng.integers(0, 99, shape, np.int32)
    y = dev.put(x)
    relaid[(1,)](y, shape, layout)
    np.testing.assert_array_equal(dev.get(y), x.cumsum(0))


@pytest.mark.parametrize(
    "kind, fields, message",
    [
        (gpu.BlockedLayout, ([3], [32], [4], [0]), "size_per_thread takes only powers of two"),
        (gpu.BlockedLayout, ([1, 1], [32], [4], [0]), "one entry for each axis"),
        (gpu.BlockedLayout, ([1], [32], [4], [1]), "must name each axis once"),
        (gpu.BlockedLayout, ([1], [32], [4], [0], [[1], [1]]), "no other step takes"),
        (gpu.BlockedLayout, ([1], [32], [4], [0], [[2]]), "must be 1, 2, 4"),
        (gpu.SliceLayout, (2, BLOCKED), "has no axis 2"),
        (gpu.NVMMADistributedLayout, ([3, 0], [2, 2], [16, 32, 16]), "4 or more"),
        (gpu.NVMMADistributedLayout, ([3, 0], [4, 1], [16, 12, 16]), "a multiple of 8"),
        (gpu.DotOperandLayout, (2, MMA, 2), "must be 0 or 1"),
        (gpu.DistributedLinearLayout, ([], [[1, 1]], [], [], [2, 2]), "along one axis"),
        (gpu.NVMMASharedLayout, (48, 16), "0, 32, 64 or 128"),
        (gpu.SwizzledSharedLayout, (1, 3, 1, [0]), "per_phase takes only powers of two"),
    ],
)
def test_bad_layouts(kind, fields, message):
    with pytest.raises(ValueError, match=message):
        kind(*fields)
