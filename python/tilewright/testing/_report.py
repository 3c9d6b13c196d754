"""Runs a benchmark over a range of inputs, and prints, saves or plots the results.

Only plots need matplotlib, and only `return_df` needs pandas.
"""

from __future__ import annotations

import csv
import html
import importlib
import urllib.parse
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple


@dataclass(eq=False)
class Benchmark:
    """One table: a row for each of `x_vals`, and a column for each of `line_vals`.

    An item of `x_vals` holds a value for each of `x_names`, or is one value for them all. The function also gets the
    column's value as `line_arg`, and `args`. `styles` holds (colour, line style) for each column.
    """

    x_names: Sequence[str]
    x_vals: Sequence[Any]
    line_arg: str
    line_vals: Sequence[Any]
    line_names: Sequence[str]
    plot_name: str
    args: dict[str, Any]
    xlabel: str = ""
    ylabel: str = ""
    x_log: bool = False
    y_log: bool = False
    styles: Sequence[Sequence[str]] | None = None


class _Row(NamedTuple):
    inputs: list[Any]
    #: (value, least, most) for each column. The last two may be None.
    results: list[tuple[Any, Any, Any]]


class Mark:
    """A function that returns a figure, or (figure, least, most), and the benchmarks to call it for."""

    def __init__(self, fn: Callable[..., Any], benchmarks: Benchmark | Sequence[Benchmark]) -> None:
        self.fn = fn
        self.benchmarks = benchmarks

    def run(
        self,
        show_plots: bool = False,
        print_data: bool = False,
        save_path: str | Path = "",
        return_df: bool = False,
        diff_col: bool = False,
        save_precision: int = 6,
        **kwargs: Any,
    ) -> Any:
        """Runs every benchmark, passing `kwargs` on. The folder `save_path` gets a CSV file and a plot for each.

        `diff_col` adds the second column less the first, to a table of two. `return_df` returns pandas' data frames.
        """
        pandas = importlib.import_module("pandas") if return_df else None
        benchmarks = [self.benchmarks] if isinstance(self.benchmarks, Benchmark) else self.benchmarks
        folder = Path(save_path) if save_path else None
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        frames, images = [], []
        for benchmark in benchmarks:
            rows = [self._measure(benchmark, x, kwargs) for x in benchmark.x_vals]
            heading, table = _tabulate(benchmark, rows, diff_col)
            if print_data:
                print(f"{benchmark.plot_name}:\n{_align([heading, *_format(table, 6)])}")
            if folder:
                with open(folder / f"{benchmark.plot_name}.csv", "w", newline="", encoding="utf-8") as file:
                    csv.writer(file, lineterminator="\n").writerows([heading, *_format(table, save_precision)])
            if benchmark.plot_name and (show_plots or folder) and _plot(benchmark, rows, show_plots, folder):
                images.append(f"{benchmark.plot_name}.png")
            if folder:
                tags = "".join(f'<img src="{urllib.parse.quote(name)}" alt="{html.escape(name)}">\n' for name in images)
                (folder / "results.html").write_text(f"<!doctype html>\n{tags}", encoding="utf-8")
            if pandas:
                frames.append(pandas.DataFrame(table, columns=heading))
        if not return_df:
            return None
        return frames[0] if isinstance(self.benchmarks, Benchmark) else frames

    def _measure(self, benchmark: Benchmark, x: Any, extra: dict[str, Any]) -> _Row:
        names = benchmark.x_names
        row = _Row(list(x) if isinstance(x, (list, tuple)) else [x] * len(names), [])
        if len(row.inputs) != len(names):
            raise ValueError(f"{x!r} in x_vals must have a value for each of {list(names)}")
        inputs = dict(zip(names, row.inputs, strict=True))
        for line in benchmark.line_vals:
            result = self.fn(**inputs, **{benchmark.line_arg: line}, **benchmark.args, **extra)
            try:
                value, least, most = result
            except TypeError:
                value, least, most = result, None, None
            row.results.append((value, least, most))
        return row


def perf_report(benchmarks: Benchmark | Sequence[Benchmark]) -> Callable[[Callable[..., Any]], Mark]:
    """Gives a function a `run` method, which calls it for every point of `benchmarks`."""
    return lambda fn: Mark(fn, benchmarks)


def _labels(benchmark: Benchmark) -> list[str]:
    return [f"{name} ({benchmark.ylabel})" for name in benchmark.line_names]


def _tabulate(benchmark: Benchmark, rows: list[_Row], with_difference: bool) -> tuple[list[str], list[list[Any]]]:
    heading = [*benchmark.x_names, *_labels(benchmark)]
    table = [row.inputs + [value for value, _, _ in row.results] for row in rows]
    if with_difference and len(benchmark.line_vals) == 2:
        return [*heading, "Diff"], [[*row, row[-1] - row[-2]] for row in table]
    return heading, table


def _format(table: list[list[Any]], digits: int) -> list[list[str]]:
    return [[f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row] for row in table]


def _align(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=False)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in table)


def _plot(benchmark: Benchmark, rows: list[_Row], show: bool, folder: Path | None) -> bool:
    """Returns whether there is a plot."""
    try:
        pyplot = importlib.import_module("matplotlib.pyplot")
    except ImportError:
        warnings.warn("there is no plot, since matplotlib is not installed", RuntimeWarning, stacklevel=3)
        return False
    figure = pyplot.figure()
    axes = pyplot.subplot()
    x = [row.inputs[0] for row in rows]
    for column, label in enumerate(_labels(benchmark)):
        values, least, most = ([row.results[column][part] for row in rows] for part in range(3))
        colour, style = benchmark.styles[column][:2] if benchmark.styles else (None, None)
        axes.plot(x, values, label=label, color=colour, linestyle=style)
        if all(bound is not None for bound in least + most):
            axes.fill_between(x, list(map(float, least)), list(map(float, most)), color=colour, alpha=0.2)
    axes.set(
        xlabel=benchmark.xlabel or benchmark.x_names[0],
        ylabel=benchmark.ylabel,
        **{f"{axis}scale": "log" for axis, is_log in (("x", benchmark.x_log), ("y", benchmark.y_log)) if is_log},
    )
    axes.legend()
    if folder:
        pyplot.savefig(folder / f"{benchmark.plot_name}.png")
    if show:
        pyplot.show()
    else:
        pyplot.close(figure)
    return True
