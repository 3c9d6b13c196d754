"""The autotuner's search. On the mock driver, a launch takes 1 ms for each program and changes no memory."""

import json
import math

import numpy as np
import pytest
import test_autotune
from test_autotune import blocks, bump, grid

import tilewright as tw
import tilewright.language as tl
from tilewright.runtime.errors import AutotunerError
from tilewright.runtime.tuning.race import race
from tilewright.runtime.tuning.snapshot import updated_in_place
from tilewright.tools.tensor_descriptor import TensorDescriptor

run = test_autotune.run


def test_losers_get_few_runs():
    times, runs = [1.0, 2.0, math.inf, 1.2, 0.99], [0] * 5

    def time(candidate, count):
        runs[candidate] += count
        return [times[candidate]] * 3

    assert race(5, time) == (4, [[ms] * 3 for ms in times])
    assert runs[1] == runs[2] == 3 < runs[3] < 10 < runs[0] and runs[0] == runs[4]


def test_a_clock_that_slows_does_not_bring_a_loser_back():
    slowing = iter([1] * 5 + [2] * 6)
    assert race(3, lambda candidate, _: [[1.5, 1.01, 1.0][candidate] * next(slowing)])[0] == 2


def test_if_nothing_fits_the_first_wins():
    assert race(2, lambda *_: [math.inf])[0] == 0


def test_configurations_compile_side_by_side_and_once(run):
    run("""
        import os, threading
        os.sched_getaffinity = lambda _: range(3)
        meeting, original, threads = threading.Barrier(3, timeout=60), tw._C.compile, []

        def compile(*args, **kwargs):
            threads.append(threading.current_thread())
            meeting.wait()
            return original(*args, **kwargs)

        tw._C.compile = compile
        hook = lambda given: threads.append(None) if threading.current_thread() != threading.main_thread() else None
        tw.autotune(blocks(4, 8, 16, 32, pre_hook=hook), [])(bump)[grid](x, 64)
        assert len(set(threads)) == len(threads) == 3 and last.grid[0] == 2
    """)


@tw.jit
def touch(source, target, counter, pair, blocks, unused, table, INDIRECT: tl.constexpr):
    tl.store(target, tl.load(source))
    tl.atomic_add(counter, 1)
    tl.store(pair[1], tl.load(pair[0]) + tl.load(pair[1]))
    blocks.store([0], blocks.load([4]))
    if INDIRECT:
        tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1)


@pytest.mark.parametrize("is_aliased, indirect", [(False, False), (True, False), (False, True)])
def test_which_arrays_are_saved(simulator, is_aliased, indirect):
    a, b, c, d, e, f, g = (tw.to_device(np.zeros(8, np.float32)) for _ in range(7))
    arrays = a, a if is_aliased else b, c, (d, e), TensorDescriptor.from_tensor(f, [4]), g, np.zeros(1, np.int64)
    kernel = touch.warmup(*arrays, indirect, grid=(1,))
    names = {use.name for use in updated_in_place(kernel._uses(dict(zip(touch.arg_names, arrays, strict=False))))}
    more = {"source", "pair[0]", "table"} if indirect else {"target"} if is_aliased else set()
    assert names == {"counter", "pair[1]", "blocks"} | more


@pytest.mark.parametrize("timer", ["", ", do_bench=lambda launch, quantiles: launch() or 1.0"])
def test_every_run_starts_from_the_users_values(run, timer):
    run(f"""
        import ctypes
        memory, seen = (ctypes.c_float * 64).from_address(x.data_ptr()), []

        def as_the_kernel_would(metadata):
            seen.append(memory[5])
            memory[5] += 1

        tw.knobs.runtime.launch_exit_hook.add(as_the_kernel_would)
        tw.autotune(blocks(8, 16), []{timer})(bump)[grid](x, 64)
        assert len(seen) > 2 and set(seen) == {{1}} and x.numpy()[5] == 2
        assert mock.variable("Allocations").value == 1
    """)


