"""Clusters, in hand-written IR. Each fault has a twin that differs only by what makes it right."""

import re

import numpy as np
import pytest

from tilewright import simulator

THREADS = 64

ARRIVE = "barrier.cluster.arrive.aligned;"
RELAXED = "barrier.cluster.arrive.relaxed.aligned;"
WAIT = "barrier.cluster.wait.aligned;"
FENCE = "fence.release.sync_restrict::shared::cta.cluster;"
SYNC = ARRIVE + WAIT
MEET = RELAXED + WAIT

WRITE = "st.shared.b32 [own], id;"
READ = "ld.shared.b32 result, [own];"
WRITE_PEER = "st.shared::cluster.b32 [peer], id;"
READ_PEER = "ld.shared::cluster.b32 result, [peer];"
OVERWRITE = "st.shared.b32 [own], -1;"


def launch(body, ctas=2, grid=(1,), threads=THREADS):
    """Runs LLVM IR, and gives each thread's `%result` by program, CTA and thread."""
    text = f"""
        @shared = external addrspace(3) global [0 x i8]
        define ptx_kernel void @k(ptr addrspace(1) %out) "nvvm.cluster_dim"="{ctas},1,1" {{
          %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          %rank = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()
          %x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
          %y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
          %width = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
          %row = mul i32 %y, %width
          %cta = add i32 %row, %x
          %first = mul i32 %cta, {threads}
          %id = add i32 %first, %tid
          %own = getelementptr i32, ptr addrspace(3) @shared, i32 %tid
          {body}
          %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
          store i32 %result, ptr addrspace(1) %place
          ret void
        }}"""
    out = np.zeros((np.prod(grid), ctas, threads), np.int32)
    simulator.run_llvm(text, "k", grid, threads, 4 * threads, [out])
    return out


def run(*steps, ctas=2, **options):
    """Runs PTX. `own` is the thread's word of shared memory, and `peer` is the same word of the next CTA."""
    ptx = f"""{{
        .reg .b32 result, id, own, peer, rank, tid, t; .reg .pred first, low;
        mov.b32 result, 0; mov.b32 id, $1; mov.b32 own, $2; mov.b32 rank, %cluster_ctarank; mov.b32 tid, %tid.x;
        setp.eq.u32 first, rank, 0; setp.lt.u32 low, tid, 32;
        add.u32 t, rank, 1; rem.u32 t, t, {ctas}; mapa.shared::cluster.u32 peer, own, t;
        {" ".join(steps)}
        mov.b32 $0, result; }}"""
    return launch(
        f'%result = call i32 asm sideeffect "{ptx}", "=r,r,r"(i32 %id, ptr addrspace(3) %own)', ctas, **options
    )


def ids(out):
    return np.arange(out.size).reshape(out.shape)


def assert_from_next(out):
    np.testing.assert_array_equal(out, np.roll(ids(out), -1, axis=1))


def fault(*steps, **options):
    with pytest.raises(RuntimeError) as raised:
        run(*steps, **options)
    return str(raised.value)


@pytest.mark.parametrize("ctas, threads", [(1, 64), (2, 40), (4, 128), (16, 1024)])
@pytest.mark.parametrize("publish", [ARRIVE, FENCE + RELAXED, "fence.acq_rel.cluster;" + RELAXED])
def test_each_cta_reads_the_next(ctas, threads, publish):
    assert_from_next(run(WRITE, publish, WAIT, READ_PEER, MEET, ctas=ctas, threads=threads, grid=(3,)))


def test_stores_and_atomics_reach_a_peer():
    out = run(MEET, WRITE_PEER, SYNC, READ, ctas=4)
    np.testing.assert_array_equal(out, np.roll(ids(out), 1, axis=1))
    for add in "red.shared::cluster.add.u32 [peer], id;", "atom.shared::cluster.add.u32 t, [peer], id;":
        out = run("st.shared.b32 [own], 0; mapa.shared::cluster.u32 peer, own, 0;", SYNC, add, SYNC, READ, ctas=4)
        np.testing.assert_array_equal(out[0, 0], ids(out)[0].sum(axis=0))
        assert not out[0, 1:].any()


