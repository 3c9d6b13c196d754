"""Feeds mutated input to the parsers. An error is fine. A crash, a hang or a stray Python exception is a fault.

Each case runs in a process of its own, and depends only on its seed and on the repository's files.
"""

import argparse
import collections
import importlib
import os
import random
import signal
import sys
import tempfile
import traceback
from pathlib import Path

#: Each is a module with `prepare()`, `make(rng)`, which gives a text, and `run(text, folder)`: whether it is accepted.
TARGETS = ["walker", "ir", "ptx", "recipe"]
OUTCOMES = {70: "accepted", 71: "refused"}


def run_isolated(action, seconds, log):
    """Whether `action` accepts or refuses its input, in those words, or else its fault. Its output goes to `log`."""
    if not (child := os.fork()):
        status = 1
        try:
            output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            os.dup2(output, 1)
            os.dup2(output, 2)
            # A limit on CPU time holds on a busy machine too.
            signal.setitimer(signal.ITIMER_PROF, seconds)
            signal.alarm(int(30 * seconds) + 1)
            status = 70 if action() else 71
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if -status in (signal.SIGPROF, signal.SIGALRM):
        return "hang"
    return OUTCOMES.get(status) or (signal.Signals(-status).name if status < 0 else "exception")


def campaign(name, seeds, seconds, keep):
    """Prints each fault, and counts the outcomes."""
    target = importlib.import_module(f"fuzz_{name}")
    target.prepare()
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for seed in seeds:
            text = target.make(random.Random(seed))
            outcome = run_isolated(lambda: target.run(text, folder), seconds, folder / "log")
            counts[outcome] += 1
            if outcome not in OUTCOMES.values():
                log = (folder / "log").read_text(errors="replace")
                print(f"{name} seed {seed}: {outcome}: {log.strip().rpartition(chr(10))[2][:160]}", flush=True)
                if keep:
                    keep.mkdir(parents=True, exist_ok=True)
                    (keep / f"{name}-{seed}.txt").write_text(text)
                    (keep / f"{name}-{seed}.log").write_text(log)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TARGETS, help="the one parser to fuzz")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000, help="how many cases for each parser")
    parser.add_argument("--seconds", type=float, default=20, help="the CPU time after which a case is a hang")
    parser.add_argument("--keep", type=Path, help="a folder for each fault's input and output")
    args = parser.parse_args()
    os.environ |= {"TILEWRIGHT_VERIFY_EACH": "1", "TILEWRIGHT_SIMULATE": "sm_90a", "OPENBLAS_NUM_THREADS": "1"}
    faults = 0
    for name in [args.only] if args.only else TARGETS:
        counts = campaign(name, range(args.first, args.first + args.count), args.seconds, args.keep)
        print(f"{name}: {', '.join(f'{count} {outcome}' for outcome, count in sorted(counts.items()))}", flush=True)
        faults += sum(count for outcome, count in counts.items() if outcome not in OUTCOMES.values())
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
