"""Block-scaled matrix products, against NumPy and ml_dtypes."""

import re

import ml_dtypes
import numpy as np
import pytest
from assembly import instructions
from numpy.testing import assert_array_equal
from tiles import read, write

import tilewright
import tilewright.language as tl

E8M0, E4M3 = ml_dtypes.float8_e8m0fnu, ml_dtypes.float8_e4m3fn
TYPES = {
    "e2m1": ml_dtypes.float4_e2m1fn,
    "e4m3": E4M3,
    "e5m2": ml_dtypes.float8_e5m2,
    "bf16": ml_dtypes.bfloat16,
    "fp16": np.float16,
}
# One target for each way of computing the product.
TARGETS = ["sm_80", "sm_90a", "sm_120a", "gfx942", "gfx950", "gfx1250"]


class Operand:
    """Values of [..., rows, K] in a format such as "e2m1/32", whose number is the block of its scales."""

    def __init__(self, rng, kind, shape):
        self.format, _, block = kind.partition("/")
        self.block = int(block or 0)
        self.values = rng.choice([0, 0.5, 1, 1.5, 2, 3, 4, 6], shape) * rng.choice([-1, 1], shape)
        self.values, self.scales = self.values.astype(TYPES[self.format]), None
        if self.block:
            choices = np.array([0.5, 1, 2], E8M0) if self.block == 32 else np.array([0.5, 1, 1.5, 2], E4M3)
            self.scales = rng.choice(choices, (*shape[:-1], shape[-1] // self.block))

    def decoded(self):
        scales = self.scales.astype(float).repeat(self.block, -1) if self.block else 1
        return self.values.astype(float) * scales

    def stored(self, axis=-1):
        if self.format != "e2m1":
            return self.values
        codes = np.moveaxis(self.values.view(np.uint8), axis, 0)
        return np.ascontiguousarray(np.moveaxis(codes[0::2] | codes[1::2] << 4, 0, axis))

    def put_scales(self, dev):
        return dev.put(self.scales.view(np.uint8) if self.block == 32 else self.scales) if self.block else None


def expected(a, b):
    with np.errstate(invalid="ignore"):
        return np.einsum("...mk,...nk->...mn", a.decoded(), b.decoded()).astype(np.float32)


@pytest.fixture(params=TARGETS)
def target(request, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", request.param)
    return request.param


@tilewright.jit
def product(A, SA, B, SB, C, SHAPES: tl.constexpr, FORMATS: tl.constexpr, K_PACK: tl.constexpr, FAST: tl.constexpr):
    sa = None if SA is None else read(SA, SHAPES[1])
    sb = None if SB is None else read(SB, SHAPES[3])
    a, b, c = read(A, SHAPES[0]), read(B, SHAPES[2]), read(C, SHAPES[4])
    write(C, [tl.dot_scaled(a, sa, FORMATS[0], b, sb, FORMATS[1], c, FAST, K_PACK[0], K_PACK[1])])


def check(dev, a, b, k_pack=(True, True), fast_math=False, as_bits=False, start=1, **options):
    left, right = (x.stored(-1 if along_k else -2) for x, along_k in zip((a, b), k_pack, strict=True))
    right = np.ascontiguousarray(right.swapaxes(-1, -2))
    if as_bits:
        left, right = (x.view(f"u{x.itemsize}") for x in (left, right))
    want = expected(a, b) + start
    out = dev.put(np.full(want.shape, start, np.float32))
    shapes = tuple(np.shape(x) for x in (left, a.scales, right, b.scales, want))
    arguments = dev.put(left), a.put_scales(dev), dev.put(right), b.put_scales(dev), out
    product[(1,)](*arguments, shapes, (a.format, b.format), k_pack, fast_math, **options)
    assert_array_equal(dev.get(out), want)


def operands(rng, kinds, m, n, k, batch=()):
    return [Operand(rng, kind, (*batch, rows, k)) for kind, rows in zip(kinds.split(), (m, n), strict=True)]


@pytest.mark.parametrize(
    "kinds",
    [
        "e2m1/32 e2m1/32",
        "e2m1/16 e2m1/16",
        "e4m3/32 e5m2/32",
        "e4m3/32 e2m1/32",
        "e2m1/32 e5m2",
        "bf16 e2m1/32",
        "e4m3/16 fp16",
        "fp16 e2m1",
        "bf16/32 fp16/16",
    ],
)
def test_formats(dev, rng, target, kinds):
    check(dev, *operands(rng, kinds, 64, 32, 64))


@pytest.mark.parametrize(
    "kinds, batch, m, n, k, options",
    [
        ("e2m1/16 e2m1/16", (), 20, 70, 80, {}),
        ("e4m3/32 e2m1/32", (), 70, 13, 96, {"num_warps": 8}),
        ("e2m1/32 e4m3/32", (3,), 18, 9, 32, {"num_warps": 2}),
        ("e2m1 e4m3", (), 1, 3, 6, {"num_warps": 1}),
        ("e2m1/32 e2m1/32", (), 16, 24, 64, {"k_pack": (False, False)}),
        ("bf16 e5m2/32", (), 16, 64, 32, {"as_bits": True, "fast_math": True}),
    ],
)
def test_shapes_and_options(dev, rng, target, kinds, batch, m, n, k, options):
    check(dev, *operands(rng, kinds, m, n, k, batch), **options)


@pytest.mark.parametrize("kinds", ["e2m1/32 e2m1/32", "e4m3/32 e4m3/32", "e5m2/32 bf16"])
def test_every_code_of_a_value(dev, rng, target, kinds):
    a, b = operands(rng, kinds, 256, 16, 64)
    codes = np.zeros((256, 64), np.uint8)
    codes[np.arange(256), np.arange(256) % 61] = np.arange(256) % (16 if a.format == "e2m1" else 256)
    a.values = codes.view(a.values.dtype)
    check(dev, a, b, start=0)


@pytest.mark.parametrize("kinds", ["e2m1/32 e2m1/32", "e2m1/16 e2m1/16", "e4m3/32 e4m3/32", "e2m1/32 bf16"])
def test_every_code_of_a_scale(dev, rng, target, kinds):
    a, b = operands(rng, kinds, 256, 16, 64)
    a.scales = (
        (np.arange(256) % (8 * a.block)).astype(np.uint8).repeat(64 // a.block).reshape(256, -1).view(a.scales.dtype)
    )
    a.values = (np.eye(64)[np.arange(256) % 61] * 1.5).astype(a.values.dtype)
    b.values = rng.choice([-1, 1], b.values.shape).astype(b.values.dtype)
    b.scales = np.ones_like(b.scales) if b.block else None
    assert np.isnan(expected(a, b)[8 * a.block - 1]).all()
    check(dev, a, b, start=0)


@tilewright.jit
def rows_of(X, rows, count, start, width, WIDTH: tl.constexpr):
    columns = start + tl.arange(0, WIDTH)[None, :]
    return tl.load(X + rows[:, None] * width + columns, (rows[:, None] < count) & (columns < width))


@tilewright.jit
def matmul(A, SA, B, SB, C, M, N, K, TILE: tl.constexpr, FORMATS: tl.constexpr, PER: tl.constexpr):
    """`PER` has the values that an element of each of the four inputs stands for."""
    m, n = tl.program_id(0) * TILE[0] + tl.arange(0, TILE[0]), tl.program_id(1) * TILE[1] + tl.arange(0, TILE[1])
    acc = tl.zeros(TILE[:2], tl.float32)
    for k in range(tl.cdiv(K, TILE[2])):
        a = rows_of(A, m, M, k * (TILE[2] // PER[0]), K // PER[0], TILE[2] // PER[0])
        b = rows_of(B, n, N, k * (TILE[2] // PER[2]), K // PER[2], TILE[2] // PER[2])
        sa = None if SA is None else rows_of(SA, m, M, k * (TILE[2] // PER[1]), K // PER[1], TILE[2] // PER[1])
        sb = None if SB is None else rows_of(SB, n, N, k * (TILE[2] // PER[3]), K // PER[3], TILE[2] // PER[3])
        acc = tl.dot_scaled(a, sa, FORMATS[0], b.T, sb, FORMATS[1], acc)
    tl.store(C + m[:, None] * N + n, acc, (m[:, None] < M) & (n < N))


@pytest.mark.parametrize(
    "kinds, tile, k, options",
    [
        ("bf16 e2m1/32", (16, 64, 128), 640, {}),
        ("bf16 e2m1/32", (128, 128, 64), 0, {"num_warps": 8}),
        ("e2m1/16 fp16", (64, 40, 96), 256, {"num_stages": 2}),
        ("e4m3/32 e4m3/32", (64, 128, 128), 384, {}),
        ("e2m1/16 e2m1/16", (64, 64, 64), 224, {"num_stages": 1}),
        ("e5m2/32 e2m1/32", (32, 80, 128), 256, {"num_warps": 8}),
    ],
)
def test_loops(dev, rng, target, kinds, tile, k, options):
    m, n = tile[0] + 5, tile[1] + 16
    a, b = operands(rng, kinds, m, n, k)
    per = tuple(count for x in (a, b) for count in (2 if x.format == "e2m1" else 1, x.block))
    out = dev.put(np.full((m, n), np.nan, np.float32))
    arguments = dev.put(a.stored()), a.put_scales(dev), dev.put(b.stored()), b.put_scales(dev), out
    compiled = matmul[2, 2](*arguments, m, n, k, tile, (a.format, b.format), per, **options)
    assert_array_equal(dev.get(out), expected(a, b))
    is_native = "16 " not in f"{a.format} {b.format} " and (
        target == "sm_120a" or (a.block == 32 and tile[2] > {"gfx950": 32, "gfx1250": 64}.get(target, tile[2]))
    )
    assert bool(re.search("block_scale|mfma_scale|wmma_scale", instructions(compiled))) == is_native


@pytest.mark.parametrize("kinds", ["e4m3/32 e2m1/32", "bf16 e2m1/16"])
@pytest.mark.parametrize("place", ["gpu", "sm_89", "sm_100a", "sm_103a"])
def test_other_places(dev, rng, monkeypatch, place, kinds):
    if place != "gpu":
        monkeypatch.setenv("TILEWRIGHT_SIMULATE", place)
    elif dev.is_simulated:
        pytest.skip("needs a GPU")
    check(dev, *operands(rng, kinds, 128, 32, 128))


def test_a_cluster_shares_the_product(dev, rng, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_90a")
    check(dev, *operands(rng, "e4m3/32 e2m1/32", 128, 64, 64), num_ctas=2)
