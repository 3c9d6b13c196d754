"""Plain kernels that the compiler splits into a producer and a consumer, makes persistent, or overlaps."""

import json
import re

import numpy as np
import pytest
from features import has_tensor_memory, has_wgmma, needs_async_mma
from numpy.testing import assert_allclose, assert_array_equal
from test_pointer_boxes import blank, integers, product, says

import tilewright as tw
import tilewright.language as tl
from tilewright.simulator import RaceWarning

pytestmark = needs_async_mma

#: With these, a 64x64 tile fills a processor's shared memory.
DEEP = {"num_stages": 8}


def has_producer(compiled):
    return "tile_gpu.roles" in compiled.asm["tile_gpu"]


def is_persistent(compiled):
    return json.loads(compiled.recipe)["variants"][0].get("takes_grid", False)


def stages_of(compiled):
    return int(re.search(r"with (\d+) stages", "".join(remark.message for remark in compiled.remarks))[1])


@tw.jit
def square(pitch=64):
    return tl.arange(0, 64)[:, None] * pitch + tl.arange(0, 64)


@tw.jit
def multiply(a, b, depth, acc):
    """Adds a[:64, :depth] @ b[:depth, :64], where a's rows have 512 elements and b's have 64."""
    for k in range(0, depth, 64):
        acc = tl.dot(tl.load(a + square(pitch=512) + k), tl.load(b + square() + k * 64), acc)
    return acc


@tw.jit
def batched(a, b, c, depth, seen):
    x, y, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    acc = multiply(a + x * 32768, b + y * 32768, depth, tl.zeros((64, 64), tl.float32))
    at = (x * tl.num_programs(1) + y) * tl.num_programs(2) + z
    tl.store(c + at * 4096 + square(), acc + z)
    tl.store(seen + at, tl.num_programs(0) * 100 + x)


def run_batched(dev, rng, grid=(2, 3, 2), depth=192, **options):
    a, b = integers(rng, grid[0], 64, 512), integers(rng, grid[1], 512, 64)
    c, seen = blank(dev, *grid, 64, 64), dev.put(np.zeros(grid, np.int32))
    compiled = batched[grid](dev.put(a), dev.put(b), c, depth, seen, **options)
    x, _, z = np.indices(grid)
    expected = product(a[:, None, None, :, :depth], b[None, :, None, :depth]) + z[..., None, None]
    assert_array_equal(dev.get(c), expected)
    assert_array_equal(dev.get(seen), grid[0] * 100 + x)
    return compiled


@pytest.mark.parametrize("grid", [(1, 1, 1), (5, 1, 1), (2, 3, 2), (1, 1, 7)])
@pytest.mark.parametrize("depth", [64, 192, 512])
def test_a_persistent_kernel_keeps_the_meaning_of_its_grid(dev, rng, grid, depth):
    compiled = run_batched(dev, rng, grid, depth, **DEEP)
    assert has_producer(compiled) and is_persistent(compiled) and not compiled.fallbacks


@pytest.mark.parametrize("grid", [(1, 1, 1), (5, 1, 1), (2, 3, 2), (1, 1, 7)])
def test_a_launch_whose_only_product_is_empty_does_without_roles(dev, rng, grid):
    compiled = run_batched(dev, rng, grid, 0, num_stages=9)
    assert has_producer(compiled) and list(compiled.fallbacks) == ["roles"] * has_wgmma()


@tw.jit
def pitched(a, b, c, depth, pitch, DOWN: tl.constexpr):
    """Neighbouring programs want the same tile of `b`, but for those on either side of a column's end."""
    row, column = tl.program_id(0) % DOWN, tl.program_id(0) // DOWN
    x, y = a + row * 64 * pitch + square(pitch), b + column * 64 * pitch + square(pitch)
    acc = tl.zeros((64, 64), tl.float32)
    for _ in range(0, depth, 64):
        acc = tl.dot(tl.load(x), tl.load(y).T, acc)
        x, y = x + 64, y + 64
    tl.store(c + tl.program_id(0) * 4096 + square(), acc)


def run_pitched(dev, rng, down, across, pitch, **options):
    a, b, c = integers(rng, down, 64, pitch), integers(rng, across, 64, pitch), blank(dev, across, down, 64, 64)
    compiled = pitched[(down * across,)](dev.put(a), dev.put(b), c, 640, pitch, down, **DEEP, **options)
    assert_array_equal(dev.get(c), product(a[None, :, :, :640], b[:, None, :, :640].swapaxes(2, 3)))
    assert not compiled.fallbacks
    return compiled


