"""Descriptors whose base, shape or strides the launch cannot know, so that the kernel builds their maps."""

import json

import numpy as np
import pytest
from features import needs_tma
from numpy.testing import assert_array_equal

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu

pytestmark = needs_tma


def scratch_bytes(compiled):
    return json.loads(compiled.recipe)["variants"][0].get("scratch_bytes", 0)


@tw.jit
def describe(array, table, entry, PADDING: tl.constexpr = "zero"):
    """`table` has an offset, rows, columns and a pitch for each entry."""
    start, rows = tl.load(table + 4 * entry), tl.load(table + 4 * entry + 1)
    columns, pitch = tl.load(table + 4 * entry + 2), tl.load(table + 4 * entry + 3)
    return tl.make_tensor_descriptor(array + start, [rows, columns], [pitch, 1], [16, 64], PADDING)


def view(array, start, rows, columns, pitch):
    return array[start + np.arange(max(rows, 0))[:, None] * pitch + np.arange(max(columns, 0))]


def block(array, entry, fill=0):
    result = np.full((16, 64), fill, array.dtype)
    inside = view(array, *entry)[:16, :64]
    result[: inside.shape[0], : inside.shape[1]] = inside
    return result


@tw.jit
def square(entry):
    return entry * 1024 + tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 64)


@tw.jit
def load_each(x, table, out, PADDING: tl.constexpr = "zero"):
    entry = tl.program_id(0) + tl.num_programs(0) * tl.program_id(1)
    tile, full = gpu.buffer(x.dtype.element_ty, (16, 64)), gpu.mbarrier()
    gpu.expect(full, tile.nbytes)
    gpu.tma_load(describe(x, table, entry, PADDING), [0, 0], full, tile)
    gpu.wait(full, 0)
    tl.store(out + square(entry), tile.load())


ENTRIES = [(0, 16, 64, 64), (32, 5, 37, 48), (160, 40, 100, 112), (16, 0, 64, 64), (48, 9, 0, 16), (64, -3, 7, 0)]


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int32, np.float64])
@pytest.mark.parametrize("options", [{"num_warps": 1}, {"num_warps": 4}, {"num_ctas": 2}])
def test_each_program_has_its_own_map(dev, rng, dtype, options):
    x, out = rng.integers(1, 100, 5000).astype(dtype), dev.put(np.ones((6, 16, 64), dtype))
    compiled = load_each[(3, 2)](dev.put(x), dev.put(np.int32(ENTRIES)), out, **options)
    assert_array_equal(dev.get(out), [block(x, entry) for entry in ENTRIES])
    assert scratch_bytes(compiled) == 128


def test_padding_with_nan(dev, rng):
    x, out = rng.random(5000, np.float32), dev.put(np.ones((6, 16, 64), np.float32))
    load_each[(6,)](dev.put(x), dev.put(np.int32(ENTRIES)), out, "nan")
    assert_array_equal(dev.get(out), [block(x, entry, np.nan) for entry in ENTRIES])


@tw.jit
def store_all(x, table, out, count, COMBINE: tl.constexpr):
    tile = gpu.buffer(tl.int32, (16, 64))
    tile.store(tl.load(x + square(0)))
    gpu.fence()
    for entry in range(count):
        gpu.tma_store(describe(out, table, entry), [0, 0], tile, COMBINE)
    gpu.wait_stores(0)


@pytest.mark.parametrize("combine", [None, "add", "min"])
def test_a_loop_stores_through_many_maps(dev, rng, combine):
    entries = [(0, 16, 64, 64), (1024, 5, 36, 48), (2000, 0, 64, 64), (2048, 3, 8, 8), (3000, 20, 80, 80)]
    x, before = rng.integers(-99, 99, (16, 64), np.int32), rng.integers(-99, 99, 5000, np.int32)
    out, expected = dev.put(before), before.copy()
    store_all[(1,)](dev.put(x), dev.put(np.int32(entries)), out, len(entries), combine)
    for entry in entries:
        at = view(np.arange(5000), *entry)[:16, :64]
        new = x[: at.shape[0], : at.shape[1]]
        expected[at] = {None: new, "add": before[at] + new, "min": np.minimum(before[at], new)}[combine]
    assert_array_equal(dev.get(out), expected)


