"""The options of a compile, which a launch takes as keywords."""

from __future__ import annotations

import dataclasses
import difflib
import hashlib
import operator
import os
from collections.abc import Mapping
from typing import Any

from .. import knobs, language
from ..backends.compiler import GPUTarget


class _Unnamed(int):
    """A default that reads as Triton's, and that can be told from the same number given by the user."""


UNNAMED_CTAS = _Unnamed(1)
UNNAMED_STAGES = _Unnamed(3)


@dataclasses.dataclass(frozen=True)
class Options:
    num_warps: int = 4
    #: Unless it is named, a loop with a producer gets as many as fit.
    num_stages: int = UNNAMED_STAGES
    #: The CTAs that share a program. Unless it is named, the compiler may add CTAs and warps.
    num_ctas: int = UNNAMED_CTAS
    #: The most registers that a thread may use.
    maxnreg: int | None = None
    #: On AMD's GPUs, the waves that each SIMD should have room for, which limits their registers. 0 asks nothing.
    waves_per_eu: int = 0
    #: Whether a multiply and an add may become one instruction, which rounds once.
    enable_fp_fusion: bool = True
    #: Whether libdevice's float32 functions flush subnormal numbers to zero.
    enable_reflect_ftz: bool = True
    #: Whether `assert` and `device_assert` are compiled.
    debug: bool = False
    sanitize_overflow: bool = True
    default_dot_input_precision: str = "tf32"
    #: Whether all programs are resident at once, so that they may wait for each other.
    launch_cooperative_grid: bool = False
    #: Whether the kernel may start before the one ahead of it in the stream has ended.
    launch_pdl: bool = False
    #: (name, path) for each library of LLVM bitcode. One called "libdevice" replaces the toolkit's.
    extern_libs: tuple[tuple[str, str], ...] = ()
    #: More arguments for ptxas.
    ptx_options: str | None = None
    #: The names of optimisations to leave out.
    disable: tuple[str, ...] = ()

    @staticmethod
    def parse(kernel: str, keywords: Mapping[str, Any], target: GPUTarget) -> Options:
        """Checks the options given to `kernel`. One that is None takes its default."""
        values: dict[str, Any] = {
            "enable_fp_fusion": knobs.language.default_fp_fusion,
            "ptx_options": knobs.nvidia.ptxas_options,
        }
        if target.backend == "hip":
            values["default_dot_input_precision"] = "ieee"
        for name, given in keywords.items():
            value = given.value if isinstance(given, language.constexpr) else given
            if name not in NAMES and name not in _WITHOUT_EFFECT:
                close = "".join(f"; did you mean '{n}'?" for n in difflib.get_close_matches(name, NAMES, 1))
                raise TypeError(f"'{kernel}' has no parameter '{name}', and that is no launch option{close}")
            if name == "ir_override" and value is not None:
                raise ValueError(f"'{kernel}' cannot use ir_override, since Tilewright does not read Triton's IR")
            if name in NAMES and value is not None and not isinstance(value, _Unnamed):
                values[name] = _check(name, value)
        values["disable"] = tuple(sorted({*values.get("disable", ()), *_check("disable", knobs.compilation.disable)}))
        return Options(**values)

    @property
    def named_ctas(self) -> int | None:
        return None if isinstance(self.num_ctas, _Unnamed) else self.num_ctas

    @property
    def names_stages(self) -> bool:
        return not isinstance(self.num_stages, _Unnamed)

    def hash(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()


NAMES = tuple(field.name for field in dataclasses.fields(Options))

#: Triton's other options. They describe its target, narrow what it accepts, or steer choices that the compiler makes.
_WITHOUT_EFFECT = (
    "allow_flush_denorm",
    "allowed_dot_input_precisions",
    "arch",
    "backend_name",
    "deprecated_fp8_dot_operand_dtypes",
    "instrumentation_mode",
    "ir_override",
    "kpack",
    "matrix_instr_nonkdim",
    "max_num_imprecise_acc_default",
    "ptx_version",
    "schedule_hint",
    "supported_fp8_dtypes",
    "warp_size",
)

_RANGES = {
    "num_warps": (1, 1024),
    "num_stages": (0, 1024),
    "num_ctas": (1, 16),
    "maxnreg": (1, 1024),
    "waves_per_eu": (0, 32),
}


def _check(name: str, value: Any) -> Any:
    if name in _RANGES:
        return _integer(name, value)
    if name == "disable":
        names = value.replace(",", " ").split() if isinstance(value, str) else value
        if not isinstance(names, (tuple, list)) or not all(isinstance(item, str) for item in names):
            raise TypeError(f"disable must be the name of an optimisation, or a tuple of names, not {value!r}")
        return tuple(names)
    if name == "extern_libs":
        try:
            return tuple((str(library), os.fsdecode(path)) for library, path in dict(value).items() if path)
        except (TypeError, ValueError):
            raise TypeError(f"extern_libs must be a dict from a library's name to its path, not {value!r}") from None
    if name in ("ptx_options", "default_dot_input_precision"):
        if not isinstance(value, str):
            raise TypeError(f"{name} must be a string, not {value!r}")
        return value
    return bool(value)


def _integer(name: str, value: Any) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not {value!r}")
    least, most = _RANGES[name]
    if not least <= operator.index(value) <= most:
        allowed = f"at least {least}" if operator.index(value) < least else f"at most {most}"
        raise ValueError(f"{name} must be {allowed}, not {value}")
    return operator.index(value)
