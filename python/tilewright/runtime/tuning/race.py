"""Finds the fastest of several candidates, and spends little time on those that clearly are not."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable
from typing import Any

#: For each round: the milliseconds that a candidate's runs should take, their fewest and their most, and how many
#: times the best time it may then have and stay in. The last three count together, so a clock that drifts favours none.
_HEATS = ((0, 3, 3, 1.3), (5, 5, 15, 1.08))
_FINAL, _FINAL_ROUNDS = (10, 3, 30), 3


def median(timing: Any) -> float:
    """A user's `do_bench` may give one number in place of the quantiles."""
    return float(timing[0] if hasattr(timing, "__len__") else timing)


def fits(timing: Any) -> bool:
    return math.isfinite(median(timing))


def race(count: int, time: Callable[[int, int], list[float]]) -> tuple[int, list[list[float]]]:
    """The winner's number, and the last quantiles of each candidate. `time(candidate, runs)` gives those."""
    timings = [[math.inf]] * count
    left = list(range(count))

    def run(candidate: int, ms: float, fewest: int, most: int) -> list[float]:
        return time(candidate, max(fewest, int(min(most, ms / max(median(timings[candidate]), 1e-6)))))

    for ms, fewest, most, slack in _HEATS:
        for candidate in left:
            timings[candidate] = run(candidate, ms, fewest, most)
        best = min(median(timings[candidate]) for candidate in left)
        left = [candidate for candidate in left if median(timings[candidate]) <= best * slack]
        if len(left) == 1 or best == math.inf:
            return left[0], timings

    rounds = [[run(candidate, *_FINAL) for candidate in left] for _ in range(_FINAL_ROUNDS)]
    for candidate, *own in zip(left, *rounds, strict=True):
        timings[candidate] = [statistics.median(quantile) for quantile in zip(*own, strict=True)]
    # A loser's time is from a shorter round, perhaps at a higher clock, so it does not count.
    return min(left, key=lambda candidate: median(timings[candidate])), timings
