"""`@autotune` and `@heuristics`, which choose some of a launch's arguments.

Libraries subclass `Autotuner`, so its constructor, its attributes, the form of its keys and the methods `run`,
`_bench`, `prune_configs` and `check_disk_cache` are Triton's. `run` is in bindings/Wrappers.cpp.
"""

from __future__ import annotations

import functools
import inspect
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .. import _C, knobs
from .._tracebacks import without_own_frames
from ..compiler.batch import Batch
from ..errors import hides_frames
from ..frontend import KernelSource
from . import contents, timing
from .config import Config
from .driver import driver
from .errors import AutotunerError, OutOfResources, PTXASError
from .interface import KernelInterface
from .tuning.race import fits, median
from .tuning.records import Record
from .tuning.search import MISFITS, QUANTILES, Search
from .wrappers import MockTensor

__all__ = ["Autotuner", "Config", "Heuristics", "OutOfResources", "PTXASError", "autotune", "heuristics"]

#: Held for a search. Searches keep state in the autotuner, and would spoil each other's timings.
_searching = threading.RLock()


class Autotuner(KernelInterface):
    """A kernel that times its configurations for each new key, and from then on launches the fastest."""

    run = _C.run_tuned
    #: For `run`. NumPy takes longer to spell a dtype than a launch takes.
    _spell = staticmethod(functools.lru_cache(typed=True)(str))
    #: A subclass may leave these out.
    check: bool | float = False
    distributed: Any = False
    _search: Search | None = None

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
        cache_results: bool | None = None,
        check: bool | float = False,
        distributed: Any = False,
    ) -> None:
        self.fn = self.base_fn = fn
        while not inspect.isfunction(self.base_fn):
            self.base_fn = self.base_fn.fn
        self.arg_names = arg_names
        self.configs = configs or [Config({})]
        self.keys = key
        #: The choice for each key so far.
        self.cache: dict[tuple[Any, ...], Config] = {}
        wishes = cache_results, knobs.autotuning.cache
        self.cache_results = any(wishes) or wishes == (None, None)
        self.check, self.distributed = check, distributed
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
            return functools.partial(timing.do_bench_cudagraph, rep=rep)
        if self.num_warmups is None and self.num_reps is None:
            return self._do_bench or driver.active.get_benchmarker()
        return functools.partial(timing.do_bench, warmup=25 if self.num_warmups is None else self.num_warmups, rep=rep)

    @without_own_frames
    def warmup(self, *args: Any, **kwargs: Any) -> list[Any]:
        """Compiles each configuration that pruning leaves, and returns the kernels."""
        with _searching:
            self.nargs = dict(zip(self.arg_names, map(MockTensor.wrap_dtype, args), strict=False))
            try:
                configs = self.prune_configs(kwargs)
            finally:
                self.nargs = None
        warmups = [functools.partial(self.fn.warmup, *args, **self._merge(kwargs, config)) for config in configs]
        with Batch() as batch:
            for warmup in warmups:
                batch.start(warmup)
            return [warmup() for warmup in warmups]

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
        """Takes the choice from disk and returns True, or else calls `bench_fn` to make it, and stores that."""
        if driver.active.is_simulated():
            bench_fn()
            return False
        kernel = self.fn
        while not isinstance(kernel, KernelSource):
            kernel = kernel.fn
        record = Record(kernel, tuning_key, configs)
        stored = record.load()
        if stored := self._search.accept(stored, configs) if self._search else stored:
            self.cache[tuning_key], ms = stored
            self.configs_timings = {stored[0]: [ms] * len(QUANTILES)}
            return True
        bench_fn()
        best = self.cache[tuning_key]
        if fits(quantiles := self.configs_timings.get(best, math.inf)):
            record.store(best, median(quantiles))
        return False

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

    @hides_frames
    @without_own_frames
    def _choose(self, key: tuple[Any, ...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Config:
        """Called by `run` for a key that has no choice."""
        with _searching:
            if key in self.cache:
                return self.cache[key]
            self.nargs = dict(zip(self.arg_names, args, strict=False))
            try:
                configs = self.prune_configs(kwargs)
                if kwargs.get("warmup"):
                    # Nothing may run, so this is no choice to remember.
                    return next((c for c in configs if fits(self._bench(*args, config=c, **kwargs))), configs[0])
                self._search = Search(self, args, kwargs)
                tune = functools.partial(self._tune, self._search, key, configs)
                if self.cache_results:
                    self.check_disk_cache(key, configs, tune)
                else:
                    tune()
                # Also after a stored choice, so that a program's second run is like its first.
                self.pre_hook(self.nargs | self._merge(kwargs, self.cache[key]), reset_only=True)
                return self.cache[key]
            finally:
                self.nargs = self._search = None

    def _tune(self, search: Search, key: tuple[Any, ...], configs: Sequence[Config]) -> None:
        start = time.perf_counter()
        best, self.configs_timings = search.run(configs)
        self.cache[key], self.bench_time = best, time.perf_counter() - start
        if knobs.autotuning.print:
            print(f"tilewright: tuned '{self.base_fn.__name__}' for {key} in {self.bench_time:.2f} s, and chose {best}")

    def _bench(self, *args: Any, config: Config, **meta: Any) -> Any:
        """The timing of `config`: infinite if it does not fit, and otherwise 0 where nothing can be timed."""
        try:
            if meta.get("warmup") or driver.active.is_simulated():
                self._warm_up(args, meta, config)
                return [0.0] * len(QUANTILES)
            launch = functools.partial(self._launch, args, meta, config)
            return self._search.time(launch) if self._search else self.do_bench(launch, quantiles=QUANTILES)
        except MISFITS as error:
            if knobs.autotuning.print:
                print(f"tilewright: '{self.base_fn.__name__}' cannot use {config}\n{error}")
            return [math.inf] * len(QUANTILES)

    def _warm_up(self, args: tuple[Any, ...], kwargs: dict[str, Any], config: Config) -> tuple[Any, dict[str, Any]]:
        """The compiled kernel, and its arguments by name."""
        keywords = self._merge(kwargs, config)
        if config.pre_hook:
            config.pre_hook(self.nargs | keywords)
        return self.fn.run(*args, **keywords | {"warmup": True}), self.nargs | keywords

    def _launch(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], config: Config, then: Callable[[], None] = lambda: None
    ) -> None:
        """One run between the hooks. `then` sees what it wrote."""
        keywords = self._merge(kwargs, config)
        named = self.nargs | keywords
        if config.pre_hook:
            config.pre_hook(named)
        self.pre_hook(named)
        failure = None
        try:
            self.fn.run(*args, **keywords)
            then()
        except Exception as error:
            failure = error
            raise
        finally:
            self.post_hook(named, exception=failure)

    def _arrays_kept_by_hooks(self) -> list[str]:
        if self.user_defined_pre_hook:
            return []
        return self.reset_to_zero + ([] if self.user_defined_post_hook else self.restore_value)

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
    cache_results: bool | None = None,
    check: bool | float = False,
    distributed: Any = False,
) -> Callable[[Any], Autotuner]:
    """Launches a kernel with the fastest of `configs`, timed anew when a dtype or an argument named in `key` changes.

    Timing runs the kernel many times, and puts back the arrays that it both reads and writes. Those named in
    `reset_to_zero` are zeroed before each run and after the last. docs/tuning.md has the other arguments.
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
            check=check,
            distributed=distributed,
        )

    return decorate


class Heuristics(KernelInterface):
    """A kernel some of whose arguments are functions of the others."""

    run = _C.run_with_heuristics

    def __init__(
        self, fn: Any, arg_names: Sequence[str], values: Mapping[str, Callable[[dict[str, Any]], Any]]
    ) -> None:
        self.fn = fn
        self.arg_names = arg_names
        self.values = values


def heuristics(values: Mapping[str, Callable[[dict[str, Any]], Any]]) -> Callable[[Any], Heuristics]:
    """Computes arguments at each launch. Each function gets a dict of the arguments, and of the results before it."""
    return lambda fn: Heuristics(fn, _parameters_of(fn, "heuristics"), values)


def _parameters_of(fn: Any, decorator: str) -> Sequence[str]:
    if not hasattr(fn, "arg_names"):
        raise TypeError(f"@{decorator} takes a kernel, not {fn!r}; write it above @jit")
    names: Sequence[str] = fn.arg_names
    return names
