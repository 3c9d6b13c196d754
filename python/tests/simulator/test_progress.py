"""Programs that wait for each other end, waits that cannot end are errors, and Ctrl-C stops the rest."""

import re

import numpy as np
import pytest
from features import needs_nvidia
from numpy.testing import assert_array_equal

import tilewright as tw
import tilewright.language as tl

pytestmark = [pytest.mark.usefixtures("simulator"), pytest.mark.filterwarnings("error")]


@tw.jit
def relay(flags, values, step, last):
    """Each program adds one to the value of the program `step` away, unless it is `last`."""
    me = tl.program_id(0)
    value = 0
    if me != last:
        while tl.atomic_add(flags + me + step, 0) == 0:
            pass
        value = tl.load(values + me + step) + 1
    tl.store(values + me, value)
    tl.debug_barrier()
    tl.atomic_xchg(flags + me, 1)


@pytest.mark.parametrize("step, last", [(-1, 0), (1, 99)], ids=["for_earlier", "for_later"])
def test_a_chain_of_waits(step, last):
    flags, values = np.zeros((2, 100), np.int32)
    relay[100,](flags, values, step, last)
    assert_array_equal(values, abs(np.arange(100) - last))


def test_grid_wide_barriers():
    @tw.jit
    def rotate(values, arrived, rounds):
        me, count = tl.program_id(0), tl.num_programs(0)
        for turn in range(rounds):
            value = tl.load(values + turn % 2 * count + (me + 1) % count)
            tl.store(values + (turn + 1) % 2 * count + me, value)
            tl.debug_barrier()
            tl.atomic_add(arrived, 1)
            while tl.load(arrived, volatile=True) < (turn + 1) * count:
                pass
            tl.debug_barrier()

    values = np.tile(np.arange(132, dtype=np.int32), (2, 1))
    rotate[132,](values, np.zeros(1, np.int32), 4, launch_cooperative_grid=True)
    assert_array_equal(values[0], np.roll(np.arange(132), -4))


def test_a_wait_that_counts_and_looks_at_each_flag_in_turn():
    @tw.jit
    def gather(flags, seen):
        count = tl.num_programs(0)
        tl.atomic_xchg(flags + tl.program_id(0), 1)
        tries, streak = 0, 0
        while streak < count:
            streak = (streak + 1) * tl.load(flags + tries % count, volatile=True)
            tries += 1
        tl.store(seen + tl.program_id(0), streak)

    flags, seen = np.zeros((2, 40), np.int32)
    gather[40,](flags, seen, num_warps=1)
    assert_array_equal(seen, 40)


def test_programs_that_wait_for_each_other_forever():
    @tw.jit
    def handshake(flags, SIGNALS_FIRST: tl.constexpr):
        me = tl.program_id(0)
        if SIGNALS_FIRST:
            tl.atomic_xchg(flags + me, 1)
        while tl.atomic_add(flags + 1 - me, 0) == 0:
            pass
        tl.atomic_xchg(flags + me, 2)

    flags = np.zeros(2, np.int32)
    handshake[2,](flags, True)
    assert_array_equal(flags, 2)
    with pytest.raises(RuntimeError, match=r"test_progress.py:\d+:\d+: error: deadlock") as caught:
        handshake[2,](np.zeros(2, np.int32), False)
    assert "this loop waits for element 1 of 'flags' to change" in str(caught.value)
    assert "program (1, 0, 0) waits for element 0 of 'flags'" in str(caught.value)


def test_a_wait_for_more_programs_than_any_gpu_holds():
    flags, values = np.zeros((2, 100_000), np.int32)
    with pytest.raises(RuntimeError, match=r"(?s)deadlock.*holds \d+ programs .* more cannot start"):
        relay[100_000,](flags, values, 1, 99_999)


def test_a_long_loop_on_one_address_is_no_deadlock():
    @tw.jit
    def repeat(x, out, trips):
        total = 0
        for _ in range(trips):
            total += tl.load(x, volatile=True)
        tl.store(out + tl.program_id(0), total)

    out = np.zeros(4, np.int32)
    repeat[4,](np.full(1, 3, np.int32), out, 5000, num_warps=1)
    assert_array_equal(out, 15000)


@tw.jit
def meet(out, TEXT: tl.constexpr):
    code: tl.constexpr = "{ .reg .pred low; mov.u32 $0, %tid.x; setp.lt.u32 low, $0, 32; " + TEXT + " }"
    i = tl.arange(0, 128)
    tl.store(out + i, tl.inline_asm_elementwise(code, "=r,r", [i], tl.int32, False, 1))


@needs_nvidia
@pytest.mark.parametrize(
    "faulty, sound, expected",
    [
        (
            "@low bar.sync 1, 128; @!low bar.sync 2, 128;",
            "@low bar.sync 1, 32; @!low bar.sync 2, 96;",
            "deadlock.*warp 0: waiting in bar.sync at .*test_progress.py.* barrier 1, which has 32 of 128 threads"
            ".*warps 1-3: .* barrier 2, which has 96 of 128 threads",
        ),
        (
            "@low bar.sync 0; @!low bar.sync 0;",
            "@low barrier.sync 0; @!low barrier.sync 0;",
            "divergent barrier.*by different instructions.*warp 0: waiting in bar.sync at .*test_progress.py",
        ),
        (
            "@low bar.sync 1, 128; @!low bar.sync 1, 96;",
            "@low bar.sync 1, 128; @!low bar.sync 1, 128;",
            "divergent barrier.*disagree on how many",
        ),
    ],
    ids=["deadlock", "two_instructions", "two_counts"],
)
def test_barriers_that_warps_disagree_on(faulty, sound, expected):
    out = np.zeros(128, np.int32)
    meet[1,](out, sound)
    assert_array_equal(out, np.arange(128))
    with pytest.raises(RuntimeError, match=re.compile(expected, re.DOTALL)):
        meet[1,](out, faulty)


def test_ctrl_c(run_python):
    script = """
        import signal, threading, time
        import numpy as np, pytest
        import tilewright as tw, tilewright.language as tl

        @tw.jit
        def count(ticks, limit):
            while tl.atomic_add(ticks, 1) < limit:
                pass

        def press(ticks):
            while ticks[0] < 1000:
                time.sleep(0.01)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        for programs in (1, 50):
            ticks = np.zeros(1, np.int64)
            threading.Thread(target=press, args=[ticks]).start()
            with pytest.raises(KeyboardInterrupt):
                count[programs,](ticks, 2**62)
        ticks[0] = 0
        count[1,](ticks, 9)
        print(ticks[0])
    """
    assert run_python(script).stdout == "10\n"
