"""The explicit layer: buffers, barriers, copies, matrix instructions and roles, placed by hand in a @jit function."""

from ._amd_layouts import AMDMFMALayout, AMDWMMALayout
from ._barriers import arrive, expect, fence, invalidate, mbarrier, wait
from ._buffers import Buffer, buffer
from ._cancellation import cancelled, try_cancel
from ._copies import commit_copies, copy, tma_load, tma_store, track_copies, wait_copies, wait_stores
from ._descriptors import Im2colDescriptor
from ._layouts import (
    AutoLayout,
    BlockedLayout,
    CoalescedLayout,
    DistributedLinearLayout,
    DotOperandLayout,
    NVMMADistributedLayout,
    SliceLayout,
    with_layout,
)
from ._mma import mma, wait_mmas
from ._mover import tdm_descriptor, tdm_load, tdm_prefetch, tdm_store, wait_tdm
from ._roles import num_ctas, num_warps, roles
from ._shared_layouts import NVMMASharedLayout, PaddedSharedLayout, SwizzledSharedLayout
from ._tensor_memory import TensorBuffer, scale_buffer, tensor_buffer
from ._tensor_mma import commit, tensor_copy, tensor_mma

__all__ = [
    "AMDMFMALayout",
    "AMDWMMALayout",
    "AutoLayout",
    "BlockedLayout",
    "Buffer",
    "CoalescedLayout",
    "DistributedLinearLayout",
    "DotOperandLayout",
    "Im2colDescriptor",
    "NVMMADistributedLayout",
    "NVMMASharedLayout",
    "PaddedSharedLayout",
    "SliceLayout",
    "SwizzledSharedLayout",
    "TensorBuffer",
    "arrive",
    "buffer",
    "cancelled",
    "commit",
    "commit_copies",
    "copy",
    "expect",
    "fence",
    "invalidate",
    "mbarrier",
    "mma",
    "num_ctas",
    "num_warps",
    "roles",
    "scale_buffer",
    "tdm_descriptor",
    "tdm_load",
    "tdm_prefetch",
    "tdm_store",
    "tensor_buffer",
    "tensor_copy",
    "tensor_mma",
    "tma_load",
    "tma_store",
    "track_copies",
    "try_cancel",
    "wait",
    "wait_copies",
    "wait_mmas",
    "wait_stores",
    "wait_tdm",
    "with_layout",
]