@pytest.mark.parametrize("down, across", [(1, 1), (1, 4), (4, 2), (3, 3), (15, 19)])
def test_partners_share_rows_that_start_inside_a_sector(dev, rng, down, across):
    compiled = run_pitched(dev, rng, down, across, 648)
    assert says(compiled, "multicast") == has_wgmma() and compiled.metadata.num_ctas == 1 + has_wgmma()


@pytest.mark.parametrize("pitch, disable", [(656, ()), (648, "multicast"), (648, "persistence")])
def test_other_programs_have_no_partner(dev, rng, pitch, disable):
    assert run_pitched(dev, rng, 2, 2, pitch, disable=disable).metadata.num_ctas == 1


def test_partners_load_a_shared_tile_once(simulator, dev, rng):
    def count(**options):
        with tw.simulator.count() as counters:
            run_pitched(dev, rng, 4, 2, 648, **options)
        return sum(line.tma_bytes_loaded for line in counters.values())

    assert count(disable="multicast") == 8 * 2 * 64 * 640 * 2
    assert count() == 8 * (1.5 if has_wgmma() else 2) * 64 * 640 * 2


@pytest.mark.parametrize(
    "options, reason",
    [
        ({"num_stages": 3}, "several programs fit on a processor"),
        ({"num_stages": 1}, "only one stage"),
        ({**DEEP, "maxnreg": 200}, "maxnreg is set"),
        ({**DEEP, "launch_pdl": True}, "cooperative or dependent"),
        ({**DEEP, "num_warps": 16}, "more than 8 warps"),
    ],
)
def test_options_that_keep_the_warps_together(dev, rng, options, reason):
    compiled = run_batched(dev, rng, **options)
    # With tensor memory, a small program still gets roles, and only loses its persistence.
    assert has_producer(compiled) == (has_tensor_memory() and "several" in reason)
    assert not is_persistent(compiled) and says(compiled, reason)


def test_each_can_be_turned_off(dev, rng):
    assert not has_producer(run_batched(dev, rng, disable="roles", **DEEP))
    compiled = run_batched(dev, rng, disable="persistence", **DEEP)
    assert has_producer(compiled) and not is_persistent(compiled)
    compiled = run_batched(dev, rng, disable="tensor-copies", **DEEP)
    assert says(compiled, "four more warps") and "cp.async.bulk" not in compiled.asm["ptx"]


@tw.jit
def wide(a, b, c, K, BK: tl.constexpr):
    m, n, k = tl.arange(0, 128), tl.arange(0, 256), tl.arange(0, BK)
    acc = tl.zeros((128, 256), tl.float32)
    for start in range(0, K, BK):
        acc = tl.dot(tl.load(a + m[:, None] * K + start + k), tl.load(b + (start + k)[:, None] * 256 + n), acc)
    tl.store(c + m[:, None] * 256 + n, acc)


@pytest.mark.parametrize("depth, named, stages", [(64, None, 4), (32, None, 6), (64, 2, 2), (64, 7, 4), (128, 3, 2)])
def test_stages_fit_themselves(dev, rng, depth, named, stages):
    if has_tensor_memory() and depth == 32:
        stages = 3  # Sums take no registers, so two programs fit on a processor.
    a, b, c = integers(rng, 128, 640), integers(rng, 640, 256), blank(dev, 128, 256)
    compiled = wide[(1,)](dev.put(a), dev.put(b), c, 640, depth, num_warps=8, num_stages=named)
    assert_array_equal(dev.get(c), product(a, b))
    assert stages_of(compiled) == stages
    assert says(compiled, "do not fit in shared memory") == (stages < (named or 0))


@tw.jit
def branching(a, b, c, chosen, outer):
    if tl.program_id(0) == 1:
        return
    acc = tl.zeros((64, 64), tl.float32)
    for i in range(outer):
        held = tl.load(a + square(pitch=512) + 64 * i)
        for j in tl.range(8, warp_specialize=True):
            if chosen >> j & 1:
                acc = tl.dot(held, tl.load(b + square() + j * 4096), acc)
            else:
                x = tl.load(a + square(pitch=512) + 64 * j)
                acc += tl.dot(x, x.T) + x
        acc = multiply(a, b, 64 * i, acc)
    tl.store(c + tl.program_id(0) * 4096 + square(), acc)


