"""Every kernel of benchmarks/kernels.py, in each of its configurations, at small sizes against NumPy."""

import os

import numpy as np
import pytest
from features import has_large_shared_memory
from small_workloads import WORKLOADS, Blocks

import tilewright as tw
from tilewright.runtime import driver
from tilewright.tools.tensor_descriptor import TensorDescriptor

SIMULATED = ["sm_90a", "sm_80"]
CASES = {
    "-".join([name, *map(str, config.values())]): (workload, config)
    for name, (workload, configs) in WORKLOADS.items()
    for config in configs
}


def launcher(kernels, dev, compiled):
    """A workload's `launch`, which adds each kernel that it runs to the list `compiled`."""

    def launch(name, grid, *arguments, **config):
        copies = []

        def move(argument):
            if isinstance(argument, Blocks):
                return TensorDescriptor.from_tensor(move(argument.array), argument.shape)
            if not isinstance(argument, np.ndarray):
                return argument
            copies.append((argument, dev.put(argument)))
            return copies[-1][1]

        compiled.append(getattr(kernels, name)[grid](*map(move, arguments), **config))
        for array, copy in copies:
            array[...] = dev.get(copy)

    return launch


@pytest.mark.parametrize("place", ["current", *SIMULATED])
@pytest.mark.parametrize("case", CASES)
def test_kernel(benchmark_kernels, monkeypatch, dev, case, place):
    if place != "current":
        monkeypatch.setenv("TILEWRIGHT_SIMULATE", place)
    elif dev.is_simulated and os.environ.get("TILEWRIGHT_SIMULATE", SIMULATED[0]) in SIMULATED:
        pytest.skip("needs a GPU, or another simulated target")
    workload, config = CASES[case]
    lanes = driver.active.get_current_target().warp_size
    config = config | {"num_warps": min(config.get("num_warps", 4), 1024 // lanes)}
    try:
        workload(launcher(benchmark_kernels, dev, []), config)
    except tw.OutOfResources:
        # The benchmark's tiles are sized for an H100. It passes over those that a GPU has no room for, and so do we.
        if has_large_shared_memory():
            raise
        pytest.skip("the tile does not fit this GPU")
