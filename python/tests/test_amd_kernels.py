"""The benchmark's kernels on AMD's targets: their results, their code objects, and their main loops."""

import inspect
import re
import shutil
import subprocess

import pytest
from small_workloads import WORKLOADS
from test_benchmark_kernels import launcher

from tilewright import simulator

TARGETS = ["gfx942", "gfx950", "gfx1250"]


def run_tool(name, *arguments, given):
    tool = shutil.which(f"{name}-22") or pytest.skip(f"needs {name}")
    return subprocess.run([tool, *arguments, "-"], input=given, capture_output=True, check=True).stdout.decode()


@pytest.mark.parametrize("name", WORKLOADS)
@pytest.mark.parametrize("target", TARGETS)
def test_a_kernel_is_right_and_links(benchmark_kernels, monkeypatch, dev, target, name):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", target)
    (workload, configs), compiled = WORKLOADS[name], []
    config = configs[-1] | {"num_warps": min(configs[-1].get("num_warps", 4), 16)}
    workload(launcher(benchmark_kernels, dev, compiled), config)
    code = compiled[0].asm
    run_tool("llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=null", given=code["amdgcn"].encode())
    assert run_tool("llvm-nm", "--undefined-only", given=code["hsaco"]) == ""


def lines_of(function):
    lines, first = inspect.getsourcelines(function.fn)
    start = next(index for index, line in enumerate(lines) if line.startswith("    for "))
    body = re.match(r".*\n(?:        .*\n)+", "".join(lines[start:]))[0]
    return range(first + start, first + start + body.count("\n"))


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
@pytest.mark.parametrize(
    "name, looping, config",
    [
        pytest.param(name, looping, config, id="-".join([name, *map(str, config.values())]))
        for name, looping in [("matmul", "matmul"), ("attention", "attend"), ("attention-d64", "attend")]
        for config in WORKLOADS[name][1]
        if config["num_stages"] == 3 or config["num_warps"] == 4
    ],
)
def test_a_main_loop_has_no_spills_and_no_conflicts(benchmark_kernels, monkeypatch, dev, target, name, looping, config):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", target)
    compiled, lines = [], lines_of(getattr(benchmark_kernels, looping))
    with simulator.count() as counts:
        WORKLOADS[name][0](launcher(benchmark_kernels, dev, compiled), config)
    loop = sum((cost for (_, line), cost in counts.items() if line in lines), simulator.Counts())
    assert loop.shared_requests and loop.matrix_instructions
    assert (loop.bank_conflicts, compiled[0].n_spills) == (0, 0)