def test_a_predicated_vector_load():
    load = "and.b32 peer, peer, -16; @low ld.shared::cluster.v4.b32 {t, t, t, result}, [peer];"
    out = run(WRITE, SYNC, load, MEET)
    np.testing.assert_array_equal(out, np.where(np.arange(THREADS) < 32, np.roll(ids(out), -1, axis=1) | 3, 0))


def test_an_unmapped_address_is_the_threads_own_cta():
    out = run(WRITE, "ld.shared::cluster.b32 result, [own];")
    np.testing.assert_array_equal(out, ids(out))
    for address, ranks in ("own", [0, 1]), ("peer", [1, 0]):
        assert run(f"getctarank.shared::cluster.u32 result, {address};")[0, :, 0].tolist() == ranks


@pytest.mark.parametrize(
    "mapping",
    [
        """%peer = call ptr addrspace(7) @llvm.nvvm.mapa.shared.cluster(ptr addrspace(3) %own, i32 %other)
           %result = load i32, ptr addrspace(7) %peer""",
        """%generic = addrspacecast ptr addrspace(3) %own to ptr
           %peer = call ptr @llvm.nvvm.mapa(ptr %generic, i32 %other)
           %result = load i32, ptr %peer""",
    ],
)
def test_the_intrinsics(mapping):
    assert_from_next(
        launch(f"""
            store i32 %id, ptr addrspace(3) %own
            call void @llvm.nvvm.fence.release.sync_restrict.space.cta.scope.cluster()
            call void @llvm.nvvm.barrier.cluster.arrive.relaxed.aligned()
            call void @llvm.nvvm.barrier.cluster.wait.aligned()
            %other = xor i32 %rank, 1
            {mapping}
            call void @llvm.nvvm.barrier.cluster.arrive()
            call void @llvm.nvvm.barrier.cluster.wait()""")
    )


def test_special_registers():
    y, x, rank = np.indices((2, 3, 4))
    expected = {
        **{"clusterid.x": x, "clusterid.y": y, "clusterid.z": 0, "nclusterid.x": 3, "nclusterid.y": 2},
        **{"nclusterid.z": 1, "cluster.ctarank": rank, "cluster.nctarank": 4, "cluster.ctaid.x": rank},
        **{"cluster.ctaid.y": 0, "cluster.nctaid.x": 4, "cluster.nctaid.z": 1, "ctaid.x": 4 * x + rank},
        **{"nctaid.x": 12, "ntid.x": THREADS},
    }
    for name, value in expected.items():
        out = launch(f"%result = call i32 @llvm.nvvm.read.ptx.sreg.{name}()", ctas=4, grid=(3, 2))
        assert (out[..., 5].reshape(2, 3, 4) == value).all(), name


def test_warp_intrinsics_and_named_barriers_stay_in_their_cta():
    out = launch("""
        call void @llvm.nvvm.bar.warp.sync(i32 -1)
        %result = call i32 @llvm.nvvm.redux.sync.add(i32 %id, i32 -1)""")
    np.testing.assert_array_equal(out.ravel(), ids(out).reshape(-1, 32).sum(axis=1).repeat(32))
    out = run(WRITE, "@first bar.sync 0; @!first bar.sync 1; xor.b32 own, own, 128;", READ)
    np.testing.assert_array_equal(out, ids(out) ^ 32)


def test_a_race_names_both_accesses_and_their_ctas():
    report = fault(MEET, WRITE, READ_PEER, MEET, grid=(1,))
    assert re.search(r"race in shared memory: .* byte \d+ of CTA \d, .*a cluster barrier", report)
    here = re.search(r"note: in thread \d+ of CTA (\d) of program \(0, 0, 0\) of 'k'", report)
    other = re.search(r"the other access is \S+ by thread \d+ of CTA (\d)", report)
    assert {here[1], other[1]} == {"0", "1"}
    assert "st.shared.b32" in report and "ld.shared::cluster.b32" in report


