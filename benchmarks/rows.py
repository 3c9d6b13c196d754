"""Times kernels.py's softmax and RMS norm on rows of many widths, as a share of the GPU's copy bandwidth.

    python rows.py [--json FILE] [--plot FILE]      measure, on a GPU
    python rows.py --from-json FILE --plot FILE     only draw

The method is that of compare.py. Each array has 2**27 bfloat16 values.
"""

import argparse
import json
from pathlib import Path

WIDTHS = sorted({*(1024 << i for i in range(9)), *(1536 << i for i in range(8)), 20480, 40960, 81920, 163840})
ELEMENTS = 1 << 27
LINES = {"tilewright": "Tilewright", "triton": "Triton 3.6", "library": "PyTorch"}


def measure():
    import compare
    import torch
    import workloads

    compilers = {name: compare.load_kernels(name, hints=True) for name in ("tilewright", "triton")}
    copy = compare.copy_bytes_per_us()
    report = {"gpu": torch.cuda.get_device_name(), "widths": WIDTHS, "kernels": {}}
    for title, workload in {"softmax": workloads.softmax, "RMS norm": workloads.rms_norm}.items():
        shares = report["kernels"][title] = {name: [] for name in LINES}
        for width in WIDTHS:
            row = compare.measure(title, workload(ELEMENTS // width, width), compilers, rounds=3)
            for name, line in shares.items():
                line.append(round(row["bytes"] / row["us"][name] / copy, 3))
            print(title, width, {name: line[-1] for name, line in shares.items()}, flush=True)
    return report


def plot(report, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, (title, shares) in zip(figure.subplots(1, 2, sharey=True), report["kernels"].items()):
        for name, label in LINES.items():
            axes.plot(report["widths"], shares[name], marker="o", markersize=3, label=label)
        axes.set_xscale("log", base=2)
        axes.set_xticks([1024 << i for i in range(9)], [f"{1 << i}k" for i in range(9)])
        axes.set(title=title, xlabel="row width (bfloat16 values)", ylim=(0, 1.05))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("share of copy bandwidth")
    figure.axes[0].legend(title=report["gpu"], loc="lower left")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for flag in ("--json", "--from-json", "--plot"):
        parser.add_argument(flag, type=Path)
    args = parser.parse_args()
    report = json.loads(args.from_json.read_text()) if args.from_json else measure()
    if args.json:
        args.json.write_text(json.dumps(report))
    if args.plot:
        plot(report, args.plot)


if __name__ == "__main__":
    main()
