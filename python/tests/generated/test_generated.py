"""A short run of the kernel generator. campaign.py makes longer ones."""

import pytest
from campaign import Case, check, shrink
from statements import write


@pytest.mark.parametrize("seed", range(60))
def test_kernel_agrees_with_numpy(seed):
    assert check(seed) == "agrees"


def test_a_failure_shrinks_to_the_statement_at_fault():
    def find(case):
        return "Mismatch: dot" if "tl.dot(" in write(case.nodes, case.extents, case.programs).source() else None

    case = next(case for case in map(Case.of, range(100)) if len(case.nodes) > 3 and find(case))
    small, _ = shrink(case, find(case), find)
    assert find(small) and len(small.nodes) == 1 and small.programs == 1