@pytest.mark.parametrize(
    "before, wrong, right, after",
    [
        pytest.param(MEET + WRITE, "bar.sync 0;", SYNC, READ_PEER, id="a CTA's barrier"),
        pytest.param(WRITE, MEET, FENCE + MEET, READ_PEER, id="a relaxed arrival"),
        pytest.param("", FENCE + WRITE, WRITE + FENCE, MEET + READ_PEER, id="a write after the fence"),
        pytest.param(WRITE, "fence.acq_rel.cta;", "fence.acq_rel.gpu;", MEET + READ_PEER, id="a narrow fence"),
        pytest.param("", ARRIVE + WRITE, WRITE + ARRIVE, WAIT + READ_PEER, id="a write after the arrival"),
        pytest.param(MEET + WRITE + ARRIVE, READ_PEER + WAIT, WAIT + READ_PEER, "", id="a read before the wait"),
        pytest.param(WRITE + SYNC + READ_PEER, FENCE + MEET, SYNC, OVERWRITE, id="a fence leaves out remote reads"),
        pytest.param(
            WRITE + SYNC + READ_PEER + "bar.sync 0;", FENCE + MEET, SYNC, OVERWRITE, id="even after a CTA's barrier"
        ),
        pytest.param(MEET + WRITE_PEER, FENCE + MEET, SYNC, READ, id="and remote writes"),
    ],
)
def test_what_orders_ctas(before, wrong, right, after):
    assert "race in shared memory" in fault(before, wrong, after, MEET)
    assert_from_next(run(before, right, after, MEET))


def test_order_passes_through_a_ctas_own_barrier():
    publish = f"@low {ARRIVE} @!low {RELAXED} {WAIT}"
    assert "race in shared memory" in fault(WRITE, publish, READ_PEER, MEET)
    assert_from_next(run(WRITE, "bar.sync 0;", publish, READ_PEER, MEET))
    assert_from_next(run(WRITE, ARRIVE, f"@low {WAIT} bar.sync 0;", READ_PEER, f"@!low {WAIT}", MEET))


def test_the_cluster_barrier_orders_one_ctas_threads_too():
    swap = "xor.b32 own, own, 128;"
    assert "race in shared memory" in fault(WRITE, MEET, swap, READ)
    out = run(WRITE, FENCE, MEET, swap, READ)
    np.testing.assert_array_equal(out, ids(out) ^ 32)


def test_a_product_reads_a_peers_stores_only_after_a_proxy_fence():
    ones, fence = "st.shared::cluster.b32 [peer], 0x3C003C00;", "fence.proxy.async;"
    # Every row of both operands is the first 128 bytes of shared memory, so each result is a sum of 16 ones.
    product = """{
        .reg .f32 a, b, c, d; .reg .b64 matrix; and.b32 t, own, -512; shr.u32 t, t, 4; cvt.u64.u32 matrix, t;
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {a, b, c, d}, matrix, matrix, 0, 1, 1, 0, 0;
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; cvt.rzi.s32.f32 result, a; }"""
    assert "no fence.proxy.async" in fault(MEET, ones, SYNC, product, threads=128)
    for between in fence + SYNC, SYNC + fence, SYNC + f"@low {fence} bar.sync 0;", SYNC + f"@first {fence}" + SYNC:
        assert (run(MEET, ones, between, product, threads=128) == 16).all()


