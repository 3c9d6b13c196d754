"""Compares two arrays of any kind that a kernel takes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def assert_close(x: Any, y: Any, atol: Any = None, rtol: Any = None, err_msg: str = "") -> None:
    """Raises AssertionError unless `|x - y| <= atol + rtol * |y|` everywhere. NaN matches NaN.

    `atol` defaults to 0.01 and `rtol` to 0. Either may be a function of the dtype of `x`.
    """
    actual, wanted = _to_numpy(x), _to_numpy(y)
    dtype = getattr(x, "dtype", actual.dtype)
    absolute = 1e-2 if atol is None else atol(dtype) if callable(atol) else atol
    relative = 0.0 if rtol is None else rtol(dtype) if callable(rtol) else rtol
    np.testing.assert_allclose(actual, wanted, rtol=relative, atol=absolute, equal_nan=True, err_msg=err_msg)


def _to_numpy(value: Any) -> NDArray[Any]:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    array = np.asarray(value.numpy() if hasattr(value, "numpy") else value)
    return array.astype(np.float32) if "float" in array.dtype.name and array.itemsize < 4 else array
