"""Gluon's names for `tilewright.gpu`. A Gluon kernel is an ordinary @jit function."""

from typing import Any

from ...frontend import constexpr_function
from ...language._aggregates import _aggregate as aggregate
from ...runtime.jit import JITFunction as GluonJITFunction
from ...runtime.jit import jit
from . import amd, language, nvidia

__all__ = ["GluonJITFunction", "aggregate", "amd", "constexpr_function", "jit", "language", "must_use_result", "nvidia"]


def must_use_result(x: Any, s: Any = True) -> Any:
    """Makes it an error to drop a function's result. Given a string, returns a decorator whose error says that."""
    if isinstance(x, str):
        return lambda function: must_use_result(function, x)
    x._must_use_result = s
    return x
