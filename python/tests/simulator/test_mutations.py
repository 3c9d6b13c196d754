"""Deletes each barrier, fence and wait in turn from the compiled benchmark kernels. The simulator must report it."""

import json
import re

import numpy as np
import pytest
from small_workloads import WORKLOADS, Blocks

from tilewright import simulator
from tilewright.tools.tensor_descriptor import TensorDescriptor

KINDS = {
    "barrier": r"  (tail )?call void @llvm\.nvvm\.barrier\.c.*\n",
    "cluster barrier": r'.*"barrier\.cluster\.arrive.*\n.*"barrier\.cluster\.wait.*\n',
    "cluster fence": r"fence\.release\.sync_restrict[\w.:]*;",
    "copy wait": r"  (tail )?call void @llvm\.nvvm\.cp\.async\.wait\.group.*\n",
    "fence": r"fence\.proxy\.async[\w.:]*;",
    "phase wait": r"mbarrier\.try_wait[^;]*;\\0A@!done bra\.uni again;",
    "store wait": r"cp\.async\.bulk\.wait_group\.read \d+;",
    "mma wait": r"wgmma\.wait_group\.sync\.aligned \d+;",
}

UNREAD = "It follows the masked copies past a loop's end, which no MMA reads."
REPEATED = "It covers an operand from outside the loop, and so does the same op in the loop's first trip."
UNTOUCHED = "It covers the masked copies past a loop's end, whose slots nothing reuses after this many trips."
FINISHED = "It is the wait after a loop whose body has waited for all its MMAs, to free their buffers."
OWN_BYTES = "The copies on either side of it come from the same threads, and the reads have met the loop's barrier."
TWINS = "The first two barriers each show the new mbarriers, and only the thread that stored refills the buffers."
ELSEWHERE = "After this many trips, the last MMA's slots are not those that the result's buffer reuses."
UNTAKEN = "It belongs to the masked store, which these arrays do not need."

#: (workload, target, kind, its number in the kernel): why deleting it does no harm with these inputs.
SURVIVORS = {
    **{(name, "sm_90a", "fence", 1): UNREAD for name in ("matmul", "matmul-fp8", "conv3x3")},
    **{(name, "sm_90a", "fence", 2): UNREAD for name in ("attention", "attention-d64", "attention-causal")},
    ("attention-causal", "sm_90a", "fence", 4): UNREAD,
    **{
        (name, "sm_90a", kind, 0): REPEATED
        for name in ("attention", "attention-d64", "attention-causal")
        for kind in ("copy wait", "fence", "barrier")
    },
    **{("matmul-thin", target, "copy wait", 1): UNTOUCHED for target in ("sm_90a", "sm_80")},
    ("attention-causal", "sm_90a", "copy wait", 4): UNTOUCHED,
    ("matmul-ragged", "sm_90a", "mma wait", 1): FINISHED,
    ("attention-causal", "sm_80", "barrier", 4): OWN_BYTES,
    **{("matmul-desc", "sm_90a", "barrier", number): TWINS for number in (0, 1)},
    ("matmul-desc", "sm_90a", "phase wait", 1): UNTOUCHED,
    ("matmul-desc", "sm_90a", "barrier", 3): ELSEWHERE,
    **{("matmul-desc", "sm_90a", *op): UNTAKEN for op in (("barrier", 5), ("fence", 1), ("fence", 2))},
}


def mutants(text):
    for kind, pattern in KINDS.items():
        for number, found in enumerate(re.finditer(pattern, text)):
            yield kind, number, text[: found.start()] + text[found.end() :]


def flatten(arguments):
    """The values that a launch passes for the run-time `arguments`."""
    for argument in arguments:
        if isinstance(argument, Blocks):
            array = argument.array
            yield from (array, *map(np.int32, array.shape), np.int64(array.strides[0] // array.itemsize))
        else:
            yield (
                argument
                if isinstance(argument, np.ndarray)
                else (np.int32 if isinstance(argument, int) else np.float32)(argument)
            )


@pytest.mark.parametrize("target", ["sm_90a", "sm_80"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_each_deletion_is_reported(benchmark_kernels, monkeypatch, name, target):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", target)
    survivors = set()

    def launch(kernel, grid, *arguments, **config):
        function = getattr(benchmark_kernels, kernel)
        described = [
            TensorDescriptor.from_tensor(it.array, it.shape) if isinstance(it, Blocks) else it for it in arguments
        ]
        compiled = function[grid](*described, **config)
        variant = json.loads(compiled.recipe)["variants"][0]
        passed = list(
            flatten(it for it, parameter in zip(arguments, function.params, strict=False) if not parameter.is_constexpr)
        )
        for kind, number, text in mutants(compiled.asm["llir"]):
            copies = [it.copy() for it in passed]
            copies += [
                simulator.TensorMap(copies[int(it["address"][1:])], it["box"], it["swizzle_bytes"])
                for it in variant.get("maps", [])
            ]
            try:
                simulator.run_llvm(text, variant["entry"], grid, variant["threads"], variant["shared_bytes"], copies)
                survivors.add((name, target, kind, number))
            except RuntimeError as report:
                assert "kernels.py:" in str(report)

    workload, configs = WORKLOADS[name]
    workload(launch, configs[0])
    assert survivors == {key for key in SURVIVORS if key[:2] == (name, target)}