@pytest.mark.parametrize("stages", [2, 3])
@pytest.mark.parametrize("chosen, outer", [(0, 2), (255, 1), (0b10110010, 3), (1, 0)])
def test_branches_and_several_loops(dev, rng, stages, chosen, outer):
    a, b, c = integers(rng, 64, 8, 64), integers(rng, 8, 64, 64), blank(dev, 3, 64, 64)
    compiled = branching[(3,)](dev.put(a), dev.put(b), c, chosen, outer, num_stages=stages)
    expected = np.zeros((64, 64))
    for i in range(outer):
        for j in range(8):
            expected += product(a[:, i], b[j]) if chosen >> j & 1 else product(a[:, j], a[:, j].T) + a[:, j]
        expected += sum(product(a[:, k], b[k]) for k in range(i))
    assert_array_equal(dev.get(c), [expected, np.full((64, 64), -777), expected])
    assert has_producer(compiled) and not is_persistent(compiled)


@tw.jit
def gathering(a, b, c, rows, pages, counts):
    i, acc = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    row = tl.load(rows + tl.program_id(0) * 64 + i)
    for step in range(tl.load(counts + tl.program_id(0))):
        x = tl.load(a + row[:, None] * 512 + step * 64 + i, row[:, None] >= 0, 0.0)
        acc = tl.dot(x, tl.load(b + tl.load(pages + step) * 4096 + square()), acc)
    tl.store(c + tl.program_id(0) * 4096 + square(), acc)


@pytest.mark.parametrize("warps", [4, 8])
def test_the_producer_gathers(dev, rng, warps):
    a, b, c = integers(rng, 90, 512), integers(rng, 8, 64, 64), blank(dev, 3, 64, 64)
    rows, pages, counts = rng.integers(-9, 90, (3, 64), np.int32), np.int32(rng.permutation(8)), np.int32([8, 0, 3])
    compiled = gathering[(3,)](*map(dev.put, (a, b)), c, *map(dev.put, (rows, pages, counts)), num_warps=warps, **DEEP)
    left, right = a[rows] * (rows >= 0)[..., None], b[pages].reshape(512, 64)
    assert_array_equal(
        dev.get(c), [product(x[:, : 64 * n], right[: 64 * n]) for x, n in zip(left, counts, strict=True)]
    )
    assert says(compiled, "four more warps") and says(compiled, "unequal work")
    # No warp of the producer may be left waiting for a phase that its first thread has let pass.
    for before in compiled.asm["tile_gpu"].split("tile_gpu.mbarrier_expect")[:-1]:
        assert "tile_gpu.barrier" in before.rpartition("tile_gpu.mbarrier_wait")[2]


@tw.jit
def searching(a, b, c, ends):
    group = 0
    while tl.load(ends + group) <= tl.program_id(0):
        group += 1
    acc = multiply(a, b + group * 32768, 128, tl.zeros((64, 64), tl.float32))
    tl.store(c + tl.program_id(0) * 4096 + square(), acc)


def test_the_producer_repeats_a_search(dev, rng):
    a, b, c = integers(rng, 64, 512), integers(rng, 3, 512, 64), blank(dev, 5, 64, 64)
    compiled = searching[(5,)](dev.put(a), dev.put(b), c, dev.put(np.int32([2, 2, 5])), **DEEP)
    assert_array_equal(dev.get(c), product(a[:, :128], b[[0, 0, 2, 2, 2], :128]))
    assert has_producer(compiled) and "apart($3, $2)" in compiled.recipe


@tw.jit
def in_place(x, w, out, steps):
    for t in range(steps):
        at = t * 4096 + square()
        tl.store(out + at, tl.dot(tl.load(x + at), tl.load(w + t * 4096 + square())).to(tl.float16))


def test_the_same_array_twice_runs_without_a_producer(dev, rng):
    x, w = integers(rng, 5, 64, 64), integers(rng, 5, 64, 64)
    both = dev.put(x)
    compiled = in_place[(1,)](both, dev.put(w), both, 5, **DEEP)
    assert_array_equal(dev.get(both), product(x, w))
    last = compiled.fallbacks["pointer-boxes"].fallbacks["passing-stores"].fallbacks["roles"]
    assert has_producer(compiled) and not has_producer(last)


