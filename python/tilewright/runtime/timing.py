"""Times the GPU's work with events, on the stream that kernels are launched on."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .. import _C
from .driver import driver

_SUMMARIES: dict[str, Callable[[list[float]], Any]] = {
    "min": min,
    "max": max,
    "mean": lambda times: float(np.mean(times)),
    "median": lambda times: float(np.median(times)),
    "all": list,
}

#: The runs from which the length of one is estimated, and the replays of a graph.
_TRIAL_RUNS, _REPLAYS = 5, 10
#: No run is taken to be shorter, so that a function which launches nothing is not run without end.
_SHORTEST_MS = 1e-3


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """The milliseconds that the GPU takes over a call of `fn`, starting from an empty L2 cache.

    It calls `fn` for about `warmup` ms, then times it for about `rep` ms, dropping the gradient of each tensor in
    `grad_to_none` before a call. It returns the `quantiles` of the times if any are given, and otherwise their "min",
    "max", "mean", "median" or "all" of them.
    """
    summarize = _summary(quantiles, return_mode)
    gpu = driver.active
    if gpu.is_simulated():
        return summarize(_host_times(fn))
    fn()
    gpu.synchronize()
    scratch, tensors = gpu.get_empty_cache_for_benchmark(), list(() if grad_to_none is None else grad_to_none)

    def prepare() -> None:
        _drop_gradients(tensors)
        gpu.clear_cache(scratch)

    def trial() -> None:
        for _ in range(_TRIAL_RUNS):
            prepare()
            fn()

    each = max(gpu.elapsed_ms(trial) / _TRIAL_RUNS, _SHORTEST_MS)
    for _ in range(max(1, int(warmup / each))):
        fn()
    return summarize(event_times(fn, max(1, int(rep / each)), prepare))


def do_bench_cudagraph(
    fn: Callable[[], object],
    rep: float = 20,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """Like `do_bench`, but replays a CUDA graph of about `rep` ms of calls, so no time of the host's is counted.

    The L2 cache is left as it is. PyTorch makes the graph.
    """
    summarize = _summary(quantiles, return_mode)
    if driver.active.is_simulated():
        return summarize(_host_times(fn))
    cuda = driver.active.get_device_interface()
    tensors = list(() if grad_to_none is None else grad_to_none)
    # A graph cannot be captured from the default stream.
    stream = cuda.Stream()
    stream.wait_stream(cuda.current_stream())
    with cuda.stream(stream):
        fn()
        for tensor in tensors:
            # An autograd node made on another stream would tie the capture to that stream.
            tensor.detach_().requires_grad_(True)
        _drop_gradients(tensors)
        each = sum(event_times(fn, _TRIAL_RUNS)) / _TRIAL_RUNS
        calls = max(1, int(rep / max(each, _SHORTEST_MS)))
        graph = cuda.CUDAGraph()
        with cuda.graph(graph):
            for _ in range(calls):
                _drop_gradients(tensors)
                fn()
        return summarize([ms / calls for ms in event_times(graph.replay, _REPLAYS)])


def get_dram_gbps(device: int | None = None) -> float:
    """The peak bandwidth of a GPU's memory, in GB/s."""
    if driver.active.is_simulated():
        raise RuntimeError("the simulator does not model time")
    gpu = driver.active.utils.get_device_properties(driver.active.get_current_device() if device is None else device)
    # The clock is in kHz, and data moves on both of its edges.
    return float(2 * gpu["mem_clock_rate"] * 1e3 * gpu["mem_bus_width"] / 8 / 1e9)


def event_times(fn: Callable[[], object], count: int, prepare: Callable[[], None] = lambda: None) -> list[float]:
    """Times `count` calls. It waits only after the last, so the host can run ahead of the GPU."""
    device, events = _C.current_device(), []
    try:
        for _ in range(count):
            prepare()
            events.append(_C.record_event())
            fn()
            events.append(_C.record_event())
        return [_C.milliseconds_between(device, *events[at : at + 2]) for at in range(0, len(events), 2)]
    finally:
        for event in events:
            _C.release_event(device, event)


def _host_times(fn: Callable[[], object]) -> list[float]:
    warnings.warn("this times one call in the simulator, which says nothing of a GPU", RuntimeWarning, stacklevel=3)
    start = time.perf_counter()
    fn()
    return [(time.perf_counter() - start) * 1e3]


def _drop_gradients(tensors: list[Any]) -> None:
    for tensor in tensors:
        tensor.grad = None


def _summary(quantiles: Sequence[float] | None, mode: str) -> Callable[[list[float]], Any]:
    if mode not in _SUMMARIES:
        raise ValueError(f"return_mode must be one of {', '.join(map(repr, _SUMMARIES))}, not {mode!r}")
    if quantiles is None:
        return _SUMMARIES[mode]
    if not all(0 <= quantile <= 1 for quantile in quantiles):
        raise ValueError(f"quantiles must be from 0 to 1, not {quantiles!r}")
    return lambda times: np.quantile(times, quantiles[0] if len(quantiles) == 1 else quantiles).tolist()
