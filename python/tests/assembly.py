"""Reads a compiled kernel's code without the paths and comments, whose words depend on where the tests lie."""

import re


def instructions(kernel):
    return re.sub(r"//.*|\.file\s.*", "", kernel.asm["ptx"])