def test_a_loser_leaves_nothing_in_an_output(run):
    run("""
        import ctypes
        memory = (ctypes.c_float * 64).from_address(x.data_ptr())

        @tw.jit
        def mark(out, n, BLOCK: tl.constexpr):
            tl.store(out + tl.program_id(0), 5)

        tw.knobs.runtime.launch_exit_hook.add(lambda _: [memory.__setitem__(i, 5) for i in range(last.grid[0])])
        tw.autotune(blocks(8, 32), [])(mark)[grid](x, 64)
        assert x.numpy().tolist() == [5] * 2 + [1] * 62
    """)


def test_a_read_only_array_is_not_put_back(simulator, tmp_path):
    np.ones(8, np.float32).tofile(tmp_path / "x")
    x = np.memmap(tmp_path / "x", np.float32, "r")
    assert tw.autotune(blocks(8, 16), [], check=True)(bump)[(1,)](x, 0) and (x == 1).all()


def test_a_thread_that_outlives_the_main_one_can_tune(run):
    source = """
        import threading

        def serve():
            threading.main_thread().join()
            tw.autotune(blocks(8, 32), [])(bump)[grid](x, 64)
            print(last.grid[0])

        threading.Thread(target=serve).start()
    """
    assert run(source).stdout == "2\n"


def test_hooks_of_one_name_are_not_confused(run):
    source = """
        configs = [tw.Config({"BLOCK": 8}, pre_hook=lambda given: None) for _ in range(2)]
        times = iter([2, 1])
        tuned = tw.autotune(configs, [], do_bench=lambda launch, quantiles: next(times))(bump)
        tuned[grid](x, 64)
        assert tuned.best_config is configs[1]
    """
    run(source)
    run(source)


def test_an_array_too_large_to_save_is_a_warning(run):
    run("""
        mock.variable("MemoryLimit").value = 100
        with pytest.warns(RuntimeWarning, match="no memory to save 'x', so tuning 'bump' may change it"):
            tw.autotune(blocks(8, 16), [], do_bench=lambda launch, quantiles: 1)(bump)[grid](x, 64)
    """)


def test_a_search_leaves_the_result_of_one_launch(dev):
    x = dev.put(np.full(100, 5, np.float32))
    tw.autotune(blocks(4, 32, 64), ["n"], check=True)(bump)[grid](x, 100)
    assert (dev.get(x) == 6).all()


@tw.jit
def total(x, out, n, BLOCK: tl.constexpr):
    """It forgets the end of an array that is no multiple of BLOCK."""
    acc = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n // BLOCK * BLOCK, BLOCK):
        acc += tl.load(x + start + tl.arange(0, BLOCK))
    tl.store(out + 2, tl.sum(acc))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
def test_a_configuration_that_disagrees_is_named(dev, rng, dtype):
    values = rng.integers(1, 9, 96) + (dtype != np.int32) * rng.random(96)
    x, out = dev.put(values.astype(np.float32)), dev.put(np.array([60000, 7, 7], dtype))
    with pytest.raises(AutotunerError, match=r"\(BLOCK: 64, .* of 'total' disagrees with 3 others: element 2 of 'out'"):
        tw.autotune(blocks(64, 8, 16, 32), [], check=True)(total)[(1,)](x, out, 96)
    assert dev.get(out).tolist() == [60000, 7, 7]
    tw.autotune(blocks(8, 16, 32), [], check=True)(total)[(1,)](x, out, 96)
    assert dev.get(out)[2] == pytest.approx(values.sum(), rel=1e-3)


def test_a_check_may_have_a_tolerance_or_come_from_the_environment(dev, monkeypatch):
    x, out = dev.put(np.ones(66, np.float32)), dev.put(np.zeros(3, np.float32))
    tw.autotune(blocks(2, 64), [], check=0.05)(total)[(1,)](x, out, 66)
    monkeypatch.setenv("TILEWRIGHT_CHECK_TUNING", "1")
    with pytest.raises(AutotunerError, match=r"disagrees with \(BLOCK: 2, .* is 64.0, not 66.0, and 1 differ"):
        tw.autotune(blocks(2, 64), [])(total)[(1,)](x, out, 66)


def test_a_terminal_gets_a_progress_bar(run):
    source = """
        import sys
        sys.stderr.isatty = lambda: {}
        tw.autotune(blocks(8, 16), [], cache_results=False)(bump)[grid](x, 64)
    """
    shown = run(source.format(True)).stderr
    assert "tuning bump: compiling [####################] 2/2" in shown and "timing [##########          ] 1/2" in shown
    assert shown.endswith("\n\033[K") and not run(source.format(False)).stderr


