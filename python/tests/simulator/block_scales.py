"""Random block-scaled operands, with the values that ml_dtypes gives them."""

from typing import NamedTuple

import ml_dtypes
import numpy as np
from small_workloads import aligned

TYPES = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
}


class Scaled(NamedTuple):
    """Rows of K elements, one to a byte. The scales are e8m0 codes, or e4m3 for blocks of 16."""

    elements: np.ndarray
    scales: np.ndarray

    @classmethod
    def random(cls, rng, name, rows, depth, block=32):
        elements = (2 * rng.standard_normal((rows, depth))).astype(TYPES[name])
        shape = (rows, depth // block)
        if block == 16:
            return cls(elements, rng.uniform(0.3, 4, shape).astype(TYPES["e4m3"]))
        return cls(elements, rng.integers(125, 130, shape).astype(np.uint8))

    def values(self):
        scales = self.scales.view(ml_dtypes.float8_e8m0fnu) if self.scales.dtype == np.uint8 else self.scales
        block = self.elements.shape[1] // scales.shape[1]
        return self.elements.astype(np.float64) * scales.astype(np.float64).repeat(block, 1)

    def packed(self):
        if self.elements.dtype != TYPES["e2m1"]:
            return aligned(self.elements)
        codes = self.elements.view(np.uint8)
        return aligned(codes[:, ::2] | codes[:, 1::2] << 4)

    def packed_scales(self):
        """Chunks of 128 rows and 4 scales, in the shape that a descriptor has."""
        rows, count = self.scales.shape
        chunks = self.scales.reshape(rows // 128, 4, 32, count // 4, 4).transpose(0, 3, 2, 1, 4)
        return aligned(chunks.reshape(1, rows // 128, count // 4, 2, 256))


def add_extremes(a, b):
    """Gives row 1 of A a NaN scale. With e8m0, row 2 of A has the least scale, and row 3 of B a great one."""
    a.scales.view(np.uint8)[1, 0] = 0xFF if a.scales.dtype == np.uint8 else 0x7F
    if a.scales.dtype == np.uint8:
        a.scales[2], b.scales[3] = 0, 230


def assert_product(out, a, b):
    """Within float32's rounding of the terms' magnitudes, and NaN just where NumPy has it."""
    expected, size = a @ b.T, np.abs(a) @ np.abs(b).T
    np.testing.assert_array_equal(np.isnan(out), np.isnan(expected))
    assert not (np.abs(out - expected) > 1e-6 * size + 1e-44).any()
