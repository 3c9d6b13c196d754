"""The name of a GPU to compile for."""

from __future__ import annotations

from dataclasses import dataclass

__all__ = ["GPUTarget"]


@dataclass(frozen=True)
class GPUTarget:
    """A kind of GPU: `GPUTarget("cuda", 90, 32)` is an H100, and `GPUTarget("hip", "gfx942", 64)` an MI300."""

    backend: str
    #: A compute capability, such as 90, or a target's name, such as "sm_90a" or "gfx942".
    arch: int | str
    warp_size: int = 32


#: By the compiler's name for each.
_TARGETS = {
    **{f"sm_{capability}": GPUTarget("cuda", capability) for capability in (80, 86, 89)},
    **{f"sm_{capability}a": GPUTarget("cuda", capability) for capability in (90, 100, 103, 120)},
    "gfx942": GPUTarget("hip", "gfx942", 64),
    "gfx950": GPUTarget("hip", "gfx950", 64),
    "gfx1250": GPUTarget("hip", "gfx1250", 32),
}
_NAMES = {target: name for name, target in _TARGETS.items()}


def target_named(name: str) -> GPUTarget:
    """The target called `name`, such as "sm_90a" or "gfx942"."""
    for known, target in _TARGETS.items():
        if name in (known, known.removesuffix("a"), str(target.arch)):
            return target
    raise ValueError(f"Tilewright has no target {name!r}; its targets are {', '.join(_TARGETS)}")


def name_of(target: GPUTarget) -> str:
    """The compiler's name for `target`."""
    if not isinstance(target, GPUTarget):
        raise TypeError(f"the target must be a GPUTarget, such as GPUTarget('cuda', 90, 32), not {target!r}")
    known = target_named(f"sm_{target.arch}" if isinstance(target.arch, int) else target.arch)
    if (target.backend, target.warp_size) != (known.backend, known.warp_size):
        raise ValueError(
            f"Tilewright cannot compile for {target}; "
            f"for {_NAMES[known]}, the backend must be '{known.backend}', with warps of {known.warp_size}"
        )
    return _NAMES[known]


def binary_name(target: GPUTarget) -> str:
    """What the target's binaries are called."""
    return "hsaco" if target.backend == "hip" else "cubin"
