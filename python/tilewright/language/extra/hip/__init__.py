"""What only AMD's GPUs have."""

from __future__ import annotations

from typing import Any

from ....errors import CompilationError
from ..._foreign import inline_asm_elementwise
from ..._types import int64
from ...target_info import is_hip, is_hip_gfx1250
from . import libdevice

__all__ = ["libdevice", "memrealtime"]


def memrealtime() -> Any:
    """The GPU's clock of constant rate, in ticks, as an int64."""
    if not is_hip():
        raise CompilationError("memrealtime needs one of AMD's GPUs", notes=["help: use tl.extra.cuda.globaltimer"])
    if is_hip_gfx1250():
        text = "s_sendmsg_rtn_b64 $0, sendmsg(MSG_RTN_GET_REALTIME)\ns_wait_kmcnt 0"
    else:
        text = "s_memrealtime $0\ns_waitcnt lgkmcnt(0)"
    return inline_asm_elementwise(text, "=s", (), int64, is_pure=False, pack=1)
