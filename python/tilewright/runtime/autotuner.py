"""`@autotune` and `@heuristics`, which choose some of a launch's arguments.

Libraries subclass `Autotuner`, so its constructor, its attributes, the form of its keys and the methods `run`,
`_bench`, `prune_configs` and `check_disk_cache` are Triton's.
"""

from __future__ import annotations

import functools
import inspect
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .. import knobs, testing
from .._tracebacks import drop_own_frames, without_own_frames
from ..errors import CompileTimeAssertionFailure, TilewrightError, hides_frames
from ..frontend import KernelSource
from . import contents
from .config import Config
from .driver import driver
from .errors import AutotunerError, OutOfResources, PTXASError
from .interface import KernelInterface
from .tuning_cache import TuningRecord
from .wrappers import MockTensor

__all__ = ["Autotuner", "Config", "Heuristics", "OutOfResources", "PTXASError", "autotune", "heuristics"]

#: A configuration's timing is its median, and then the spread round that.
_QUANTILES = (0.5, 0.2, 0.8)

#: Held for a search. Searches keep state in the autotuner, and would spoil each other's timings.
_searching = threading.RLock()

#: NumPy takes longer to spell a dtype than a launch takes.
_spell = functools.lru_cache(typed=True)(str)


class Autotuner(KernelInterface):
    """A kernel that times its configurations for each new key, and from then on launches the fastest."""

    def __init__(
        self,
        fn: Any,
        arg_names: Sequence[str],
        configs: Sequence[Config] | None,
        key: Sequence[str],
        reset_to_zero: Iterable[str] | None,
        restore_value: Iterable[str] | None,
        pre_hook: Callable[..., object] | None = None,
        post_hook: Callable[..., object] | None = None,
        prune_configs_by: Mapping[str, Any] | None = None,
        warmup: float | None = None,
        rep: float | None = None,
        use_cuda_graph: bool = False,
        do_bench: Callable[..., Any] | None = None,
        cache_results: bool = False,
    ) -> None:
        self.fn = self.base_fn = fn
        while not inspect.isfunction(self.base_fn):
            self.base_fn = self.base_fn.fn
        self.arg_names = arg_names
        self.configs = configs or [Config({})]
        self.keys = key
        #: The choice for each key so far.
        self.cache: dict[tuple[Any, ...], Config] = {}
        self.cache_results = cache_results or knobs.autotuning.cache
        #: During a search, the positional arguments by name.
        self.nargs: Any = None

        self.reset_to_zero = list(reset_to_zero or ())
        self.restore_value = list(restore_value or ())
        self.restore_copies: dict[str, Any] = {}
        self.pre_hook = pre_hook or self._prepare_arguments
        self.post_hook = post_hook or self._restore_arguments
        self.user_defined_pre_hook = pre_hook is not None
        self.user_defined_post_hook = post_hook is not None

        pruning = prune_configs_by or {}
        self.early_config_prune = pruning.get("early_config_prune")
        self.perf_model = pruning.get("perf_model")
        self.configs_top_k = pruning.get("top_k", 1.0)

        self.num_warmups, self.num_reps, self.use_cuda_graph = warmup, rep, use_cuda_graph
        self._do_bench = do_bench

    @functools.cached_property
    def do_bench(self) -> Callable[..., Any]:
        """What times a configuration, as `do_bench(launch, quantiles=...)`."""
        rep = 100 if self.num_reps is None else self.num_reps
        if self.use_cuda_graph:
            return functools.partial(testing.do_bench_cudagraph, rep=rep)
        if self.num_warmups is None and self.num_reps is None:
            return self._do_bench or driver.active.get_benchmarker()
        return functools.partial(testing.do_bench, warmup=25 if self.num_warmups is None else self.num_warmups, rep=rep)

    @hides_frames
    def run(self, *args: Any, **kwargs: Any) -> Any:
        positional = dict(zip(self.arg_names, args, strict=False))
        try:
            if len(self.configs) == 1:
                config = self.configs[0]
            else:
                key = self._key_of(positional | kwargs)
                config = self.cache.get(key) or self._choose(key, positional, args, kwargs)
            self.best_config = config
            keywords = self._merge(kwargs, config)
            if config.pre_hook is not None:
                config.pre_hook(positional | keywords)
            return self.fn.run(*args, **keywords)
        except TilewrightError as error:
            drop_own_frames(error)
            raise

    @without_own_frames
    def warmup(self, *args: Any, **kwargs: Any) -> list[Any]:
        """Compiles each configuration that pruning leaves, and returns the kernels."""
        with _searching:
            self.nargs = dict(zip(self.arg_names, map(MockTensor.wrap_dtype, args), strict=False))
            try:
                configs = self.prune_configs(kwargs)
            finally:
                self.nargs = None
        return [self.fn.warmup(*args, **self._merge(kwargs, config)) for config in configs]

    def prune_configs(self, kwargs: Mapping[str, Any]) -> Sequence[Config]:
        """The configurations that are worth timing for `nargs` and `kwargs`."""
        configs = self.configs
        if self.early_config_prune:
            configs = list(self.early_config_prune(configs, self.nargs, **kwargs) or ())
            if not configs:
                raise AutotunerError(f"early_config_prune left no configuration of '{self.base_fn.__name__}'")
        if not (model := self.perf_model):
            return configs
        keep = self.configs_top_k
        if isinstance(keep, float) and keep <= 1:
            keep = int(keep * len(self.configs))
        if not isinstance(keep, int):
            raise TypeError(f"top_k must be an int, or a fraction of at most 1.0, not {keep!r}")
        if len(configs) <= keep:
            return configs
        return sorted(configs, key=lambda config: model(**self.nargs | self._merge(kwargs, config)))[: max(keep, 1)]

    def check_disk_cache(
        self, tuning_key: tuple[Any, ...], configs: Sequence[Config], bench_fn: Callable[[], object]
    ) -> bool:
        """Takes the choice from disk and returns True, or else calls `bench_fn` to make it, and stores its timings."""
        if driver.active.is_simulated():
            bench_fn()
            return False
        kernel = self.fn
        while not isinstance(kernel, KernelSource):
            kernel = kernel.fn
        record = TuningRecord(kernel, tuning_key, configs)
        if timings := record.load():
            self._settle(tuning_key, timings)
            return True
        bench_fn()
        record.store(self.configs_timings)
        return False

    def _key_of(self, given: dict[str, Any]) -> tuple[Any, ...]:
        """The values of `keys`, then the dtype of each argument that has one."""
        names = self._parameters
        values = [given[name] for name in self.keys if name in given and name in names]
        dtypes = [_spell(value.dtype) for name, value in given.items() if hasattr(value, "dtype") and name in names]
        return (*values, *dtypes)

    @functools.cached_property
    def _parameters(self) -> frozenset[str]:
        return frozenset(self.arg_names)

    def _merge(self, kwargs: Mapping[str, Any], config: Config) -> dict[str, Any]:
        chosen = config.all_kwargs()
        keywords = {**kwargs, **chosen}
        if len(keywords) < len(kwargs) + len(chosen):
            both = ", ".join(f"'{name}'" for name in chosen if name in kwargs)
            raise ValueError(f"the autotuner of '{self.base_fn.__name__}' chooses {both}, so a launch cannot pass that")
        return keywords

    def _choose(
        self, key: tuple[Any, ...], positional: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Config:
        with _searching:
            if key in self.cache:
                return self.cache[key]
            self.nargs = positional
            try:
                configs = self.prune_configs(kwargs)
                if kwargs.get("warmup"):
                    # Nothing may run, so this is no choice to remember.
                    return next((c for c in configs if _fits(self._bench(*args, config=c, **kwargs))), configs[0])
                search = functools.partial(self._search, key, configs, args, kwargs)
                if self.cache_results:
                    self.check_disk_cache(key, configs, search)
                else:
                    search()
                return self.cache[key]
            finally:
                self.nargs = None

    def _search(
        self, key: tuple[Any, ...], configs: Sequence[Config], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        start, timings = time.perf_counter(), {}
        for config in configs:
            timings[config] = self._bench(*args, config=config, **kwargs)
            if driver.active.is_simulated() and _fits(timings[config]):
                break
        self.bench_time = time.perf_counter() - start
        best = self._settle(key, timings)
        self.pre_hook(self.nargs | self._merge(kwargs, best), reset_only=True)
        if knobs.autotuning.print:
            print(f"tilewright: tuned '{self.base_fn.__name__}' for {key} in {self.bench_time:.2f} s, and chose {best}")

    def _settle(self, key: tuple[Any, ...], timings: dict[Config, Any]) -> Config:
        # If nothing fits, this is the first, whose launch then says why.
        self.configs_timings = timings
        self.cache[key] = min(timings, key=lambda config: _median(timings[config]))
        return self.cache[key]

    def _bench(self, *args: Any, config: Config, **meta: Any) -> Any:
        """The timing of `config`: infinite if it does not fit, and otherwise 0 where nothing can be timed."""
        keywords = self._merge(meta, config)
        named = self.nargs | keywords

        def launch() -> None:
            if config.pre_hook:
                config.pre_hook(named)
            self.pre_hook(named)
            failure = None
            try:
                self.fn.run(*args, **keywords)
            except Exception as error:
                failure = error
                raise
            finally:
                self.post_hook(named, exception=failure)

        try:
            if not (meta.get("warmup") or driver.active.is_simulated()):
                return self.do_bench(launch, quantiles=_QUANTILES)
            if config.pre_hook:
                config.pre_hook(named)
            self.fn.run(*args, **keywords | {"warmup": True})
            return [0.0] * len(_QUANTILES)
        except (OutOfResources, CompileTimeAssertionFailure, PTXASError) as error:
            if knobs.autotuning.print:
                print(f"tilewright: '{self.base_fn.__name__}' cannot use {config}\n{error}")
            return [math.inf] * len(_QUANTILES)

    def _prepare_arguments(self, arguments: Mapping[str, Any], reset_only: bool = False) -> None:
        for array in self._arrays(arguments, self.reset_to_zero).values():
            contents.zero(array)
        if not reset_only:
            arrays = self._arrays(arguments, self.restore_value)
            self.restore_copies = {name: contents.save(array) for name, array in arrays.items()}

    def _restore_arguments(self, arguments: Mapping[str, Any], exception: Exception | None) -> None:
        copies, self.restore_copies = self.restore_copies, {}
        for name, copy in copies.items():
            contents.restore(arguments[name], copy)

    def _arrays(self, arguments: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
        for name in names:
            if name not in self.arg_names:
                raise ValueError(f"'{self.base_fn.__name__}' has no parameter '{name}' to reset or restore")
        return {name: arguments[name] for name in names if arguments.get(name) is not None}


def _median(timing: Any) -> Any:
    """A user's `do_bench` may give one number in place of the quantiles."""
    return timing[0] if hasattr(timing, "__len__") else timing


def _fits(timing: Any) -> bool:
    return math.isfinite(_median(timing))


def autotune(
    configs: Sequence[Config],
    key: Sequence[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Iterable[str] | None = None,
    restore_value: Iterable[str] | None = None,
    pre_hook: Callable[..., object] | None = None,
    post_hook: Callable[..., object] | None = None,
    warmup: float | None = None,
    rep: float | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = False,
) -> Callable[[Any], Autotuner]:
    """Launches a kernel with the fastest of `configs`, timed anew when a dtype or an argument named in `key` changes.

    Timing runs the kernel many times. Arrays named in `reset_to_zero` are zeroed before each of those runs and after
    the last, and those in `restore_value` are put back after each. docs/tuning.md has the other arguments.
    """

    def decorate(fn: Any) -> Autotuner:
        return Autotuner(
            fn,
            _parameters_of(fn, "autotune"),
            configs,
            key,
            reset_to_zero,
            restore_value,
            pre_hook=pre_hook,
            post_hook=post_hook,
            prune_configs_by=prune_configs_by,
            warmup=warmup,
            rep=rep,
            use_cuda_graph=use_cuda_graph,
            do_bench=do_bench,
            cache_results=cache_results,
        )

    return decorate


class Heuristics(KernelInterface):
    """A kernel some of whose arguments are functions of the others."""

    def __init__(
        self, fn: Any, arg_names: Sequence[str], values: Mapping[str, Callable[[dict[str, Any]], Any]]
    ) -> None:
        self.fn = fn
        self.arg_names = arg_names
        self.values = values

    @hides_frames
    def run(self, *args: Any, **kwargs: Any) -> Any:
        known = dict(zip(self.arg_names, args, strict=False), **kwargs)
        for name, rule in self.values.items():
            known[name] = kwargs[name] = rule(known)
        try:
            return self.fn.run(*args, **kwargs)
        except TilewrightError as error:
            drop_own_frames(error)
            raise


def heuristics(values: Mapping[str, Callable[[dict[str, Any]], Any]]) -> Callable[[Any], Heuristics]:
    """Computes arguments at each launch. Each function gets a dict of the arguments, and of the results before it."""
    return lambda fn: Heuristics(fn, _parameters_of(fn, "heuristics"), values)


def _parameters_of(fn: Any, decorator: str) -> Sequence[str]:
    if not hasattr(fn, "arg_names"):
        raise TypeError(f"@{decorator} takes a kernel, not {fn!r}; write it above @jit")
    names: Sequence[str] = fn.arg_names
    return names