@pytest.mark.parametrize("reader, owner", [("@first", 1), ("@!first", 0)])
@pytest.mark.parametrize(
    "ending",
    [
        "{read}",
        "{read} bar.sync 0;",
        "{read}" + RELAXED,
        RELAXED + "{read}" + WAIT,
        "{read}" + RELAXED + "{who} " + WAIT,
    ],
)
def test_a_cta_must_outlive_its_visitors_whichever_runs_first(reader, owner, ending):
    read = f"{reader} {READ_PEER}"
    report = fault(WRITE, SYNC, ending.format(read=read, who=reader))
    assert f"reaches the shared memory of CTA {owner}, which may have exited" in report
    assert f"of CTA {1 - owner} of program" in report
    # The reader itself need not wait.
    out = run(WRITE, SYNC, read, RELAXED, "@!first" if owner else "@first", WAIT)
    np.testing.assert_array_equal(out[0, 1 - owner], ids(out)[0, owner])


@pytest.mark.parametrize("writer", ["@first", "@!first"])
def test_a_peer_must_be_known_to_have_started(writer):
    assert "which may not have started" in fault(RELAXED, writer, WRITE_PEER, WAIT, SYNC)
    assert not run(RELAXED, WAIT, writer, WRITE_PEER, SYNC).any()


@pytest.mark.parametrize("rank, named", [(2, "2"), (-1, "125 or above")])
def test_a_rank_outside_the_cluster(rank, named):
    steps = WRITE, SYNC, f"mapa.shared::cluster.u32 peer, own, {rank};"
    assert f"reaches CTA {named}, but the cluster has ranks 0 to 1" in fault(*steps, READ_PEER, MEET)
    assert not run(*steps, MEET).any()


def test_a_peers_memory_has_bounds_and_starts_unwritten():
    assert "of shared memory, which has 256 bytes" in fault(WRITE, SYNC, "ld.shared::cluster.b32 t, [peer+256];", MEET)
    assert re.search(r"of CTA \d, which was never written", fault(SYNC, READ_PEER, MEET))
    assert "out of bounds" in fault(WRITE, SYNC, "ld.shared.b32 t, [peer];", MEET)


def test_deadlocks_say_what_each_cta_waits_for():
    report = fault(f"@first {ARRIVE}", WAIT)
    assert "deadlock" in report
    assert re.search(r"warps 0-1 of CTA 0: waiting .* cluster's barrier, which lacks 64 threads\n", report)
    assert re.search(r"warps 0-1 of CTA 1: waiting .* lacks 64 threads, these among them", report)
    report = fault("@low bar.sync 0;", SYNC, "@!low bar.sync 0;")
    assert re.search(r"warp 0 of CTA 1: waiting .* for barrier 0, which has 32 of 64 threads", report)
    # Nobody waits for threads that have exited.
    assert not run(f"@first {ARRIVE} @first {WAIT}").any()


def test_misuse_of_the_barrier():
    assert "twice, with no wait in between" in fault(ARRIVE, ARRIVE, WAIT, WAIT)
    split = "setp.lt.u32 low, tid, 7; @low {0} @!low {0}"
    assert "divergent barrier" in fault(split.format(ARRIVE), WAIT)
    assert not run(split.format("barrier.cluster.arrive;"), WAIT).any()


def test_a_cluster_is_one_program():
    with pytest.warns(simulator.RaceWarning, match=r"(?s)program \(0, 0, 0\).*program \(1, 0, 0\)"):
        launch("store i32 %cta, ptr addrspace(1) %out\n%result = add i32 0, 0", grid=(2,))
    with simulator.count() as counts:
        assert_from_next(run(WRITE, "bar.sync 0;", SYNC, READ_PEER, MEET, ctas=4))
    (total,) = counts.values()
    assert (total.barriers, total.shared_requests, total.bank_conflicts) == (4 + 2, 2 * 8, 0)
    assert "program (2, 0, 0)" in fault("setp.eq.u32 low, id, 330; @low trap;", grid=(3,))


@pytest.mark.filterwarnings("error")
def test_ctas_of_one_program_may_write_one_address():
    assert not launch("store i32 %rank, ptr addrspace(1) %out\n%result = add i32 0, 0")[0, 0, 1:].any()


def test_a_cluster_that_is_too_large():
    with pytest.raises(RuntimeError, match=r"clusters of \(32,1,1\), but the simulator runs 1 to 16"):
        run(ctas=32)
