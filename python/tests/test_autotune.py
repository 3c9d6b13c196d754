"""`@autotune` and `@heuristics`. Timings come from the mock driver, where a launch takes 1 ms for each program."""

import copy
import inspect
import math
import pickle
import sys
import textwrap

import numpy as np
import pytest

import tilewright as tw
import tilewright.language as tl
from tilewright.runtime import Autotuner
from tilewright.runtime.errors import AutotunerError
from tilewright.tools.tensor_descriptor import TensorDescriptor


@tw.jit
def bump(x, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK >= 8)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, i < n) + 1, i < n)


def grid(given):
    return (tw.cdiv(given["n"], given["BLOCK"]),)


def blocks(*sizes, **options):
    return [tw.Config({"BLOCK": size}, **options) for size in sizes]


def test_a_config():
    config = tw.Config({"A": 1, "B": 2}, num_warps=8)
    assert config.all_kwargs() == {"A": 1, "B": 2, "num_warps": 8, "num_ctas": 1, "num_stages": 3}
    assert str(config) == "A: 1, B: 2, num_warps: 8, num_ctas: 1, num_stages: 3, maxnreg: None"
    assert len({config, copy.deepcopy(config), pickle.loads(pickle.dumps(config))}) == 1
    assert config not in (tw.Config({"A": 1, "B": 2}), tw.Config({"A": 1, "B": 2}, 8, pre_hook=print), None)


@pytest.mark.parametrize("option, before", [("restore_value", 5), ("reset_to_zero", 0)])
def test_tuning_leaves_the_result_of_one_launch(dev, option, before):
    tuned = tw.autotune(blocks(4, 32, 64), ["n"], warmup=1, rep=1, cache_results=False, **{option: ["x"]})(bump)
    x = dev.put(np.full(100, 5, np.float32))
    tuned[grid](x, 100)
    assert (dev.get(x) == before + 1).all()
    assert tuned.configs_timings[tuned.configs[0]][0] == math.inf and tuned.best_config != tuned.configs[0]
    tuned[grid](x, 100)
    assert (dev.get(x) == before + 2).all()


