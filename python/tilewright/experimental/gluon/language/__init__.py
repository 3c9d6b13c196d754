"""All of `tilewright.language`, and what Gluon adds to it or spells differently."""

# ruff: noqa: F401

from ....gpu import (
    AutoLayout,
    BlockedLayout,
    CoalescedLayout,
    DistributedLinearLayout,
    DotOperandLayout,
    NVMMADistributedLayout,
    NVMMASharedLayout,
    PaddedSharedLayout,
    SliceLayout,
    SwizzledSharedLayout,
    num_ctas,
    num_warps,
)
from ....gpu import Buffer as shared_memory_descriptor
from ....language import *  # noqa: F403
from . import amd, nvidia
from ._core import (
    allocate_shared_memory,
    arange,
    barrier,
    convert_layout,
    full,
    full_like,
    histogram,
    set_auto_layout,
    warp_specialize,
    zeros,
    zeros_like,
)
