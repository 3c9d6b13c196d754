"""The layouts that a tile can name. The steps of the matrix layouts are those of the vendors' fragments."""

import numpy as np
import pytest
from features import warp_size

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.backends.compiler import target_named
from tilewright.compiler.options import Options
from tilewright.frontend import generate

BLOCKED = gpu.BlockedLayout([2, 4], [8, 4], [2, 2], [1, 0])
WGMMA = gpu.NVMMADistributedLayout([3, 0], [4, 1], [16, 32, 16])
MMA = gpu.NVMMADistributedLayout([2, 0], [2, 2], [16, 8])
FRAGMENT = "[[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]]"
LINEAR = [[1, 0], [0, 0], [0, 8], [4, 0], [0, 1]]
MFMA = gpu.AMDMFMALayout(3, [32, 32, 8], True, [2, 2])
SMALL_MFMA = gpu.AMDMFMALayout(4, [16, 16, 32], False, [2, 2], tiles_per_warp=[2, 1])
WMMA = gpu.AMDWMMALayout(3, True, [[2, 0], [0, 1]], [[1, 0]], [16, 16, 32])
DOWN, ACROSS = [[1, 0], [2, 0], [4, 0], [8, 0]], [[0, 1], [0, 2], [0, 4], [0, 8]]

CASES = [
    (MFMA, (64, 64), [*DOWN, [16, 0], [0, 4]], "[[0, 32], [32, 0]]"),
    (SMALL_MFMA, (64, 32), [*ACROSS, [4, 0], [8, 0]], "[[0, 16], [32, 0]]"),
    (gpu.AMDMFMALayout(3, [16, 16, 4], False, [4, 1], 64), (32, 16), [*ACROSS, [1, 0], [2, 0]], "[[16, 0], [0, 0]]"),
    (gpu.DotOperandLayout(0, MFMA, 8), (64, 32), [*DOWN, [16, 0], [0, 8]], "[[0, 0], [32, 0]]"),
    (gpu.DotOperandLayout(1, SMALL_MFMA, 8), (32, 32), [*ACROSS, [8, 0], [16, 0]], "[[0, 16], [0, 0]]"),
    (WMMA, (64, 32), [*DOWN, [0, 8]], "[[32, 0], [0, 16]]"),
    (gpu.AMDWMMALayout(3, False, [[0, 1], [1, 0]]), (32, 32), [*ACROSS, [8, 0]], "[[0, 16], [16, 0]]"),
    (gpu.DotOperandLayout(1, WMMA, 16), (64, 32), [*ACROSS, [16, 0]], "[[0, 0], [0, 16]]"),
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


def width(lanes):
    return 1 << str(lanes).count("[") - 1


def text_of(layout, shape, target=None, **options):
    return generate(relaid, {"x": "*i32"}, {(1,): shape, (2,): layout}, {}, Options(**options), target=target)


@pytest.mark.parametrize("layout, shape, lanes, warps", CASES)
def test_steps(layout, shape, lanes, warps):
    text = text_of(layout, shape, target_named("gfx942" if width(lanes) == 64 else "sm_90a"))
    assert f"<{'x'.join(map(str, shape))}, lanes = {lanes}, warps = {warps}>" in text


def test_ctas_step_by_whole_shares():
    layout = gpu.BlockedLayout([1], [32], [4], [0], [[1], [0]])
    assert "warps = [[32], [0]], ctas = [[64], [0]]>" in text_of(layout, (128,), num_ctas=4)


@pytest.mark.parametrize("layout", [gpu.AutoLayout(), gpu.CoalescedLayout(), gpu.SliceLayout(0, gpu.AutoLayout())])
def test_open_layouts_emit_nothing(layout):
    assert "tile_gpu" not in text_of(layout, (32,))


@pytest.mark.parametrize(
    "layout, shape, threads",
    [(layout, shape, width(lanes)) for layout, shape, lanes, _ in CASES]
    + [(BLOCKED, (20, 24), 32), (MFMA, (40, 24), 64)],
)
def test_values_stay(dev, rng, monkeypatch, layout, shape, threads):
    if threads != warp_size():
        monkeypatch.setenv("TILEWRIGHT_SIMULATE", "gfx950" if threads == 64 else "gfx1250")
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
        (gpu.AMDMFMALayout, (3, [4, 64, 16], True, [2, 2]), "instr_shape must be"),
        (gpu.AMDMFMALayout, (3, [32, 32, 8], True, [2, 2], 64), "or 64 for 16 rows"),
        (gpu.AMDMFMALayout, (3, [32, 32, 8], True, [4]), "need 2 entries each"),
        (gpu.AMDWMMALayout, (1, True, [[0, 1]]), "the version must be 3"),
        (gpu.AMDWMMALayout, (3, True, [[2, 1], [1, 0]]), "along one axis"),
        (gpu.PaddedSharedLayout.with_identity_for, ([[8, 1], [64, 2]], [8, 8], [1, 0]), "takes one pair"),
        (gpu.PaddedSharedLayout.with_identity_for, ([[24, 8]], [8, 24], [1, 0]), "24 is no power of two"),
        (gpu.PaddedSharedLayout.with_identity_for, ([[8, 0]], [8, 8], [1, 0]), "the amount must be 1 to"),
        (gpu.PaddedSharedLayout.with_identity_for, ([[8, 1]], [8, 8], [0]), "does not fit the shape"),
        (gpu.PaddedSharedLayout, ([[2, 2]], [[2], [1]], [], [4]), "one axis after another"),
        (gpu.NVMMASharedLayout, (48, 16), "0, 32, 64 or 128"),
        (gpu.SwizzledSharedLayout, (1, 3, 1, [0]), "per_phase takes only powers of two"),
    ],
)
def test_bad_layouts(kind, fields, message):
    with pytest.raises(ValueError, match=message):
        kind(*fields)
