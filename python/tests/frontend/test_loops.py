"""The ops that loops and their jumps become."""

import re

import pytest
from snippets import body_to_ir


@pytest.mark.parametrize(
    "jump, op",
    [
        ("pass", "scf.for"),
        ("if s: continue", "scf.for"),
        ("if False: break", "scf.for"),
        ("if s: break", "scf.while"),
        ("if s: return", "scf.while"),
    ],
)
def test_only_leaving_early_needs_a_while(tmp_path, jump, op):
    text = body_to_ir(tmp_path, f"for i in range(n):\n    {jump}\n    fp32 += 1")
    assert re.findall(r"scf\.(?:for|while)", text) == [op]


def test_all_exits_share_one_copy_of_a_tile(tmp_path):
    text = body_to_ir(tmp_path, "for i in range(n):\n    if s: break\n    fp32 += 1\n    if n: continue\n    fp32 *= 2")
    counts = [line.count("tensor<4xf32>") for line in text.splitlines() if "scf.yield" in line]
    assert max(counts) == 1
