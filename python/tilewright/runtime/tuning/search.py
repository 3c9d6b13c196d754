"""One search of an autotuner: compile, check, time and choose, with the user's arrays put back afterwards."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import knobs
from ...compiler.batch import Batch
from ...compiler.kernel import ArrayUse, CompiledKernel
from ...errors import CompileTimeAssertionFailure, OutOfResources, PTXASError
from .. import timing
from ..config import Config
from ..driver import driver
from ..errors import AutotunerError
from .agreement import Agreement
from .progress import Progress
from .race import fits, median, race
from .ranks import Ranks
from .records import describe
from .snapshot import Snapshot, updated_in_place

if TYPE_CHECKING:
    from ..autotuner import Autotuner

#: A configuration's timing is its median, and then the spread round that.
QUANTILES = (0.5, 0.2, 0.8)
#: What a configuration that does not fit raises.
MISFITS = (OutOfResources, CompileTimeAssertionFailure, PTXASError)
#: A larger output is seldom worth the memory for a copy, since the winner writes it again.
_MOST_OUTPUT_BYTES = 1 << 30


class Search:
    def __init__(self, tuner: Autotuner, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._tuner, self._args, self._kwargs = tuner, args, kwargs
        self._name = tuner.base_fn.__name__
        self._ranks = Ranks(tuner.distributed or knobs.autotuning.distributed)
        self._check = tuner.check or knobs.autotuning.check
        self._progress = Progress(self._name, self._ranks.rank == 0)
        #: What each run needs put back, and what only the user does.
        self._snapshot, self._outputs = Snapshot(self._name), Snapshot(self._name)
        self._batch = Batch()
        #: While the race times a candidate, how many runs it wants.
        self._runs = 0

    def run(self, configs: Sequence[Config]) -> tuple[Config, dict[Config, Any]]:
        """The winner, and the timings. If nothing fits the winner is the first, whose launch then says why."""
        try:
            with self._batch:
                return self._share(configs) if self._ranks.size > 1 else self._decide(configs, configs)
        finally:
            self._restore()
            self._progress.clear()
            # The traceback of a misfit may keep this object until the next collection.
            self._snapshot, self._outputs = Snapshot(self._name), Snapshot(self._name)
            vars(self).pop("_scratch", None)

    def accept(self, stored: tuple[Config, float] | None, configs: Sequence[Config]) -> tuple[Config, float] | None:
        """The first rank's stored choice, if any has one, if it still fits on all, and if no check is wanted."""
        if self._check:
            return None
        offers = self._ranks.gather(lambda: stored and (describe(stored[0]), stored[1]))
        name, ms = next(filter(None, offers), ("", 0.0))
        config = next((config for config in configs if describe(config) == name), None) if name else None
        is_usable = all(self._ranks.gather(lambda: config is not None and self.compile(config) is not None))
        return (config, ms) if config and is_usable else None

    def time(self, launch: Callable[[], object]) -> Any:
        """The quantiles of `launch`, from the user's own values."""

        def prepare() -> None:
            self._snapshot.restore()
            driver.active.clear_cache(self._scratch)

        if not self._runs:
            # Any other timer would count a copy between its runs.
            self._snapshot.restore()
            return self._tuner.do_bench(launch, quantiles=QUANTILES)
        # The first run may load the kernel.
        return np.quantile(timing.event_times(launch, 1 + self._runs, prepare)[1:], QUANTILES).tolist()

    def compile(self, config: Config) -> list[ArrayUse] | None:
        """The arrays of `config`'s kernel, or None if it does not fit."""
        try:
            kernel, named = self._tuner._warm_up(self._args, self._kwargs, config)
        except MISFITS:
            return None
        return list(kernel._uses(named)) if isinstance(kernel, CompiledKernel) else []

    @functools.cached_property
    def _scratch(self) -> Any:
        return driver.active.get_empty_cache_for_benchmark()

    def _share(self, configs: Sequence[Config]) -> tuple[Config, dict[Config, Any]]:
        """Each rank times a share. GPUs differ, so all of them then time the winner of each share."""
        lists = self._ranks.gather(lambda: [describe(config) for config in configs])
        if any(each != lists[0] for each in lists):
            raise AutotunerError(f"the ranks that tune '{self._name}' have different configurations")
        share = configs[self._ranks.rank :: self._ranks.size]
        timings: dict[Config, Any] = {}

        def find_finalist() -> list[int]:
            if not share:
                return []
            best, own = self._decide(share, configs)
            timings.update(own)
            return [configs.index(best)]

        def time_finalists() -> list[float]:
            self._prepare(finalists)
            timings.update({config: self._bench(config) for config in finalists})
            return [median(timings[config]) for config in finalists]

        finalists = [configs[at] for at in sorted(sum(self._ranks.gather(find_finalist), []))]
        totals = [sum(times) for times in zip(*self._ranks.gather(time_finalists), strict=True)]
        return finalists[totals.index(min(totals))], timings

    def _decide(self, configs: Sequence[Config], checked: Sequence[Config]) -> tuple[Config, dict[Config, Any]]:
        if self._check:
            self._require_agreement(checked)
        if driver.active.is_simulated():
            timings = {}
            for config in configs:
                timings[config] = self._bench(config)
                if fits(timings[config]):
                    return config, timings
            return configs[0], timings

        self._prepare(configs)
        timed: set[int] = set()

        def time(candidate: int, runs: int = 0) -> Any:
            self._progress.show("timing", len(timed), len(configs))
            timed.add(candidate)
            return self._bench(configs[candidate], runs)

        if self._tuner.do_bench is timing.do_bench:
            best, times = race(len(configs), time)
        else:
            times = [time(candidate) for candidate in range(len(configs))]
            best = min(range(len(configs)), key=lambda candidate: median(times[candidate]))
        return configs[best], dict(zip(configs, times, strict=True))

    def _restore(self) -> None:
        self._outputs.restore()
        self._snapshot.restore()

    def _bench(self, config: Config, runs: int = 0) -> Any:
        self._runs = runs
        return self._tuner._bench(*self._args, config=config, **self._kwargs)

    def _prepare(self, configs: Sequence[Config]) -> list[list[ArrayUse] | None]:
        """Compiles `configs` side by side, and saves what they write."""
        for config in configs:
            self._progress.show("compiling", 0, len(configs))
            self._batch.start(functools.partial(self.compile, config))
        for done, _ in enumerate(self._batch.finish(), 1):
            self._progress.show("compiling", done, len(configs))
        self._restore()
        named = self._tuner._arrays_kept_by_hooks()
        found = [self.compile(config) for config in configs]
        for uses in filter(None, found):
            updated = {use.name: use for use in updated_in_place(uses)}
            self._snapshot.add(use for name, use in updated.items() if name not in named)
            outputs = (use for use in uses if use.is_written and use.name not in updated)
            self._outputs.add(outputs, _MOST_OUTPUT_BYTES)
        return found

    def _require_agreement(self, configs: Sequence[Config]) -> None:
        found = dict(zip(configs, self._prepare(configs), strict=True))
        written = [use for uses in filter(None, found.values()) for use in uses if use.is_written]
        everything = Snapshot(self._name)
        everything.add(written)
        agreement = Agreement(written, None if self._check is True else self._check)
        for done, config in enumerate(configs):
            self._progress.show("checking", done, len(configs))
            try:
                if found[config] is not None:
                    self._tuner._launch(self._args, self._kwargs, config, functools.partial(agreement.add, config))
            except MISFITS:
                pass
            finally:
                everything.restore()
        agreement.require(self._name)
