"""A short run of the kernel generator. campaign.py makes longer ones."""

import pytest
from campaign import Case, check, shrink
from features import has_async_mma, has_tdm, has_tma, has_wgmma
from products import Products
from statements import write


@pytest.mark.parametrize("seed", range(60))
def test_kernel_agrees_with_numpy(seed):
    assert check(seed)[0] == "agrees"


def test_a_failure_shrinks_to_the_statement_at_fault():
    def find(case):
        return "Mismatch: dot" if "tl.dot(" in write(case.nodes, case.extents, case.programs).source() else None

    case = next(case for case in map(Case.of, range(100)) if len(case.nodes) > 3 and find(case))
    small, _ = shrink(case, find(case), find)
    assert find(small) and len(small.nodes) == 1 and small.programs == 1


def test_products_agree_with_numpy_and_reach_each_optimisation():
    """After a change to the generator, other seeds may be needed: `check` says what each one reaches."""
    found = set()
    for seed in [22, 35, 38, 49, 56, 61, 74, 137, 153]:
        outcome, reached = check(seed, "products")
        assert outcome == "agrees"
        found |= reached
    if has_tma():
        assert found >= {"TMA loads", "built maps"}
    if has_tdm():
        assert found >= {"TDM loads", "TDM stores"}
    if has_async_mma():
        assert found >= {"pointer-boxes", "TMA stores", "one-warp producer", "four-warp producer", "persistence"}
        assert found >= {"fallback from roles", "fallback from pointer-boxes"}
    if has_wgmma():
        assert "overlap" in found


def test_a_failing_product_shrinks_to_the_choice_at_fault():
    def find(case):
        return "Mismatch: block pointer" if "tl.make_block_ptr(" in case.launch().source else None

    case = next(case for case in map(Products, range(100)) if find(case) and case.launch().source.count("tl.dot(") > 2)
    small, _ = shrink(case, find(case), find)
    assert find(small) and small.launch().source.count("tl.dot(") == 1 and small.launch().grid == (1, 1, 1)
