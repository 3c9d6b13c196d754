"""Runs a kernel that is one piece of PTX, for the tests of mbarriers and TMA."""

import numpy as np
import pytest

from tilewright import simulator

#: `data` has this many bytes, and the mbarriers follow it.
DATA_BYTES = 8192

SYNC = "bar.sync 0;"
FENCE = "fence.proxy.async.shared::cta;"
CLUSTER_MEET = "barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;"
PUBLISH = "fence.mbarrier_init.release.cluster;" + CLUSTER_MEET
WRITE = "st.shared.b32 [own], id;"
READ = "ld.shared.b32 result, [own];"


def init(barrier, count):
    return f"@leader mbarrier.init.shared::cta.b64 [{barrier}], {count};"


def arrive(barrier, count=1):
    return f"mbarrier.arrive.shared::cta.b64 _, [{barrier}], {count};"


def expect(barrier, size):
    return f"@leader mbarrier.arrive.expect_tx.shared::cta.b64 _, [{barrier}], {size};"


def wait(barrier, parity):
    return (
        f"{{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [{barrier}], {parity}; @!p bra again; }}"
    )


def when(condition, *steps):
    return f"{{ @!{condition} bra past; {' '.join(steps)} past: }}"


def run(*steps, tensor=None, threads=64, ctas=1, attributes=""):
    """Gives each thread's `result`, by CTA and thread.

    `leader` is thread 0, `low` and `high` are warp 0 and the others, and `first` and `second` are CTAs. `own` is the
    lane's word of `data`, `mine` the thread's word of the result, and `id` its place there. `full` and `empty` have
    room for mbarriers, and `map` is `tensor`.
    """
    ptx = f"""{{
        .reg .b32 result, id, tid, rank, data, own, full, empty, t; .reg .b64 map, mine, wide;
        .reg .pred leader, low, high, first, second;
        mov.b32 result, 0; mov.b32 data, $1; mov.b64 map, $2; mov.b32 tid, %tid.x; mov.b32 rank, %cluster_ctarank;
        mad.lo.u32 id, rank, {threads}, tid; mad.wide.u32 mine, id, 4, $3; mad.lo.u32 own, %laneid, 4, data;
        add.u32 full, data, {DATA_BYTES}; add.u32 empty, full, 8;
        setp.eq.u32 leader, tid, 0; setp.lt.u32 low, tid, 32; setp.ge.u32 high, tid, 32;
        setp.eq.u32 first, rank, 0; setp.eq.u32 second, rank, 1;
        {" ".join(steps)}
        st.global.b32 [mine], result; mov.b32 $0, 0; }}"""
    text = f"""
        @shared = external addrspace(3) global [0 x i8]
        define ptx_kernel void @k(ptr addrspace(1) %out, ptr byval([128 x i8]) align 64 "nvvm.grid_constant" %tensor)
            "nvvm.cluster_dim"="{ctas},1,1" {attributes} {{
          %map = ptrtoint ptr %tensor to i64
          call i32 asm sideeffect "{ptx}", "=r,r,l,l"(ptr addrspace(3) @shared, i64 %map, ptr addrspace(1) %out)
          ret void
        }}"""
    out = np.arange(ctas * threads, dtype=np.int32).reshape(ctas, threads)
    tensor = tensor or simulator.TensorMap(np.zeros(4, np.int32), [4])
    simulator.run_llvm(text, "k", (1,), threads, DATA_BYTES + 16, {"out": out, "x": tensor})
    return out


def fault(*steps, **options):
    with pytest.raises(RuntimeError) as raised:
        run(*steps, **options)
    return str(raised.value)


def assert_race(report, *instructions):
    """Whichever access ran first, the report names both."""
    assert "race in shared memory" in report and all(name in report for name in instructions), report
