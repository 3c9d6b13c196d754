"""Reads the schedule of a loop from AMDGCN assembly."""

import itertools
import re


def main_loop(assembly):
    """The instructions of the smallest loop that has both TDM loads and WMMAs, each as its words."""
    lines = [words for line in assembly.splitlines() if (words := re.sub(r";.*", "", line).split())]
    labels = {words[0][:-1]: index for index, words in enumerate(lines) if words[0].endswith(":")}
    loops = [
        lines[labels[words[1]] : index]
        for index, words in enumerate(lines)
        if re.match(r"s_c?branch", words[0]) and labels[words[1]] < index
    ]
    wanted = [loop for loop in loops if count(loop, "tensor_load_to_lds") and count(loop, "v_wmma")]
    assert wanted, "no loop has both TDM loads and WMMAs"
    return min(wanted, key=len)


def count(instructions, prefix):
    return sum(words[0].startswith(prefix) for words in instructions)


def steps_before_waits(assembly):
    """For each TDM load of the main loop: the WMMAs that a wave starts between it and the wait that retires it."""
    loop = main_loop(assembly)
    return [_steps_after(loop, index) for index, words in enumerate(loop) if words[0] == "tensor_load_to_lds"]


def _steps_after(loop, index):
    """A wave's TDM instructions finish in order, so a wait retires one if it leaves no more than those behind it."""
    steps = behind = 0
    # A wait leaves at most 63.
    for name, *operands in itertools.chain(loop[index + 1 :], *[loop] * 64):
        if name == "s_wait_tensorcnt" and int(operands[0], 0) <= behind:
            return steps
        steps += name.startswith("v_wmma")
        behind += name in ("tensor_load_to_lds", "tensor_store_from_lds")
    raise AssertionError("the loop never waits for one of its loads")