@tw.jit
def tied(a, b, c, WHAT: tl.constexpr):
    acc, at = tl.zeros((64, 64), tl.float32), 0
    for k in range(8):
        if WHAT == "barrier":
            tl.debug_barrier()
        elif WHAT == "assembly":
            tl.inline_asm_elementwise("mov.u32 $0, %laneid;", "=r", [], tl.int32, is_pure=False, pack=1)
        acc = tl.dot(tl.load(a + square(pitch=512) + k * 64), tl.load(b + square() + (k + at) * 4096), acc)
        if WHAT == "result":
            at = (tl.max(acc) > 1e9).to(tl.int32)
    tl.store(c + square(), acc)
    if WHAT == "store":
        tl.store(b, tl.load(b))


@pytest.mark.parametrize(
    "what, reason",
    [
        ("barrier", "it has a barrier"),
        ("assembly", "impure assembly"),
        ("result", "depend on its own results"),
        ("store", "stores to an array that it loads from"),
    ],
)
def test_kernels_that_keep_their_warps_together(dev, rng, what, reason):
    a, b, c = integers(rng, 64, 512), integers(rng, 512, 64), blank(dev, 64, 64)
    compiled = tied[(1,)](dev.put(a), dev.put(b), c, what, **DEEP)
    assert_array_equal(dev.get(c), product(a, b))
    assert not has_producer(compiled) and says(compiled, reason)


@tw.jit
def attention(q, k, v, out, first, last, STEP: tl.constexpr, ROWS: tl.constexpr):
    at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * 64 + tl.arange(0, 64)
    queries, acc = tl.load(q + at), tl.full((ROWS, 64), 0.5, tl.float32)
    top, total = tl.zeros((ROWS,), tl.float32), tl.full((ROWS,), 1, tl.float32)
    for start in tl.range(first, last, STEP, warp_specialize=True):
        scores = tl.dot(queries, tl.load(k + (start + 128) * 64 + square()).T) / 8
        values = tl.load(v + (start + 128) * 64 + square())
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, scale = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        acc = tl.dot(weights.to(tl.float16), values, acc * scale[:, None])
        top, total = higher, total * scale + tl.sum(weights, 1)
    tl.store(out + at, acc / total[:, None])


@pytest.mark.parametrize(
    "rows, warps, stages, ctas", [(64, 4, 2, None), (128, 8, 2, None), (128, 8, 3, None), (256, 8, 3, 2)]
)
@pytest.mark.parametrize("first, last, step", [(0, 0, 64), (0, 64, 64), (-128, 1, 64), (0, 320, 48), (256, -64, -64)])
def test_overlapped_products(dev, rng, rows, warps, stages, ctas, first, last, step):
    q, (k, v), out = integers(rng, 2 * rows, 64), integers(rng, 2, 512, 64), blank(dev, 2 * rows, 64)
    arrays = *map(dev.put, (q, k, v)), out
    compiled = attention[(2,)](*arrays, first, last, step, rows, num_warps=warps, num_stages=stages, num_ctas=ctas)
    keys = (128 + np.arange(first, last, step)[:, None] + np.arange(64)).ravel()
    weights = np.exp(product(q, k[keys].T) / 8)
    assert_allclose(dev.get(out), (0.5 + product(weights, v[keys])) / (1 + weights.sum(1, keepdims=True)), atol=3e-3)
    assert says(compiled, "runs against the second") == has_wgmma()
    assert ("tile_gpu.warp_group" in compiled.asm["tile_gpu"]) == (warps == 8 and has_wgmma())


@tw.jit
def turned(a, b, c, steps):
    i, j = tl.arange(0, 128), tl.arange(0, 64)
    x, acc = tl.load(a + i[:, None] * 64 + j), tl.zeros((128, 64), tl.float32)
    for t in tl.range(steps, warp_specialize=True):
        scores = tl.dot(x, tl.load(b + (t * 128 + i)[None, :] * 64 + j[:, None]))
        mixed = (scores + scores.T).to(tl.int32) & 3
        acc = tl.dot(mixed.to(tl.float16), tl.load(b + (t * 128 + i)[:, None] * 64 + j), acc)
    tl.store(c + i[:, None] * 64 + j, acc)


