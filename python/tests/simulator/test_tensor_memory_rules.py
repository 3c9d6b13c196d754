"""The faults of `tcgen05`. Each has a twin that differs only by what makes it right."""

import pytest
from inline_ptx import CLUSTER_MEET, FENCE, SYNC, wait, when
from tensor_core_ptx import (
    AFTER,
    BEFORE,
    CLOSE,
    MEET,
    OPEN,
    WAIT_LD,
    WAIT_ST,
    alloc,
    commit,
    dealloc,
    fault,
    finish,
    instruction,
    ld,
    matrix,
    mma,
    run,
    st,
)

DONE = commit() + wait("full", 0)
COPY = matrix("source", 0) + "@issuer tcgen05.cp.GROUP.128x256b [base + 64], source;"
PAIR = instruction(256)
SECOND_WARP = "setp.eq.u32 p, tid, 32;"
RACE = "race in tensor memory"


def needs(steps, step, *parts, **options):
    """The steps pass, and without that one they give a report with those parts."""
    run(*steps, **options)
    report = fault(*steps[: steps.index(step)], *steps[steps.index(step) + 1 :], **options)
    assert all(part in report for part in parts), report


@pytest.mark.parametrize(
    "step, missing", [(DONE, "tcgen05.commit, or the wait"), (AFTER, "tcgen05.fence::after_thread_sync is missing")]
)
def test_an_accumulator_is_read_after_its_commit(step, missing):
    needs([mma(), SYNC, DONE, AFTER, ld(), WAIT_LD], step, RACE, "tcgen05.ld", missing, "other access is tcgen05.mma")


def test_a_commit_covers_only_its_own_threads_earlier_work():
    end = wait("full", 0), AFTER, ld(), WAIT_LD
    run(SECOND_WARP, mma(by="p"), commit(by="p"), *end)
    assert RACE in fault(SECOND_WARP, mma(by="p"), SYNC, commit(), *end)
    assert RACE in fault(commit(), mma(), *end)


@pytest.mark.parametrize(
    "step, missing",
    [
        (WAIT_ST, "tcgen05.wait::st is missing"),
        (BEFORE, "tcgen05.fence::before_thread_sync"),
        (SYNC, "tcgen05.wait::st, or a barrier after it,"),
        (AFTER, "tcgen05.fence::after_thread_sync"),
    ],
)
@pytest.mark.parametrize("reader", [mma(rest="1"), mma(a="[base]", d="base + 64")])
def test_a_product_reads_what_warps_stored(step, missing, reader):
    needs([st(value="0"), WAIT_ST, BEFORE, SYNC, AFTER, reader, DONE], step, RACE, missing)


@pytest.mark.parametrize("step, missing", [(BEFORE, "before_thread_sync"), (SYNC, "tcgen05.ld")])
def test_an_accumulator_is_overwritten_after_its_readers(step, missing):
    again = commit("empty"), wait("empty", 0)
    needs([mma(), finish(), BEFORE, SYNC, AFTER, mma(), *again], step, RACE, missing)


def test_a_warp_needs_only_its_own_waits():
    needs([st(), WAIT_ST, ld(), WAIT_LD], WAIT_ST, RACE, "tcgen05.wait::st is missing")
    steps = [st(), WAIT_ST, ld(), WAIT_LD, st(value="7"), WAIT_ST, WAIT_LD]
    needs(steps, WAIT_LD, RACE, "tcgen05.wait::ld is missing")


def test_loaded_registers_are_used_after_the_wait():
    steps = [st(), WAIT_ST, ld(), WAIT_LD, "add.u32 t, r3, 1;", WAIT_LD]
    needs(steps, WAIT_LD, "a register is touched while the tcgen05.ld that fills it")


def test_fences_may_be_waived_but_waits_may_not():
    steps = [st(value="0"), WAIT_ST, SYNC, mma(rest="1"), DONE, ld(), WAIT_LD]
    needs(steps, WAIT_ST, RACE, strict_tcgen05=False)
    assert "thread_sync" in fault(*steps)


def test_two_warps_may_store_the_same_values():
    run(st(value="lanes"), WAIT_ST, ld(), WAIT_LD, threads=256)
    assert RACE in fault(st(), WAIT_ST, threads=256)


def test_one_threads_work_runs_in_order_but_for_different_accumulators():
    run(COPY, mma(a="[base + 64]"), COPY, mma(a="[base + 64]", rest="1"), finish())
    narrower = mma(instruction(n=16), rest="1")
    again = commit("empty"), wait("empty", 0)
    needs([mma(), DONE, AFTER, narrower, *again], DONE, RACE, "tcgen05.commit")


def test_fences_extend_that_order_to_another_thread():
    steps = [COPY, BEFORE, SYNC, AFTER, SECOND_WARP, mma(a="[base + 64]", by="p"), commit(by="p"), wait("full", 0)]
    needs([*steps, commit("empty"), wait("empty", 0)], BEFORE, RACE, "tcgen05.cp")


def test_a_relaxed_arrival_orders_tensor_memory():
    relaxed = "@leader mbarrier.arrive.relaxed.cluster.shared::cta.b64 _, [empty];"
    last = when("p", wait("empty", 0), AFTER, mma(rest="1", by="p"), commit(by="p"))
    first = st(value="0"), WAIT_ST, BEFORE, "setp.lt.u32 p, tid, 128; @p bar.sync 1, 128;"
    run(
        "setp.lt.u32 p, tid, 128;",
        when("p", *first, relaxed),
        "setp.eq.u32 p, tid, 128;",
        last,
        threads=160,
        end=wait("full", 0) + CLOSE,
    )
    run(mma(), finish(), end=CLUSTER_MEET + dealloc())


