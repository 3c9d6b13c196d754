"""Deletes each barrier, fence and wait in turn from the compiled benchmark kernels. The simulator must report it."""

import copy
import re

import numpy as np
import pytest
from small_workloads import WORKLOADS, Blocks, aligned

from tilewright.tools.tensor_descriptor import TensorDescriptor

KINDS = {
    "barrier": r"  (tail )?call void @llvm\.nvvm\.barrier\.c.*\n",
    "cluster barrier": r'.*"barrier\.cluster\.arrive.*\n.*"barrier\.cluster\.wait.*\n',
    "cluster fence": r"fence\.release\.sync_restrict[\w.:]*;",
    "copy wait": r"  (tail )?call void @llvm\.nvvm\.cp\.async\.wait\.group.*\n",
    "fence": r"fence\.proxy\.async[\w.:]*;",
    "phase wait": r"mbarrier\.try_wait[^;]*;\\0A@!done bra\.uni again;",
    "arrival": r"@\$\d+ mbarrier\.arrive\.shared[^;]*;",
    "store wait": r"cp\.async\.bulk\.wait_group\.read \d+;",
    "mma wait": r"wgmma\.wait_group\.sync\.aligned \d+;",
}

#: The optimisations that each way of compiling leaves out. "roles" is the default for sm_90a.
WAYS = {"roles": (), "sm_90a": ("alignment", "crowding", "pointer-boxes", "roles"), "sm_80": ("crowding",)}
WITH_ROLES = "matmul|attention|conv|moe"
CASES = [(name, way) for name in WORKLOADS for way in WAYS if way != "roles" or re.match(WITH_ROLES, name)]

UNREAD = "It follows the masked copies past a loop's end, which no MMA reads."
REPEATED = "It covers an operand from outside the loop, and so does the same op in the loop's first trip."
UNTOUCHED = "It covers the masked copies past a loop's end, whose slots nothing reuses after this many trips."
FINISHED = "It is the wait after a loop whose body has waited for all its MMAs, to free their buffers."
OWN_BYTES = "The copies on either side of it come from the same threads, and the reads have met the loop's barrier."
TWINS = "The first two barriers each show the new mbarriers, and only the thread that stored refills the buffers."
ELSEWHERE = "After this many trips, the last MMA's slots are not those that the result's buffer reuses."
UNTAKEN = "It belongs to the masked store, which these arrays do not need."
MEETING = "All warps meet before and after the roles. Nothing follows them here, and the spare warps touch nothing."
IN_STEP = "It keeps a producer's warps together, as their arrivals do anyway where every ring is gathered."
IMPLIED = "With so few blocks of keys, the slot is new, or the wait for a later release has come first."
LAST_USE = "With so few blocks of keys, no later load wants the slot."
TURN = "Taking turns only times the two groups."
LAPPED = "It covers reads from before the loop. With more trips than slots, the ring has ordered them already."
ONE_TILE = "It releases the last trip's slot, and the CTA takes no other tile."
PARTS = "Each part's wait frees registers, which ptxas allocates. Any of the others covers the last trip's slot."
ONLY_INITS = "Only new mbarriers come before it, and those have a fence of their own."
PARTNERED = "It is for the last of an odd number of programs, and this grid is even."

