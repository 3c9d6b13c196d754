"""Every kernel of benchmarks/kernels.py, in each of its configurations, at small sizes against NumPy."""

import numpy as np
import pytest
from features import has_large_shared_memory
from small_workloads import WORKLOADS, Blocks

import tilewright as tw
from tilewright.tools.tensor_descriptor import TensorDescriptor

CASES = {
    "-".join([name, *map(str, config.values())]): (workload, config)
    for name, (workload, configs) in WORKLOADS.items()
    for config in configs
}


@pytest.mark.parametrize("place", ["gpu", "sm_90a", "sm_80"])
@pytest.mark.parametrize("case", CASES)
def test_kernel(benchmark_kernels, monkeypatch, dev, case, place):
    if place != "gpu":
        monkeypatch.setenv("TILEWRIGHT_SIMULATE", place)
    elif dev.is_simulated:
        pytest.skip("needs a GPU")

    def launch(name, grid, *arguments, **config):
        copies = []

        def move(argument):
            if isinstance(argument, Blocks):
                return TensorDescriptor.from_tensor(move(argument.array), argument.shape)
            if not isinstance(argument, np.ndarray):
                return argument
            copies.append((argument, dev.put(argument)))
            return copies[-1][1]

        getattr(benchmark_kernels, name)[grid](*map(move, arguments), **config)
        for array, copy in copies:
            array[...] = dev.get(copy)

    workload, config = CASES[case]
    try:
        workload(launch, config)
    except tw.OutOfResources:
        # The benchmark's tiles are sized for an H100. It passes over those that a GPU has no room for, and so do we.
        if has_large_shared_memory():
            raise
        pytest.skip("the tile does not fit this GPU")