@tw.jit
def produce(x, table, count, tiles, full, empty):
    for entry in range(count):
        source, slot = describe(x, table, entry), entry % 3
        gpu.wait(empty[slot], entry // 3 & 1 ^ 1)
        gpu.expect(full[slot], tiles.nbytes)
        gpu.tma_load(source, [0, 0], full[slot], tiles[slot])


@tw.jit
def consume(out, count, tiles, full, empty):
    for entry in range(count):
        gpu.wait(full[entry % 3], entry // 3 & 1)
        tl.store(out + square(entry), tiles[entry % 3].load())
        gpu.fence()
        gpu.arrive(empty[entry % 3])


@tw.jit
def load_in_a_role(x, table, out, count):
    tiles, full, empty = gpu.buffer(tl.float16, (16, 64), slots=3), gpu.mbarrier(1, 3), gpu.mbarrier(1, 3)
    gpu.roles([(consume, (out, count, tiles, full, empty)), (produce, (x, table, count, tiles, full, empty))], [1])


def test_a_map_is_built_again_while_loads_are_in_flight(dev, rng):
    entries = ENTRIES * 3
    x, out = rng.integers(1, 100, 5000).astype(np.float16), dev.put(np.ones((18, 16, 64), np.float16))
    compiled = load_in_a_role[(1,)](dev.put(x), dev.put(np.int32(entries)), out, len(entries))
    assert_array_equal(dev.get(out), [block(x, entry) for entry in entries])
    assert scratch_bytes(compiled) == 4 * 128


@tw.jit
def grouped(pointers, sizes, count):
    """Each group has the addresses of a, b and c, and their sizes; a later group may read an earlier one's result."""
    for group in range(count):
        a = tl.load(pointers + 3 * group).to(tl.pointer_type(tl.float16))
        b = tl.load(pointers + 3 * group + 1).to(tl.pointer_type(tl.float16))
        c = tl.load(pointers + 3 * group + 2).to(tl.pointer_type(tl.float16))
        rows, depth = tl.load(sizes + 2 * group), tl.load(sizes + 2 * group + 1)
        left = tl.make_tensor_descriptor(a, [rows, depth], [depth, 1], [64, 32])
        right = tl.make_tensor_descriptor(b, [depth, 64], [64, 1], [32, 64])
        acc = tl.zeros((64, 64), tl.float32)
        for k in range(0, depth, 32):
            acc = tl.dot(left.load([0, k]), right.load([k, 0]), acc)
        tl.make_tensor_descriptor(c, [rows, 64], [64, 1], [64, 64]).store([0, 0], acc.to(tl.float16))


@pytest.mark.parametrize("stages", [1, 3])
def test_a_plain_kernel_builds_maps_for_its_loops(dev, rng, stages):
    a, b, d = (rng.integers(-1, 2, shape).astype(np.float16) for shape in [(50, 200), (200, 64), (64, 64)])
    arrays = [dev.put(x) for x in (a, b, d, np.zeros((50, 64), np.float16), np.zeros((50, 64), np.float16))]
    pointers = np.int64([arrays[i].data_ptr() for i in (0, 1, 3, 3, 2, 4)])
    compiled = grouped[(1,)](dev.put(pointers), dev.put(np.int32([50, 200, 50, 64])), 2, num_stages=stages)
    assert_array_equal(dev.get(arrays[4]), np.float32(a) @ np.float32(b) @ np.float32(d))
    assert scratch_bytes(compiled) and "tensormap.replace" in compiled.asm["ptx"]


@pytest.mark.parametrize(
    "entry, message",
    [
        ((1024, 4, 8, -64), r"of 'x' with strides\[0\] = -128 bytes"),
        ((0, 4, 8, 12), "multiple_of is false"),
        ((4, 4, 8, 16), "multiple_of is false"),
        ((0, 100, 64, 64), "is out of bounds: it reaches element 2048 of 'x'"),
    ],
)
def test_the_simulator_names_what_is_wrong_with_a_map(simulator, entry, message):
    x, out = tw.to_device(np.zeros(2048, np.float16)), np.zeros(1024, np.float16)
    with pytest.raises(RuntimeError, match=f"(?s)test_built_maps.py.*{message}"):
        load_each[(1,)](x, np.int32(entry), out)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("fence.proxy.tensormap::generic.acquire.gpu", "// ", "no fence.proxy.tensormap has acquired"),
        ("tensormap.cp_fenceproxy", "// ", "which is no tensor map"),
    ],
)
def test_the_simulator_wants_both_fences(simulator, old, new, message):
    arguments = tw.to_device(np.zeros(2048, np.float16)), np.int32(ENTRIES[0]), np.zeros(1024, np.float16)
    compiled = tw.jit(load_each.fn).warmup(*arguments, grid=(1,))
    compiled.asm["llir"] = compiled.asm["llir"].replace(old, new)
    with pytest.raises(RuntimeError, match=message):
        compiled[(1,)](*arguments, "zero")


def test_the_launch_lends_scratch_memory(run_on_mock):
    run_on_mock("""
        from tilewright import gpu

        @tw.jit
        def kernel(x):
            tile, full = gpu.buffer(tl.float32, (64,)), gpu.mbarrier()
            gpu.expect(full, tile.nbytes)
            gpu.tma_load(tl.make_tensor_descriptor(x + 64 * tl.program_id(0), [64], [1], [64]), [0], full, tile)
            gpu.wait(full, 0)

        x = tw.to_device(np.zeros(512, np.float32))
        held = mock.variable("Allocations").value
        mock.sizes[:2] = 8, 8
        kernel[(5, 3)](x, launch_pdl=True)
        assert mock.variable("ScratchBytes").value == 5 * 3 * 128 and mock.variable("Allocations").value == held
        assert last.values[1] and last.values[1] % 128 == 0 and not last.attributes
    """)