#: (workload, way, kind, its number in the kernel): why deleting it does no harm with these inputs.
SURVIVORS = {
    **{(name, "sm_90a", "fence", 1): UNREAD for name in ("matmul", "matmul-thin", "matmul-fp8", "conv3x3", "moe")},
    **{(name, "sm_90a", "fence", 2): UNREAD for name in ("attention", "attention-d64", "attention-causal")},
    ("attention-causal", "sm_90a", "fence", 4): UNREAD,
    **{
        (name, "sm_90a", kind, 0): REPEATED
        for name in ("attention", "attention-d64", "attention-causal")
        for kind in ("copy wait", "fence", "barrier")
    },
    ("attention-causal", "sm_90a", "copy wait", 4): UNTOUCHED,
    ("matmul-ragged", "sm_90a", "mma wait", 1): FINISHED,
    ("attention-causal", "sm_80", "barrier", 4): OWN_BYTES,
    **{("matmul-desc", "sm_90a", "barrier", number): TWINS for number in (0, 1)},
    **{("matmul-desc", "sm_90a", "phase wait", n): UNTOUCHED for n in (1, 2)},
    ("matmul-desc", "sm_90a", "barrier", 3): ELSEWHERE,
    **{("matmul-desc", "sm_90a", "barrier", n): UNTAKEN for n in (5, 6)},
    **{("matmul-desc", way, "fence", n): UNTAKEN for way in ("sm_90a", "roles") for n in (1, 2, 3)},
    **{("mxfp4", "sm_90a", "mma wait", n): PARTS for n in range(3)},
    **{("mxfp4-thin", "sm_90a", "mma wait", n): PARTS for n in range(5)},
    ("mxfp4", "sm_90a", "copy wait", 1): UNTOUCHED,
    **{(name, "sm_90a", "fence", 1): UNREAD for name in ("mxfp4", "mxfp4-thin")},
    **{("matmul-thin", "roles", "barrier", n): MEETING for n in (2, 5)},
    **{(name, "roles", "barrier", n): MEETING for name in ("matmul", "matmul-fp8") for n in (0, 1, 4, 7)},
    **{("matmul-ragged", "roles", "cluster barrier", n): MEETING for n in (0, 1, 4, 5)},
    **{("matmul-ragged", "roles", "cluster fence", n): ONLY_INITS for n in range(3)},
    **{("matmul-ragged", "roles", "arrival", n): PARTNERED for n in (1, 3)},
    **{("matmul-desc", "roles", "barrier", n): MEETING for n in (0, 1, 4, 9)},
    **{("matmul-desc", "roles", *op): UNTAKEN for op in (("barrier", 7), ("barrier", 8), ("store wait", 1))},
    ("conv3x3", "roles", "barrier", 2): IN_STEP,
    **{("conv3x3", "roles", "barrier", n): MEETING for n in (3, 6)},
    **{("attention", "roles", "barrier", n): MEETING for n in (0, 1, 4, 7)},
    ("attention", "roles", "phase wait", 7): TURN,
    **{("attention", "roles", "phase wait", n): IMPLIED for n in (1, 3)},
    ("attention-d64", "roles", "barrier", 1): LAST_USE,
    **{("attention-d64", "roles", "phase wait", n): UNTOUCHED for n in (2, 3)},
    ("attention-d64", "roles", "barrier", 2): ELSEWHERE,
    **{("attention-causal", "roles", "barrier", n): MEETING for n in (0, 1, 4, 6)},
    **{("attention-causal", "roles", "phase wait", n): IMPLIED for n in (0, 2, 3, 4, 7)},
    ("attention-causal", "roles", "phase wait", 9): TURN,
    **{("attention-causal", "roles", "arrival", n): LAST_USE for n in (3, 4, 5, 6, 7)},
    ("moe", "roles", "barrier", 2): IN_STEP,
    **{("moe", "roles", "barrier", n): MEETING for n in (3, 11)},
    ("moe", "roles", "barrier", 7): LAPPED,
    ("moe", "roles", "arrival", 1): ONE_TILE,
}


def mutants(text):
    for kind, pattern in KINDS.items():
        for number, found in enumerate(re.finditer(pattern, text)):
            yield kind, number, text[: found.start()] + text[found.end() :]


def duplicate(argument):
    if isinstance(argument, Blocks):
        return Blocks(aligned(argument.array), argument.shape)
    return aligned(argument) if isinstance(argument, np.ndarray) else argument


@pytest.mark.parametrize("name, way", CASES)
def test_each_deletion_is_reported(benchmark_kernels, monkeypatch, name, way):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_80" if way == "sm_80" else "sm_90a")
    survivors = set()

    def describe(arguments):
        return [TensorDescriptor.from_tensor(it.array, it.shape) if isinstance(it, Blocks) else it for it in arguments]

    def launch(kernel, grid, *arguments, **config):
        function = getattr(benchmark_kernels, kernel)
        compiled = function[grid](*describe(arguments), **config, disable=WAYS[way])
        constants = [config[name] for name in function.arg_names[len(arguments) :]]
        for kind, number, text in mutants(compiled.asm["llir"]):
            mutant = copy.copy(compiled)
            mutant.asm = {"llir": text}
            try:
                mutant[grid](*describe(map(duplicate, arguments)), *constants)
                survivors.add((name, way, kind, number))
            except RuntimeError as report:
                assert "kernels.py:" in str(report)

    workload, configs = WORKLOADS[name]
    workload(launch, configs[0])
    assert survivors == {key for key in SURVIVORS if key[:2] == (name, way)}