def test_the_simulator_takes_the_first_that_fits_and_stores_nothing(simulator, monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    configs = [*blocks(4), *blocks(16, num_warps=64), *blocks(32, 64)]
    tuned = tw.autotune(configs, ["n"], do_bench=pytest.fail, cache_results=True)(tw.jit(bump.fn))
    x = np.zeros(100, np.float32)
    kernel = tuned[grid](x, 100)
    assert (x == 1).all() and tuned.best_config is configs[2] and kernel.src.constants[2,] == 32
    assert {path.suffix for path in tmp_path.rglob("*")} == {".kernel"}


def test_if_nothing_fits_the_launch_says_why(dev):
    with pytest.raises(tw.CompilationError, match="static_assert"):
        tw.autotune(blocks(2, 4), [])(bump)[grid](dev.put(np.zeros(4, np.float32)), 4)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python 3.10 keeps the frames")
@pytest.mark.parametrize("wrap", [lambda k: k, tw.heuristics({}), tw.autotune([tw.Config({}), tw.Config({}, 2)], [])])
def test_an_error_has_no_frame_of_ours(dev, wrap):
    @wrap
    @tw.jit
    def wrong(x):
        tl.store(x, undefined)

    for attempt in wrong[(1,)], wrong.warmup:
        with pytest.raises(tw.CompilationError) as raised:
            attempt(dev.put(np.zeros(1)))
        assert len(raised.traceback) == 1


def test_the_key_has_the_named_values_and_every_dtype(simulator):
    tuned = tw.autotune(blocks(8, 16), ["absent", "n"])(bump)
    for dtype, n in (np.float32, 3), (np.float32, 3), (np.int8, 3), (np.float32, 5):
        tuned[grid](np.zeros(8, dtype), n=n)
    assert list(tuned.cache) == [(3, "float32"), (3, "int8"), (5, "float32")]


def test_one_config_is_not_tuned(dev):
    seen = []
    tuned = tw.autotune(blocks(8, pre_hook=seen.append), ["n"], reset_to_zero=["x"], do_bench=pytest.fail)(bump)
    x = dev.put(np.ones(8, np.float32))
    tuned[grid](x, 8)
    assert (dev.get(x) == 2).all() and tuned.cache == {}
    assert [(given["x"], given["n"], given["BLOCK"], given["num_warps"]) for given in seen] == [(x, 8, 8, 4)]


def test_a_configs_hook_can_reshape_a_descriptor(dev):
    def reshape(given):
        given["source"].block_shape = [given["BLOCK"]]

    @tw.autotune(blocks(8, 16, pre_hook=reshape), [], warmup=1, rep=1)
    @tw.jit
    def head(out, source, BLOCK: tl.constexpr):
        tl.store(out + tl.arange(0, BLOCK), source.load([0]))

    out = dev.put(np.zeros(16, np.float32))
    head[(1,)](out, TensorDescriptor.from_tensor(dev.put(np.arange(16, dtype=np.float32)), [1]))
    assert dev.get(out)[:8].tolist() == list(range(8))


@pytest.mark.parametrize("top_k, kept", [(2, [32, 16]), (0.5, [32, 16]), (0.01, [32]), (1.0, [8, 16, 32])])
def test_pruning(top_k, kept):
    def early(configs, named, **keywords):
        assert list(named) == ["x"]
        return [config for config in configs if config.kwargs["BLOCK"] <= keywords["n"]]

    pruning = {"early_config_prune": early, "perf_model": lambda x, n, BLOCK, **rest: n / BLOCK, "top_k": top_k}
    tuned = tw.autotune(blocks(8, 16, 32, 64), ["n"], pruning)(bump)
    assert [kernel.src.constants[2,] for kernel in tuned.warmup(np.float32, n=40, grid=grid)] == kept
    with pytest.raises(AutotunerError, match="left no configuration of 'bump'"):
        tuned.warmup(np.float32, n=2, grid=grid)


def test_mistakes(dev):
    x = dev.put(np.zeros(8, np.float32))
    with pytest.raises(ValueError, match="the autotuner of 'bump' chooses 'BLOCK', 'num_warps'"):
        tw.autotune(blocks(8, 16), [])(bump)[grid](x, 8, BLOCK=8, num_warps=1)
    with pytest.raises(ValueError, match="'bump' has no parameter 'y' to reset"):
        tw.autotune(blocks(8, 16), [], reset_to_zero=["y"])(bump)[grid](x, 8)
    with pytest.raises(TypeError, match="write it above @jit"):
        tw.heuristics({})(bump.fn)


@pytest.mark.parametrize("tuner_outside", [False, True])
def test_heuristics_see_earlier_results(dev, tuner_outside):
    @tw.jit
    def total(out, a, BLOCK: tl.constexpr, B: tl.constexpr, C: tl.constexpr):
        tl.store(out, B * 100 + C)

    rules = tw.heuristics({"B": lambda given: given["a"] + 1, "C": lambda given: given["B"] * 2})
    tuner = tw.autotune(blocks(8, 16), ["a"], warmup=1, rep=1)
    kernel = tuner(rules(total)) if tuner_outside else rules(tuner(total))
    assert kernel.warmup(np.int32, 2, grid=(1,)) and not (kernel if tuner_outside else kernel.fn).cache
    out = dev.put(np.zeros(1, np.int32))
    kernel[(1,)](out, 2)
    assert dev.get(out)[0] == 306 and kernel.fn.fn is total


def test_a_subclass_can_supply_the_choice(dev):
    class Known(Autotuner):
        def run(self, *args, **kwargs):
            self.cache[args[1], str(args[0].dtype)] = tw.Config({"BLOCK": 128})
            return super().run(*args, **kwargs)

    assert list(inspect.signature(Autotuner).parameters)[:9] == [
        *("fn", "arg_names", "configs", "key", "reset_to_zero", "restore_value"),
        *("pre_hook", "post_hook", "prune_configs_by"),
    ]
    tuned = Known(bump, bump.arg_names, blocks(8, 16), ["n"], None, None)
    assert tuned[grid](dev.put(np.zeros(8, np.float32)), 8).src.constants[2,] == 128 and tuned.base_fn is bump.fn


TUNED = """
from test_autotune import blocks, bump, grid
mock.variable("MemoryLimit").value = 1 << 30
x = tw.to_device(np.ones(64, np.float32))
"""


@pytest.fixture
def run(run_on_mock, tmp_path):
    defaults = {"TILEWRIGHT_CACHE_DIR": tmp_path / "cache"}
    return lambda source, **variables: run_on_mock(TUNED + textwrap.dedent(source), **defaults | variables)


def test_the_fastest_wins_and_is_then_launched_alone(run):
    result = run(
        """
        tuned = tw.autotune(blocks(4, 8, 32, 16), ["n"], reset_to_zero=["x"])(bump)
        tuned[grid](x, 64)
        assert [timing[0] for timing in tuned.configs_timings.values()] == [float("inf"), 8, 2, 4]
        assert last.grid[0] == 2 and not x.numpy().any()
        before = last.count, mock.variable("Fills").value
        tuned[grid](x, 64)
        assert (last.count - 1, mock.variable("Fills").value) == before
        assert (mock.variable("Events").value, mock.variable("Allocations").value) == (0, 1)
        """,
        TRITON_PRINT_AUTOTUNING=1,
    )
    assert result.stdout.count("and chose BLOCK: 32,") == result.stdout.count("cannot use BLOCK: 4,") == 1


def test_hooks_surround_each_timed_launch(run):
    run("""
        calls, times = [], iter([3.0, 1.0])
        tuned = tw.autotune(
            blocks(4, 8, 16), [],
            pre_hook=lambda given, reset_only=False: calls.append(("pre", given["BLOCK"], reset_only)),
            post_hook=lambda given, exception: calls.append(("post", exception is not None)),
            do_bench=lambda launch, quantiles: launch() or next(times),
        )(bump)
        tuned[grid](x, 64)
        assert calls == [
            ("pre", 4, False), ("post", True), ("pre", 8, False), ("post", False), ("pre", 16, False), ("post", False),
            ("pre", 16, True),
        ]
    """)


def test_a_launch_runs_no_python_of_ours(run):
    run("""
        import sys
        from tilewright.tools.tensor_descriptor import TensorDescriptor

        @tw.autotune(blocks(8, 16), ["n"])
        @tw.heuristics({"EVEN": lambda given: given["n"] % given["BLOCK"] == 0})
        @tw.jit
        def head(out, source, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
            tl.store(out + tl.arange(0, 8), source.load([0]))

        source, files = TensorDescriptor.from_tensor(x, [8]), []
        head[grid](x, source, n=64)
        before = last.count
        sys.setprofile(lambda frame, event, _: event == "call" and files.append(frame.f_code.co_filename))
        head[lambda given: (1,)](x, source, n=64)
        sys.setprofile(None)
        assert last.count == before + 1 and files and not [file for file in files if tw.__path__[0] in file]
    """)


def test_a_launch_follows_changes_to_the_wrappers(dev):
    tuned = tw.heuristics({"n": lambda given: 8})(tw.autotune(blocks(8), [])(bump))
    x = dev.put(np.zeros(64, np.float32))
    tuned[(1,)](x, n=1)
    tuned.fn.configs[0].kwargs["BLOCK"], tuned.values["n"] = 32, lambda given: 20
    tuned[(1,)](x)
    assert dev.get(x).tolist() == [2] * 8 + [1] * 12 + [0] * 44
