"""Runs generated kernels against their NumPy meaning, on the GPU or in the simulator, and shrinks the ones that differ.

python campaign.py FIRST_SEED COUNT [--jobs N]
"""

import argparse
import importlib.util
import multiprocessing
import os
import random
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import ml_dtypes
import numpy as np
from meaning import evaluate
from statements import write
from writer import SMALL, grow, smaller

import tilewright

TYPES = {"bfloat16": ml_dtypes.bfloat16, "float8e4nv": ml_dtypes.float8_e4m3fn, "float8e5": ml_dtypes.float8_e5m2}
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

    @property
    def options(self):
        return {"num_warps": self.num_warps, "num_stages": self.num_stages, "num_ctas": self.num_ctas}

    def __str__(self):
        w = write(self.nodes, self.extents, self.programs)
        return f"{w.source()}# {self.programs} programs, {self.options}, {w.scalars}"


def load(source, folder):
    path = Path(folder) / "generated.py"
    path.write_text(f"import tilewright.language as tl\nfrom tilewright import jit\n{source}")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.kernel


def find_fault(case):
    """What is wrong with the case's result, or None. Raises `OutOfResources` for a kernel that does not fit."""
    w = write(case.nodes, case.extents, case.programs)
    rng = np.random.default_rng(0)
    arrays = {name: rng.integers(-SMALL, SMALL + 1, size) for name, size in w.arrays.items()}
    on_device = {}
    for name, array in arrays.items():
        dtype = name.partition("_")[2]
        on_device[name] = tilewright.to_device(array.astype(TYPES.get(dtype, dtype)))
    evaluate(w.source(), case.programs, arrays, w.scalars)
    try:
        with tempfile.TemporaryDirectory() as folder:
            launch = load(w.source(), folder)[(case.programs,)]
            launch(**on_device, **w.scalars, **case.options)
        results = {name: array.numpy().astype(np.float64) for name, array in on_device.items()}
    except tilewright.OutOfResources:
        raise
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    for name, result in results.items():
        if wrong := np.flatnonzero(result != arrays[name]).tolist():
            return (
                f"Mismatch: {name}[{wrong[0]}] is {result[wrong[0]]}, not {arrays[name][wrong[0]]}; {len(wrong)} differ"
            )
    return None


def shrink(case, fault, find=find_fault):
    """The smallest case, among those that dropping statements gives, with the same kind of fault."""
    simpler = [replace(case, nodes=nodes) for nodes in smaller(case.nodes)]
    simpler += [
        replace(case, **{name: 1}) for name in ("programs", "num_stages", "num_ctas") if getattr(case, name) > 1
    ]
    for candidate in simpler:
        try:
            found = find(candidate)
        except tilewright.OutOfResources:
            continue
        if found and found.partition(":")[0] == fault.partition(":")[0]:
            return shrink(candidate, found, find)
    return case, fault


def check(seed):
    """Returns "agrees", "does not fit", or a report."""
    case = Case.of(seed)
    try:
        fault = find_fault(case)
    except tilewright.OutOfResources:
        return "does not fit"
    if not fault:
        return "agrees"
    case, fault = shrink(case, fault)
    return f"seed {seed}: {fault}\n{case}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    counts = {"agrees": 0, "does not fit": 0, "differs": 0}
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"TILEWRIGHT_CACHE_DIR": cache, "TILEWRIGHT_VERIFY_EACH": "1"}
        with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
            for outcome in pool.map(check, range(args.first, args.first + args.count)):
                counts[outcome if outcome in counts else "differs"] += 1
                if outcome not in counts:
                    print(outcome, flush=True)
    print(counts)
    return int(counts["differs"] > 0)


if __name__ == "__main__":
    sys.exit(main())
