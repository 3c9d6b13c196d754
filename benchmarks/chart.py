"""Draws a report of compare.py: each contender's speed as a share of the fastest, for every workload.

    python compare.py --json REPORT.json
    python chart.py REPORT.json PICTURE.png

It needs matplotlib, and no GPU.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rows import LINES


def draw(axes: Axes, title: str, rows: list[dict[str, Any]]) -> None:
    width = 0.8 / len(LINES)
    for place, (name, label) in enumerate(LINES.items()):
        shares = [min(row["us"].values()) / row["us"].get(name, float("inf")) for row in rows]
        axes.bar([i + (place - 1) * width for i in range(len(rows))], shares, width, label=label)
    axes.set_xticks(range(len(rows)), [row["name"] for row in rows], rotation=30, ha="right")
    axes.set(title=title, ylabel="share of the fastest", ylim=(0, 1.05), axisbelow=True)
    axes.grid(axis="y", alpha=0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    report = json.loads(args.report.read_text())

    figure = Figure(figsize=(10, 6.4), layout="constrained")
    products, streams = figure.subplots(2, 1)
    draw(products, "Measured in TFLOP/s", [row for row in report["rows"] if row["flops"]])
    draw(streams, "Measured in TB/s", [row for row in report["rows"] if not row["flops"]])
    figure.legend(*products.get_legend_handles_labels(), title=report["gpu"], loc="outside upper center", ncols=3)
    figure.savefig(args.picture, dpi=100)


if __name__ == "__main__":
    main()
