"""mbarriers and warp roles, in hand-written PTX. Each fault has a twin that differs only by what makes it right."""

import numpy as np
import pytest
from inline_ptx import (
    CLUSTER_MEET,
    PUBLISH,
    READ,
    SYNC,
    WRITE,
    arrive,
    assert_race,
    expect,
    fault,
    init,
    run,
    wait,
    when,
)
from numpy.testing import assert_array_equal

LANES = np.arange(32)
START = init("full", 32) + init("empty", 32) + SYNC


@pytest.mark.parametrize("writer, reader", [("low", "high"), ("high", "low")])
def test_an_arrival_releases_what_came_before_it_and_no_more(writer, reader):
    consume = when(reader, wait("full", 0), READ)
    out = run(START, when(writer, WRITE, arrive("full")), consume).reshape(2, 32)
    assert_array_equal(out[int(reader == "high")], LANES + 32 * (writer == "high"))
    assert "race in shared memory" in fault(START, when(writer, arrive("full"), WRITE), consume)
    assert "race in shared memory" in fault(START, when(writer, WRITE, arrive("full")), when(reader, READ))


def test_a_buffer_is_handed_to_and_fro():
    def ring(use):
        produce = [wait("empty", 1 - i % 2) + f"st.shared.b32 [own], {10**i};" + arrive("full") for i in range(5)]
        return START, when("low", *produce), when("high", *(wait("full", i % 2) + use for i in range(5)))

    add = "ld.shared.b32 t, [own]; add.u32 result, result, t;"
    assert_array_equal(run(*ring(add + arrive("empty")))[0, 32:], 11111)
    assert "race in shared memory" in fault(*ring(arrive("empty") + add))


def test_a_wrong_phase_is_a_deadlock_with_the_numbers():
    run(START, when("low", arrive("full")), SYNC, wait("full", 0))
    report = fault(START, when("low", arrive("full")), SYNC, wait("full", 1))
    assert "deadlock" in report
    assert "warps 0-1: waiting in mbarrier.try_wait" in report
    assert "parity 1 to end; the mbarrier at byte 8192 of shared memory is in phase 1, with 32 of 32 arrivals" in report


def test_a_missing_arrival_is_a_deadlock_with_the_numbers():
    run(START, when("leader", arrive("full", 32)), wait("full", 0))
    assert "phase 0, with 1 of 32 arrivals pending" in fault(START, when("leader", arrive("full", 31)), wait("full", 0))
    assert "count of 33, but the mbarrier" in fault(START, when("leader", arrive("full", 33)))


def test_bytes_that_never_come_are_a_deadlock():
    run(init("full", 1), SYNC, expect("full", 0), wait("full", 0))
    assert "16 bytes expected and 0 landed" in fault(init("full", 1), SYNC, expect("full", 16), wait("full", 0))


def test_a_test_does_not_block():
    def passes(parity):
        ask = f"{{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [full], {parity}; selp.b32 result, 1, 0, p; }}"
        return run(START, ask)

    assert passes(1).all() and not passes(0).any()


@pytest.mark.parametrize(
    "before, problem",
    [
        (init("empty", 1) + SYNC, "which is not initialised"),
        (init("full", 1), "which may not be initialised yet: a barrier is missing"),
        (START + "@leader mbarrier.inval.shared::cta.b64 [full];" + SYNC, "which has been invalidated"),
        (START + "@leader st.shared.b32 [full], 0;" + SYNC, "which has been overwritten"),
        (init("full", 0), "counts 1 to 1048575 arrivals, not 0"),
        (init("full + 4", 1), "misaligned"),
    ],
)
def test_an_mbarrier_must_be_initialised(before, problem):
    assert problem in fault(before, wait("full", 1))
    run(before.replace("+ 4", "").replace("], 0;", "], 1;"), SYNC, START, wait("full", 1))


def test_an_arrival_can_wait_for_the_threads_copies():
    def copy(offset):
        return f"cp.async.ca.shared.global [own + {offset}], [mine], 4;"

    signal = "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [full];"
    keep = "ld.global.b32 result, [mine];"
    produce = when("low", keep, copy(0), signal, copy(128))
    assert_array_equal(run(START, produce, when("high", wait("full", 0), READ))[0, 32:], LANES)
    for early in READ, wait("full", 0) + "ld.shared.b32 result, [own + 128];":
        assert_race(fault(START, produce, when("high", early)), "cp.async.ca", "ld.shared")


ARRIVE_AT_FIRST = "mapa.shared::cluster.u32 t, full, 0; mbarrier.arrive.shared::cluster.b64 _, [t], 1;"


def test_an_arrival_reaches_another_cta():
    refill = "mapa.shared::cluster.u32 t, own, 1; st.shared::cluster.b32 [t], -1;"
    options = {"ctas": 2, "threads": 32}
    start, release = init("full", 32) + PUBLISH, when("second", WRITE, ARRIVE_AT_FIRST)
    run(start, release, when("first", wait("full", 0), refill), CLUSTER_MEET, **options)
    assert "race in shared memory" in fault(start, release, when("first", refill), CLUSTER_MEET, **options)


def test_a_peers_mbarrier_must_be_published_and_awaited():
    release, acquire = when("second", when("low", ARRIVE_AT_FIRST)), when("first", wait("full", 0))
    run(START, PUBLISH, release, acquire, ctas=2)
    run(START, PUBLISH, release, CLUSTER_MEET, ctas=2)
    assert "may not have started" in fault(START, release, acquire, ctas=2)
    assert "fence.mbarrier_init and a cluster barrier" in fault(START, CLUSTER_MEET, release, acquire, ctas=2)
    assert "may have exited" in fault(START, PUBLISH, release, ctas=2)


def test_named_barriers_hand_over_between_roles():
    produce = when("low", WRITE, "bar.arrive 3, 64;")
    assert_array_equal(run(produce, when("high", "bar.sync 3, 64;", READ))[0, 32:], LANES)
    assert "race in shared memory" in fault(produce, when("high", READ, "bar.sync 3, 64;"))


def budgets(producer, consumers):
    return (
        "setp.ge.u32 low, tid, 256; setp.lt.u32 high, tid, 256;",
        when("low", f"setmaxnreg.dec.sync.aligned.u32 {producer};"),
        when("high", f"setmaxnreg.inc.sync.aligned.u32 {consumers};"),
        SYNC,
    )


def test_register_budgets_must_fit_the_pool():
    options = {"threads": 384, "attributes": '"nvvm.maxnreg"="168"'}
    run(*budgets(40, 232), **options)
    run(*budgets(24, 240), **options)
    report = fault(*budgets(40, 240), **options)
    assert "deadlock" in report
    assert "to go from 168 registers to 240, but the CTA's pool of 64512 has 256 free" in report
    assert "cannot go from 168 registers to 160" in fault(*budgets(40, 160), **options)
    assert "cannot go from 168 registers to 176" in fault(*budgets(176, 168), **options)
    assert "a multiple of 8 from 24 to 256" in fault(*budgets(44, 168), **options)
