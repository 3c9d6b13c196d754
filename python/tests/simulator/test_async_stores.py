"""`st.async`, which writes to a CTA of the cluster and counts the bytes on its mbarrier."""

import numpy as np
import pytest
from inline_ptx import PUBLISH, READ, SYNC, assert_race, expect, fault, init, run, wait, when

STORE = "st.async.shared::cluster.mbarrier::complete_tx::bytes"
START = init("full", 1) + expect("full", 128)
WAIT = wait("full", 0)


def send(form=".b32", place="own", value="id", barrier="other"):
    return when(
        "low",
        f"""{{ .reg .b32 other, there, signal; xor.b32 other, rank, 1; mapa.shared::cluster.u32 there, {place}, other;
        mapa.shared::cluster.u32 signal, full, {barrier}; {STORE}{form} [there], {value}, [signal]; }}""",
    )


def test_each_cta_receives_the_others_words():
    out = run(START, PUBLISH, send(), WAIT, READ, ctas=2)
    np.testing.assert_array_equal(out, np.tile(np.arange(32), (2, 2)) + np.array([[64], [0]]))


def test_a_vector_counts_all_its_bytes():
    start = init("full", 1) + expect("full", 512) + "mad.lo.u32 own, %laneid, 16, data;"
    out = run(start, PUBLISH, send(".v4.b32", value="{tid, tid, tid, id}"), WAIT, "add.u32 own, own, 12;", READ, ctas=2)
    np.testing.assert_array_equal(out, np.tile(np.arange(32), (2, 2)) + np.array([[64], [0]]))


def test_only_the_mbarrier_tells_that_the_words_have_come():
    filled = when("low", "st.shared.b32 [own], -1;") + "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"
    assert run(START, filled, send(), WAIT, READ, ctas=2).min() == 0
    assert_race(fault(START, filled, send(), SYNC, READ, WAIT, ctas=2), "st.async", "ld.shared")


@pytest.mark.parametrize(
    "steps, problem",
    [
        ((START, SYNC, send(), WAIT), "may not have started"),
        ((START, PUBLISH, send()), "exit"),
        ((START, PUBLISH, send(barrier="rank"), WAIT), "needs its mbarrier in the CTA that it writes to"),
        ((init("full", 1), expect("full", 256), PUBLISH, send(), WAIT), "256 bytes expected and 128 landed"),
    ],
)
def test_faults(steps, problem):
    assert problem in fault(*steps, ctas=2)
