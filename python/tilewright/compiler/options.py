"""The options of a compile, which a launch takes as keywords."""

from __future__ import annotations

import dataclasses
import difflib
import operator
from collections.abc import Mapping
from typing import Any, ClassVar

from .. import language


@dataclasses.dataclass(frozen=True)
class Options:
    num_warps: int = 4
    num_stages: int = 3
    num_ctas: int = 1
    #: The most registers that a thread may use.
    maxnreg: int | None = None
    #: Whether a multiply and an add may become one instruction, which rounds once.
    enable_fp_fusion: bool = True
    #: Whether `assert` and `device_assert` are compiled.
    debug: bool = False

    NAMES: ClassVar[tuple[str, ...]] = ("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "debug")

    @staticmethod
    def parse(kernel: str, keywords: Mapping[str, Any]) -> Options:
        """Checks the options given to `kernel`. One that is None takes its default."""
        values: dict[str, Any] = {}
        for name, given in keywords.items():
            if name not in Options.NAMES:
                close = "".join(f"; did you mean '{n}'?" for n in difflib.get_close_matches(name, Options.NAMES, 1))
                raise TypeError(f"'{kernel}' has no parameter '{name}', and that is no launch option{close}")
            value = given.value if isinstance(given, language.constexpr) else given
            if value is not None:
                values[name] = _integer(name, value) if name in _RANGES else bool(value)
        return Options(**values)


_RANGES = {"num_warps": (1, 1024), "num_stages": (0, 1024), "num_ctas": (1, 1), "maxnreg": (1, 1024)}


def _integer(name: str, value: Any) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not {value!r}")
    least, most = _RANGES[name]
    if not least <= operator.index(value) <= most:
        allowed = f"at least {least}" if operator.index(value) < least else f"at most {most}"
        raise ValueError(f"{name} must be {allowed}, not {value}")
    return operator.index(value)
