"""One candidate of the autotuner."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _C
from ..compiler.options import UNNAMED_CTAS, UNNAMED_STAGES

__all__ = ["Config"]

_SHOWN = ("num_warps", "num_ctas", "num_stages", "maxnreg")


class Config:
    """Values for some of a kernel's parameters, in `kwargs`, and launch options.

    `pre_hook` is called with a dict of all arguments before each launch that uses this configuration.
    """

    def __init__(
        self,
        kwargs: dict[str, Any],
        num_warps: int = 4,
        num_stages: int = UNNAMED_STAGES,
        num_ctas: int = UNNAMED_CTAS,
        maxnreg: int | None = None,
        pre_hook: Callable[[dict[str, Any]], object] | None = None,
        ir_override: str | None = None,
    ) -> None:
        self.kwargs = kwargs
        self.num_warps = num_warps
        self.num_stages = num_stages
        self.num_ctas = num_ctas
        self.maxnreg = maxnreg
        self.pre_hook = pre_hook
        self.ir_override = ir_override

    all_kwargs = _C.config_keywords

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Config):
            return NotImplemented
        return self.all_kwargs() == other.all_kwargs() and self.pre_hook == other.pre_hook

    def __hash__(self) -> int:
        return hash((frozenset(self.all_kwargs().items()), self.pre_hook))

    def __str__(self) -> str:
        shown = [*self.kwargs.items(), *((name, getattr(self, name)) for name in _SHOWN)]
        return ", ".join(f"{name}: {value}" for name, value in shown)

    def __repr__(self) -> str:
        return f"<Config {self}>"
