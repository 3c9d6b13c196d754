"""Checks that the configurations of a kernel write the same values."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ...compiler.kernel import ArrayUse
from ..arguments import numpy_type
from ..config import Config
from ..errors import AutotunerError
from . import snapshot

Outputs = dict[str, NDArray[Any]]

#: By the bytes of a float, how far the order of a sum may move it. Narrower types get two steps of their own.
_TOLERANCES = {4: 1e-3, 8: 1e-9}


class Agreement:
    """Sorts configurations into groups that agree, and keeps one result of each."""

    def __init__(self, written: list[ArrayUse], tolerance: float | None) -> None:
        self._written = {use.name: use for use in written}
        self._tolerance = tolerance
        self._before = self._read()
        self._groups: list[tuple[Outputs, list[Config]]] = []

    def add(self, config: Config) -> None:
        """Takes what the arrays hold now as the result of `config`."""
        outputs = self._read()
        for first, members in self._groups:
            if not self._compare(outputs, first):
                members.append(config)
                return
        self._groups.append((outputs, [config]))

    def require(self, kernel: str) -> None:
        """Raises an error that names a configuration outside the largest group, if there is one."""
        groups = sorted(self._groups, key=lambda group: -len(group[1]))
        if len(groups) > 1:
            (usual, most), (odd, few) = groups[0], groups[-1]
            others = f"{len(most)} others" if len(most) > 1 else f"({most[0]})"
            difference = self._compare(odd, usual) or self._compare(usual, odd)
            raise AutotunerError(f"the configuration ({few[0]}) of '{kernel}' disagrees with {others}: {difference}")

    def _read(self) -> Outputs:
        outputs = {}
        for name, use in self._written.items():
            data, dtype = snapshot.read(snapshot.extent_of(use)), numpy_type(use.spelling)
            outputs[name] = data[: data.size - data.size % dtype.itemsize].view(dtype)
        return outputs

    def _compare(self, given: Outputs, usual: Outputs) -> str:
        for name, expected in usual.items():
            if (wrong := np.flatnonzero(self._differ(given[name], expected, self._before[name]))).size:
                at = wrong[0]
                return f"element {at} of '{name}' is {given[name][at]}, not {expected[at]}, and {wrong.size} differ"
        return ""

    def _differ(self, given: NDArray[Any], expected: NDArray[Any], before: NDArray[Any]) -> Any:
        if expected.dtype.kind in "biu":
            return given != expected
        tolerance = self._tolerance or _TOLERANCES.get(expected.itemsize)
        tolerance = tolerance or 2 * float(ml_dtypes.finfo(expected.dtype).eps)  # type: ignore[no-untyped-call, unused-ignore]
        with np.errstate(all="ignore"):
            wide, exact = given.astype(np.float64), expected.astype(np.float64)
            # Memory that the kernel left alone may hold anything.
            scale = np.abs(exact[np.isfinite(exact) & (expected != before)]).max(initial=0)
            return ~np.isclose(wide, exact, rtol=0, atol=tolerance * scale, equal_nan=True)
