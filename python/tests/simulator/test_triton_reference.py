"""The simulator runs Triton 3.6's own IR, which works on an H100, so it is not just our compiler's mirror."""

import pytest
from small_workloads import BENCHMARKS, WORKLOADS
from triton_runner import run_triton, start_triton


@pytest.fixture(scope="module")
def triton(tmp_path_factory):
    with start_triton(BENCHMARKS, tmp_path_factory.mktemp("triton")) as ask:
        yield ask


def check(benchmark_kernels, triton, name, settings, **request):
    def launch(kernel, grid, *arguments, **config):
        options = {key: config.pop(key) for key in ("num_warps", "num_stages") if key in config}
        parameters = getattr(benchmark_kernels, kernel).params
        given = dict(zip([parameter.name for parameter in parameters], arguments, strict=False)) | config
        passed = {it.name: given[it.name] for it in parameters if not it.is_constexpr}
        constants = {it.name: given[it.name] for it in parameters if it.is_constexpr}
        run_triton(triton, kernel, grid, passed, constants, options | settings, **request)

    workload, configs = WORKLOADS[name]
    workload(launch, configs[0])


@pytest.mark.parametrize("name", WORKLOADS)
def test_tritons_ir_matches_numpy(benchmark_kernels, triton, name):
    check(benchmark_kernels, triton, name, {})


@pytest.mark.parametrize(
    "name, target", [("attention-causal", "gfx950"), ("moe", "gfx942"), ("transpose", "gfx950"), ("cumsum", "gfx1250")]
)
def test_tritons_ir_for_amd_matches_numpy(benchmark_kernels, triton, name, target):
    check(benchmark_kernels, triton, name, {"num_stages": 1}, target=target)
