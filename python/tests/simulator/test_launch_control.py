"""`clusterlaunchcontrol`: every program's work is done once, by itself or by the program that cancelled it."""

import numpy as np
import pytest
from inline_ptx import CLUSTER_MEET, PUBLISH, SYNC, expect, init, wait

from tilewright import simulator

FENCE = "fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;"
WAIT = wait("full", "phase")


def run(grid, ctas=1, tries=99, after_failure="bra end;", waits=WAIT, fence=FENCE):
    """Gives how often each CTA started, and how often its work was done."""
    request = "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes"
    ptx = f"""{{
        .reg .b32 x, y, z, t, full, phase, tries; .reg .b64 at, lo, hi; .reg .b128 reply; .reg .pred leader, asks, p;
        setp.eq.u32 leader, %tid.x, 0; setp.eq.u32 asks, %cluster_ctarank, 0; and.pred asks, asks, leader;
        mov.b32 x, %ctaid.x; mov.b32 y, %ctaid.y; mov.b32 z, %ctaid.z; mov.b64 at, $1;
        add.u32 full, $0, 16; {init("full", 1)} {SYNC} {PUBLISH}
        PLACE @leader red.global.add.u32 [at], 1;
      work:
        PLACE @leader red.global.add.u32 [at + 4], 1;
        setp.eq.u32 p, tries, {tries}; @p bra end;
      ask:
        {CLUSTER_MEET} {expect("full", 16)} @asks {request}{".multicast::cluster::all" * (ctas > 1)}.b128 [$0], [full];
        {waits} add.u32 tries, tries, 1; and.b32 phase, tries, 1;
        ld.shared.v2.b64 {{lo, hi}}, [$0]; mov.b128 reply, {{lo, hi}};
        {fence}
        clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, reply; @!p {after_failure}
        clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {{x, y, _, _}}, reply;
        clusterlaunchcontrol.query_cancel.get_first_ctaid::z.b32.b128 z, reply;
        add.u32 x, x, %cluster_ctarank; bra work;
      end: }}""".replace(
        "PLACE", "mad.lo.u32 t, z, %nctaid.y, y; mad.lo.u32 t, t, %nctaid.x, x; mad.wide.u32 at, t, 8, $1;"
    )
    text = f"""
        @shared = external addrspace(3) global [0 x i8]
        define ptx_kernel void @k(ptr addrspace(1) %out) "nvvm.cluster_dim"="{ctas},1,1" {{
          call void asm sideeffect "{ptx}", "r,l"(ptr addrspace(3) @shared, ptr addrspace(1) %out)
          ret void
        }}"""
    out = np.zeros((np.prod(grid) * ctas, 2), np.int32)
    simulator.run_llvm(text, "k", grid, 64, 24, [out])
    return out.T


@pytest.mark.parametrize("grid, ctas", [((1,), 1), ((2,), 1), ((13,), 2), ((3, 2, 5), 1), ((2, 3, 2), 4)])
def test_a_quarter_of_the_programs_do_all_the_work(grid, ctas):
    started, done = run(grid, ctas)
    assert (done == 1).all() and started.max() == 1
    assert started.sum() == -(-np.prod(grid) // 4) * ctas


@pytest.mark.parametrize("tries, programs", [(0, 8), (1, 4), (2, 4)])
def test_a_program_that_nobody_cancels_starts(tries, programs):
    started, done = run((8,), tries=tries)
    assert (done == 1).all() and started.sum() == programs


@pytest.mark.parametrize(
    "change, problem",
    [
        ({"after_failure": "bra ask;"}, "asks again after the CTA has seen a request fail"),
        ({"waits": SYNC}, "that a bulk copy writes: a wait on its mbarrier is missing"),
        ({"fence": ""}, "race in shared memory"),
    ],
)
def test_faults(change, problem):
    with pytest.raises(RuntimeError, match=problem):
        run((8,), **change)