@pytest.fixture
def tunes(run):
    """Whether a new process searches."""

    def tunes(n=64, sizes="4, 8, 32", more="", **variables):
        source = f"""
            tuned = tw.autotune(blocks({sizes}), ["n"], reset_to_zero=["x"]{more})(bump)
            tuned[grid](x, {n})
            assert tuned.best_config.kwargs["BLOCK"] == 32 and not x.numpy().any()
            print(last.count)
        """
        return int(run(source, **variables).stdout) > 1

    return tunes


def test_a_second_process_tunes_nothing(tunes):
    assert tunes() and not tunes() and not tunes(sizes="32, 8, 4")
    assert tunes(n=48) and tunes(sizes="32, 16") and not tunes()
    assert tunes(more=", cache_results=False") and tunes(TRITON_CACHE_AUTOTUNING=0)


#: A line in version 1 of the format, which every later release must read.
STORED = (
    '{"version": 1, "kernel": "bump", "gpu": "Mock GPU 0", "key": [64, "float32"], "source": "3746cb809e671f89", '
    '"candidates": "b97f3e906005c139", "config": {"BLOCK": 32, "num_warps": 4}, "ms": 2.0}\n'
)


def test_a_file_can_be_shipped(tunes, tmp_path):
    file = tmp_path / "tuning.jsonl"
    assert tunes() and not tunes(TILEWRIGHT_TUNING_FILE=file) and file.read_text() == STORED
    assert not tunes(TILEWRIGHT_TUNING_FILE=file, TILEWRIGHT_CACHE_DIR=tmp_path / "another machine")
    assert file.read_text() == STORED


def test_lines_that_are_of_no_use_are_passed_over_and_kept(tunes, tmp_path):
    changes = (
        {"version": 2},
        {"gpu": "another"},
        {"config": {"BLOCK": 5}},
        {"ms": []},
        {"config": {"BLOCK": 4, "num_warps": 4}},
    )
    text = "".join(json.dumps(json.loads(STORED) | change) + "\n" for change in changes) + STORED[:-20]
    (file := tmp_path / "tuning.jsonl").write_text(text)
    assert tunes(TILEWRIGHT_TUNING_FILE=file) and file.read_text() == text + "\n" + STORED


RANKS = """
import os, sys, torch.distributed as ranks
rank = int(not os.fork())
ranks.init_process_group("gloo", "file://" + os.environ["MEETING"], rank=rank, world_size=2)
timed = []

def tune(times, sizes=(8, 16, 32, 64), **options):
    def time(launch, quantiles):
        launch()
        timed.append(64 // last.grid[0])
        return 1 / times[timed[-1]]

    tuned = tw.autotune(blocks(*sizes), [], do_bench=time, distributed=True, **options)(bump)
    tuned[grid](x, 64)
    return tuned.best_config.kwargs["BLOCK"]

os.environ["TILEWRIGHT_CACHE_DIR"] += str(rank)
# Alone, rank 0 would take 8 and rank 1 would take 16.
speeds = [{8: 10, 16: 2, 32: 5, 64: 1}, {8: 8, 16: 9, 32: 5, 64: 1}][rank]
assert tune(speeds) == 8 and timed == [[8, 32, 8, 16], [16, 64, 8, 16]][rank]
# What one rank has stored serves both.
os.environ["TILEWRIGHT_CACHE_DIR"] += "new" * rank
assert tune(speeds) == 8 and len(timed) == 4
with pytest.raises([AutotunerError, ZeroDivisionError][rank], match="division by zero"):
    tune(speeds | {64: 0}, cache_results=False)
with pytest.raises(AutotunerError, match="have different configurations"):
    tune(speeds, (8, 16 << rank))
ranks.destroy_process_group()
sys.exit(0 if rank else os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_ranks_share_a_search_and_take_one_winner(run, tmp_path):
    pytest.importorskip("torch.distributed")
    run("from tilewright.runtime.errors import AutotunerError" + RANKS, MEETING=tmp_path / "meeting")