def test_taking_turns_survives_a_conversion_of_the_first_product(dev, rng):
    a, b, c = integers(rng, 128, 64), integers(rng, 4, 128, 64), blank(dev, 128, 64)
    compiled = turned[(1,)](dev.put(a), dev.put(b), c, 4, num_warps=8, num_stages=2)
    scores = product(a, b.swapaxes(1, 2)).astype(np.int32)
    assert_array_equal(dev.get(c), product(scores + scores.swapaxes(1, 2) & 3, b).sum(0))
    assert ("tile_gpu.warp_group" in compiled.asm["tile_gpu"]) == has_wgmma()


@tw.jit
def faulty(a, b, c, step):
    acc = multiply(a + tl.program_id(1) * step, b, 128, tl.zeros((64, 64), tl.float32))
    tl.store(c + square(), acc + tl.program_id(1))


def test_the_simulator_names_logical_programs(simulator, dev, rng):
    arrays = dev.put(integers(rng, 5, 64, 512)), dev.put(integers(rng, 128, 64)), blank(dev, 64, 64)
    with pytest.warns(RaceWarning, match=r"(?s)program \(0, 0, 0\) writes.*program \(0, 1, 0\) writes"):
        assert is_persistent(faulty[1, 2](*arrays, 0, **DEEP))
    with pytest.raises(RuntimeError, match=r"(?s)element 163840 of 'a'.*of program \(0, 5, 0\)"):
        faulty[1, 6](*arrays, 32768, **DEEP)


def test_a_gpu_runs_one_worker_on_each_processor(run_on_mock):
    run_on_mock("""
        from test_roles import DEEP, batched

        arrays = [tw.to_device(np.zeros(8, dtype)) for dtype in (np.float16, np.float16, np.float32, np.int32)]
        mock.sizes[:8] = 8, 8, 8, 4, 8, 4, 4, 4
        for grid, workers in [((5, 7, 3), 105), ((50, 7, 3), 132)]:
            batched[grid](*arrays[:3], 128, arrays[3], **DEEP)
            assert (tuple(last.grid), last.threads, tuple(last.values[5:8])) == ((workers, 1, 1), 160, grid)
    """)


@tw.jit
def overwriting(a, b, c, depth):
    """Of the second dot, only the last trip's result is used."""
    last, first = tl.zeros((64, 64), tl.float32), tl.zeros((64, 64), tl.float32)
    q = tl.load(a + square())
    for k in tl.range(0, depth, 64, warp_specialize=True):
        x, y, before = tl.load(a + k * 64 + square()), tl.load(b + k * 64 + square()), first
        first = tl.dot(q, x)
        last = tl.dot((first > 0).to(tl.float16), y, before)
    tl.store(c + square(), last + first)


@pytest.mark.parametrize("warps", [4, 8])
def test_a_second_dot_that_does_not_accumulate(dev, rng, warps):
    a, b, c = integers(rng, 6, 64, 64), integers(rng, 6, 64, 64), blank(dev, 64, 64)
    compiled = overwriting[(1,)](dev.put(a), dev.put(b), c, 384, num_warps=warps, num_stages=2)
    first = product(a[0], a)
    assert_array_equal(dev.get(c), product(first[5] > 0, b[5]) + first[4] + first[5])
    assert not says(compiled, "runs against the second")


@tw.jit
def wasteful(a, b, c, depth, repeats):
    """The `while` hides that nothing uses the second dot."""
    acc, unused = tl.zeros((64, 64), tl.float32), tl.zeros((64, 64), tl.float32)
    q = tl.load(a + square())
    for _ in range(repeats):
        for k in tl.range(0, depth, 64, warp_specialize=True):
            acc = tl.dot(q, tl.load(a + k * 64 + square()), acc)
            unused = tl.dot(q, tl.load(b + k * 64 + square()), unused)
        j = 0
        while j < repeats:
            unused += 1
            j += 1
    tl.store(c + square(), acc)


def test_a_dot_that_nothing_uses(dev, rng):
    a, c = integers(rng, 6, 64, 64), blank(dev, 64, 64)
    compiled = wasteful[(1,)](dev.put(a), dev.put(a), c, 384, 2, num_stages=2)
    assert_array_equal(dev.get(c), 2 * product(a[0], a).sum(0))
    assert has_producer(compiled)