@pytest.mark.parametrize("reader", [mma(), COPY])
def test_shared_operands_are_refilled_after_the_commit(reader):
    refill = "@leader st.shared.b32 [data + 16], 5;"
    parts = "race in shared memory", "that the tensor core reads", "tcgen05.commit, or the wait"
    needs([reader, commit(), wait("full", 0), refill, wait("full", 0)], wait("full", 0), *parts)


@pytest.mark.parametrize("reader", [mma(), COPY])
def test_shared_operands_need_a_proxy_fence(reader):
    needs(["@leader st.shared.b32 [data + 16], 5;", FENCE, reader, DONE], FENCE, "no fence.proxy.async")


def test_a_pairs_product_reads_the_peers_shared_memory():
    steps = [when("second", "@leader st.shared.b32 [data + 4096], 5;"), FENCE, MEET, mma(PAIR), finish(2)]
    needs(steps, MEET, "race in shared memory", "of CTA 1", ctas=2)


def test_memory_is_written_before_it_is_read():
    needs([st(), WAIT_ST, ld(), WAIT_LD], st(), "tcgen05.ld", "never written", "column 384")
    assert "never written" in fault(mma(rest="1"), DONE)


def test_a_warp_keeps_to_its_lanes():
    assert "reaches lane 0 of tensor memory, but warp 1 has only lanes 32 to 63" in fault(
        "setp.lt.u32 p, tid, 64;", when("p", st("base"))
    )
    assert "lane 16 of tensor memory, which is not a multiple of 32" in fault(when("low", st("own + 0x100000")))
    assert "the lanes of a warp disagree" in fault("add.u32 t, own, %laneid;", st("t"))


def test_accesses_keep_to_the_allocation():
    run(st("own + 96"), WAIT_ST)
    for step in st("own + 97"), mma(d="base + 97"), COPY.replace("+ 64", "+ 121"):
        assert "reaches column 512 of tensor memory, but the CTA holds columns 384 to 511" in fault(step)
    assert "reaches column 0" in fault(st("lanes"))
    assert "the CTA holds none" in fault(CLOSE, SYNC, st(), end="")


def test_memory_is_freed_after_its_work():
    needs([mma(), DONE], DONE, RACE, "tcgen05.dealloc", "frees", "tcgen05.commit")
    needs([st(), WAIT_ST, SYNC, dealloc()], WAIT_ST, RACE, "frees", "tcgen05.wait::st", end="")
    run(st(), WAIT_ST, SYNC, dealloc(), end="")
    assert "tcgen05.dealloc" in fault(st(), WAIT_ST, dealloc(), end="")


def test_a_pair_frees_after_both_have_finished():
    work = mma(PAIR), finish(2)
    run(*work, ctas=2)
    report = fault(*work, ctas=2, end=SYNC + dealloc())
    assert RACE in report and "frees lane 0, column 384 of CTA 1" in report


def test_a_pair_allocates_and_frees_together():
    report = fault(ctas=2, end=when("first", dealloc()) + MEET + when("second", dealloc()))
    assert "deadlock" in report and "for a warp of the pair's other CTA" in report
    assert "the CTAs of a pair disagree" in fault(ctas=2, start=when("first", alloc(64)) + when("second", alloc()))
    assert "two of this CTA are here" in fault(ctas=2, start=alloc().replace("@low", ""))


def test_a_cta_outlives_what_its_peer_sends_it():
    assert "still allocated when the CTA exits" in fault("@second exit;", mma(PAIR), DONE, ctas=2)
    late = dealloc(), "mapa.shared::cluster.u32 t, empty, 1;", commit("t"), when("second", wait("empty", 0))
    needs(list(late), late[-1], "CTA 1, which may have exited", ctas=2, end="")


def test_allocations():
    assert "128 columns of tensor memory from tcgen05.alloc" in fault(end="")
    assert "frees 64 columns of tensor memory at address 0x180, which is no allocation" in fault(end=dealloc(64))
    assert "has given up its permit" in fault(alloc())
    for columns in 16, 48, 1024:
        assert "a power of two from 32 to 512" in fault(start=alloc(columns))
    take = "@low ld.shared.b32 base, [slot]; bar.warp.sync -1;"
    run(start=alloc(512) + take + dealloc(512) + alloc(32) + take, end=dealloc(32))
    assert "may not ask for more than the 32" in fault(start=alloc(32) + take + alloc(64))
    assert "already holds all 512" in fault(start=alloc(256) + take + alloc(256) + take + alloc(32))


def test_a_kernel_has_one_cta_group():
    assert "mixes cta_group::1 with cta_group::2" in fault(mma().replace("GROUP", "cta_group::1"), ctas=2)
    assert "needs pairs of CTAs, but the cluster has 1" in fault(start=OPEN.replace("GROUP", "cta_group::2"))


def test_a_commit_names_the_space_of_a_shared_address():
    bare = commit().replace(".shared::cluster", ""), wait("full", 0)
    run(*bare, strict_tcgen05=False)
    assert "needs '.shared::cluster'" in fault(*bare)
