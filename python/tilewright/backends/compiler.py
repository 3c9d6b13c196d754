"""The name of a GPU to compile for."""

from __future__ import annotations

from dataclasses import dataclass

__all__ = ["GPUTarget"]

#: The compiler's name for each compute capability that it supports.
_NAMES = {80: "sm_80", 86: "sm_86", 89: "sm_89", 90: "sm_90a", 100: "sm_100a", 103: "sm_103a", 120: "sm_120a"}


@dataclass(frozen=True)
class GPUTarget:
    """A kind of GPU: `GPUTarget("cuda", 90, 32)` is an H100."""

    backend: str
    #: A compute capability, such as 90, or a target's name, such as "sm_90a".
    arch: int | str
    warp_size: int = 32


def target_named(name: str) -> GPUTarget:
    """The target called `name`, such as "sm_90a"."""
    for capability, known in _NAMES.items():
        if name in (known, f"sm_{capability}", str(capability)):
            return GPUTarget("cuda", capability)
    raise ValueError(f"Tilewright has no target {name!r}; its targets are {', '.join(_NAMES.values())}")


def name_of(target: GPUTarget) -> str:
    """The compiler's name for `target`."""
    if not isinstance(target, GPUTarget):
        raise TypeError(f"the target must be a GPUTarget, such as GPUTarget('cuda', 90, 32), not {target!r}")
    if target.backend != "cuda" or target.warp_size != 32:
        raise ValueError(f"Tilewright cannot compile for {target}; the backend must be 'cuda', with warps of 32")
    arch = f"sm_{target.arch}" if isinstance(target.arch, int) else target.arch
    return _NAMES[int(target_named(arch).arch)]
