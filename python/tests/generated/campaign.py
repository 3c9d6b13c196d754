"""Runs generated kernels against their NumPy meaning, on the GPU or in the simulator, and shrinks the ones that differ.

python campaign.py FIRST_SEED COUNT [--family statements|products] [--jobs N]
"""

import argparse
import functools
import multiprocessing
import os
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace

from launches import Launch
from products import Products
from reach import reached
from statements import write
from writer import SMALL, grow, smaller

import tilewright

POWERS, ODD = [1, 2, 4, 8, 16, 16, 32, 32, 64, 64, 64, 128], [3, 5, 7, 12, 20, 24, 33, 48, 72, 80, 96, 100]


@dataclass(frozen=True)
class Case:
    nodes: tuple
    extents: list
    programs: int
    num_warps: int
    num_stages: int
    num_ctas: int

    @classmethod
    def of(cls, seed):
        rng = random.Random(seed)
        extents = [
            rng.choice(pool) for pool in rng.choice([(POWERS,) * 2, (POWERS,) * 3, (POWERS, POWERS, ODD), (ODD,) * 2])
        ]
        num_warps = rng.choice([1, 2, 4, 4, 4, 8, 8, 16][2 * (max(extents) > 48) :])
        nodes, programs = grow(rng, rng.randint(1, 6)), rng.choice([1, 1, 2, 3])
        return cls(nodes, extents, programs, num_warps, rng.randint(1, 4), rng.choice([1, 1, 1, 1, 2, 4]))

    def launch(self):
        w = write(self.nodes, self.extents, self.programs)
        arrays = {name: (name.partition("_")[2], size) for name, size in w.arrays.items()}
        options = {"num_warps": self.num_warps, "num_stages": self.num_stages, "num_ctas": self.num_ctas}
        return Launch(w.source(), (self.programs,), arrays, {name: name for name in arrays} | w.scalars, options, SMALL)

    def simpler(self):
        yield from (replace(self, nodes=nodes) for nodes in smaller(self.nodes))
        for name in ("programs", "num_stages", "num_ctas"):
            if getattr(self, name) > 1:
                yield replace(self, **{name: 1})


FAMILIES = {"statements": Case, "products": Products}


def shrink(case, fault, find=lambda case: case.launch().find_fault()):
    """The simplest case that can be reached from this one with the same kind of fault."""
    for candidate in case.simpler():
        try:
            found = find(candidate)
        except tilewright.OutOfResources:
            continue
        if found and found.partition(":")[0] == fault.partition(":")[0]:
            return shrink(candidate, found, find)
    return case, fault


def check(seed, family="statements"):
    """Returns "agrees", "does not fit" or a report, and the optimisations that a kernel which agrees has reached."""
    case = FAMILIES[family].of(seed)
    launch = case.launch()
    try:
        fault = launch.find_fault()
    except tilewright.OutOfResources:
        return "does not fit", set()
    if not fault:
        return "agrees", reached(launch.compiled)
    case, fault = shrink(case, fault)
    return f"seed {seed}: {fault}\n{case.launch()}", set()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--family", choices=FAMILIES, default="statements")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    counts = {"agrees": 0, "does not fit": 0, "differs": 0}
    coverage, seeds = Counter(), range(args.first, args.first + args.count)
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"TILEWRIGHT_CACHE_DIR": cache, "TILEWRIGHT_VERIFY_EACH": "1"}
        with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
            for outcome, found in pool.map(functools.partial(check, family=args.family), seeds):
                coverage.update(found)
                counts[outcome if outcome in counts else "differs"] += 1
                if outcome not in counts:
                    print(outcome, flush=True)
    print(counts)
    print("reached:", dict(sorted(coverage.items())))
    return int(counts["differs"] > 0)


if __name__ == "__main__":
    sys.exit(main())
