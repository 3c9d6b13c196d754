"""Buffers, asynchronous copies, the Tensor Data Mover and the counters, on AMD's targets."""

import numpy as np
import pytest
from amd_ir import BARRIER, LANES, TARGETS, WRITE, drain, fault, run, when
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

from tilewright import simulator

READ = "%result = load i32, LDS %own"


def buffer(pointer, size):
    return f"%buffer = call ptr addrspace(8) @.make.buffer.rsrc(GLOBAL {pointer}, i16 0, i64 {size}, i32 159744)"


def total(target, *steps, **options):
    with simulator.count() as counts:
        run(target, *steps, **options)
    return sum(counts.values(), simulator.Counts())


def test_buffers_check_their_range_word_by_word():
    load = "%result = call <4 x i32> @.raw.ptr.buffer.load(ptr addrspace(8) %buffer, i32 %at, i32 0, i32 0)"
    steps = "%plain = mul i32 %tid, 16", "%at = select i1 %odd, i32 u0x80000000, i32 %plain", load
    options = {"result": "<4 x i32>", "out": np.ones((64, 4), np.int32)}
    expected = (
        np.where(np.arange(256) < 10, np.arange(1000, 1256), 0).reshape(64, 4) * (np.arange(64) % 2 == 0)[:, None]
    )
    assert_array_equal(run("gfx942", buffer("%x", 40), *steps, **options), expected)
    assert "element 9 of 'x'" in fault("gfx942", buffer("%x", 40), *steps, x=np.zeros(9, np.int32), **options)
    store = "call void @.raw.ptr.buffer.store(i8 5, ptr addrspace(8) %buffer, i32 %tid, i32 0, i32 0)"
    assert_array_equal(run("gfx1250", buffer("%out", 3), store, out=np.zeros(8, np.int8)), [5, 5, 5, 0, 0, 0, 0, 0])


@pytest.mark.parametrize("element, dtype", [("half", np.float16), ("bfloat", bfloat16), ("double", np.float64)])
def test_atomic_sums_of_pairs(element, dtype):
    pair = f"<2 x {element}>"
    out = run(
        "gfx950",
        f"store {pair} zeroinitializer, LDS @lds",
        f'atomicrmw fadd LDS @lds, {pair} <{element} 1.0, {element} 0.5> syncscope("workgroup") monotonic',
        f"%sum = load {pair}, LDS @lds",
        f'atomicrmw fadd GLOBAL %out, {pair} %sum syncscope("agent") acq_rel',
        out=np.zeros(2, dtype),
    )
    assert_array_equal(out, [64 * 64, 32 * 64])


def copy(target, slot=0, source="%source"):
    """Each thread's word goes to its place in a slot of 1024 bytes."""
    if target == "gfx1250":
        place = f"%to{slot} = getelementptr i8, LDS %own, i32 {1024 * slot}"
        return f"{place}\ncall void @.global.load.async.to.lds.b32(GLOBAL {source}, LDS %to{slot}, i32 0, i32 0)"
    return f"""%row{slot} = add i32 %wave, {4 * slot}
        %to{slot} = getelementptr [64 x i32], LDS @lds, i32 %row{slot}
        call void @.global.load.lds(GLOBAL {source}, LDS %to{slot}, i32 4, i32 0, i32 0)"""


def wait(target, pending):
    if target == "gfx1250":
        return f"call void @.s.wait.asynccnt(i16 {pending})"
    return f"call void @.s.waitcnt(i32 {0x0F70 | pending & 15 | pending >> 4 << 14})"


@pytest.mark.parametrize("target", TARGETS)
def test_copies_need_a_wait_and_then_a_barrier(target):
    lanes, both = LANES[target], copy(target) + "\n" + copy(target, 1)
    read = f"%other = xor i32 %tid, {lanes}\n%p = getelementptr i32, LDS @lds, i32 %other\n%result = load i32, LDS %p"
    assert_array_equal(run(target, both, wait(target, 1), READ), 1000 + np.arange(lanes))
    assert_array_equal(
        run(target, both, wait(target, 1), BARRIER, read, waves=2), 1000 + (np.arange(2 * lanes) ^ lanes)
    )
    for pending in (2, 17):
        assert "a wait is missing" in fault(target, both, wait(target, pending), drain(target), BARRIER, READ)
    assert "or a barrier after it" in fault(target, both, BARRIER, wait(target, 0), read, waves=2)


@pytest.mark.parametrize("target", TARGETS)
def test_a_refill_must_follow_the_readers(target):
    assert_array_equal(run(target, WRITE, READ, drain(target), copy(target)), np.arange(LANES[target]))
    assert "this wave may still access" in fault(target, WRITE, drain(target), READ, copy(target))
    start = WRITE, drain(target), BARRIER, "%result = load i32, LDS @lds"
    assert "another wave accesses" in fault(target, *start, drain(target), copy(target), waves=2)


@pytest.mark.parametrize("target", TARGETS)
def test_masked_lanes_copy_from_constant_zeros(target):
    zeros = "@zeros = private addrspace(1) constant [16 x i8] zeroinitializer, align 16"
    choose = "%from = select i1 %odd, GLOBAL @zeros, GLOBAL %source"
    lane = np.arange(LANES[target])
    out = run(target, choose, copy(target, source="%from"), wait(target, 0), READ, more=zeros)
    assert_array_equal(out, np.where(lane % 2, 0, 1000 + lane))


def test_a_copy_may_read_its_source_as_late_as_the_wait():
    out = run("gfx942", copy("gfx942"), "store i32 5, GLOBAL %source", wait("gfx942", 0), READ)
    assert (out == 5).all()


def test_direct_loads_from_a_buffer():
    load = "call void @.raw.ptr.buffer.load.lds(ptr addrspace(8) %buffer, LDS {}, i32 16, i32 %at, i32 0, i32 0, i32 0)"
    start = buffer("%x", 160), "%at = mul i32 %tid, 16"
    out = run("gfx950", *start, load.format("@lds"), wait("gfx950", 0), READ)
    assert_array_equal(out, np.pad(np.arange(1000, 1040), (0, 24)))
    assert "one LDS address for the wave, but lanes 0 and 1" in fault("gfx950", *start, load.format("%own"))


#: The group and the lowest bit of each field, by dimension.
TILE = [(1, 112), (1, 128), (1, 144), (2, 112), (3, 80)]
BOUNDS = [(1, 48), (1, 80), (2, 0), (2, 32), (3, 48)]
STRIDES = [(1, 160), (1, 208), (2, 64), (3, 0)]


def move(name, tile, bounds=None, strides=(), kind="load.to", array="%x", lds=0, count=1, bits=(), g1=None):
    """One instruction on 4-byte elements. Lists are innermost first, and `bits` has (group, bit, value)."""
    groups = [2 << 126, 2 << 16, 0, 0]
    for fields, values in [(TILE, tile), (BOUNDS, bounds or tile), (STRIDES, strides)]:
        bits = [*bits, *((*field, value) for field, value in zip(fields, values, strict=False))]
    for group, bit, value in bits:
        groups[group] |= value << bit
    vectors = [
        f"<{n} x i32> bitcast (i{32 * n} {group} to <{n} x i32>)" for group, n in zip(groups, [4, 8, 4, 4], strict=True)
    ]
    if g1:
        vectors[1] = f"<8 x i32> <{', '.join(f'i32 {word}' for word in g1)}>"
    suffix, rest = (".d2", vectors[1:2]) if len(tile) <= 2 else ("", vectors[1:])
    return f"""%{name}.a = ptrtoint GLOBAL {array} to i128
        %{name}.b = shl i128 %{name}.a, 64
        %{name}.c = ptrtoint LDS getelementptr (i8, LDS @lds, i32 {lds}) to i128
        %{name}.d = shl i128 %{name}.c, 32
        %{name}.e = or i128 %{name}.b, %{name}.d
        %{name}.f = or i128 %{name}.e, {groups[0]}
        %{name}.g = zext i32 {count} to i128
        %{name}.h = or i128 %{name}.f, %{name}.g
        %{name} = bitcast i128 %{name}.h to <4 x i32>
        call void @.tensor.{kind}.lds{suffix}(<4 x i32> %{name}, {", ".join(rest)}, i32 0)"""


def store(name, tile, *arguments, **options):
    return move(name, tile, *arguments, kind="store.from", array="%out", **options)


def finish(pending=0):
    return f"call void @.s.wait.tensorcnt(i16 {pending})"


@pytest.mark.parametrize("rank", [1, 2, 3, 4, 5])
def test_the_data_mover_clips_each_dimension(rank):
    tile, bounds = [6, 3, 2, 4, 3][:rank], [5, 9, 1, 3, 2][:rank]
    x = np.arange(1, 1 + 7**rank, dtype=np.int32).reshape([7] * rank)
    strides, size = [7**d for d in range(1, rank)], int(np.prod(tile))
    box = tuple(slice(min(pair)) for pair in zip(tile[::-1], bounds[::-1], strict=True))
    dense, clipped = np.zeros(tile[::-1], np.int32), np.full_like(x, -1)
    dense[box] = clipped[box] = x[box]
    load = move("in", tile, bounds, strides), finish()
    assert_array_equal(run("gfx1250", *load, store("back", [size]), x=x, out=np.ones_like(dense)), dense)
    out = np.full_like(x, -1)
    counts = total("gfx1250", *load, store("back", tile, bounds, strides), finish(), x=x, out=out)
    assert_array_equal(out, clipped)
    assert counts == simulator.Counts(tma_bytes_loaded=x[box].nbytes, tma_bytes_stored=x[box].nbytes)


def test_padding_keeps_its_contents():
    """MLIR's words for a 16 x 32 tile of f16 in 48 x 40, with a stride of 64, and 4 words of padding after each 32."""
    x = np.arange(1, 1 + 48 * 64, dtype=np.int16).reshape(48, 64)
    padded = move("padded", [32, 16], g1=[0x07110000, 0x00280000, 0x00300000, 0x00200000, 16, 64, 0, 0])
    steps = move("zeros", [288], [0]), finish(), padded, finish(), store("back", [288]), finish()
    out = run("gfx1250", *steps, x=x, out=np.ones((8, 72), np.int16))
    assert_array_equal(out, np.pad(x[:16, :32].reshape(8, 64), [(0, 0), (0, 8)]))


def test_a_null_descriptor_holds_a_place_and_its_target_may_be_read():
    real, null = move("real", [32]), move("null", [32], lds=128, count=0)
    assert_array_equal(run("gfx1250", real, null, finish(1), READ), np.arange(1000, 1032))
    assert "a wait is missing" in fault("gfx1250", real, finish(1), READ)
    assert "a wait is missing" in fault("gfx1250", null, real, finish(1), READ)
    assert np.isnan(run("gfx1250", move("null", [32], count=0), READ).view(np.float32)).all()
    assert "never written" in fault("gfx1250", move("null", [31], count=0), READ)


def test_races_with_the_data_mover():
    load, sync = when("%first", move("in", [64])), drain("gfx1250") + "\n" + BARRIER
    assert_array_equal(run("gfx1250", load, finish(), sync, READ, waves=2), np.arange(1000, 1064))
    assert "or a barrier after it" in fault("gfx1250", load, sync, finish(), READ, waves=2)
    assert "another wave accesses" in fault("gfx1250", WRITE, sync, READ, drain("gfx1250"), load, waves=2)
    back = store("back", [32])
    assert "this wave may still access" in fault("gfx1250", WRITE, back)
    assert "the data mover accesses" in fault("gfx1250", WRITE, sync, back, sync, "store i32 -1, LDS %own")


def test_a_store_lands_at_its_wait():
    start, read = (WRITE, drain("gfx1250"), move("back", [32], kind="store.from")), "%result = load i32, GLOBAL %source"
    assert_array_equal(run("gfx1250", *start, read, finish()), np.arange(1000, 1032))
    assert_array_equal(run("gfx1250", *start, finish(), read), np.arange(32))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"count": 2}, "neither 0 nor 1"),
        ({"count": "%lane"}, "one descriptor for the wave"),
        ({"bits": [(0, 5, 1)]}, "reserved bit"),
        ({"bits": [(0, 123, 1)]}, "reserved bit"),
        ({"tile": [4, 1, 1], "bits": [(3, 100, 1)]}, "reserved bit"),
        ({"bits": [(0, 126, 1)]}, "type that is not 2"),
        ({"bits": [(0, 31, 1)]}, "gathers"),
        ({"bits": [(1, 0, 1)]}, "multicast"),
        ({"bits": [(1, 19, 1)]}, "iterates"),
        ({"bits": [(1, 144, 2)]}, "needs all four groups"),
        ({"bits": [(1, 20, 1), (1, 22, 3)]}, "unpredictable"),
        ({"g1": [1 << 20, 3 << 16, 0, 3 << 16, 0, 0, 0, 0]}, "no multiple of 4 bytes"),
        ({"lds": 4000}, "of shared memory, which has 4096 bytes"),
        ({"lds": 2}, "misaligned"),
        ({"tile": [65535] * 5}, "out of bounds"),
        ({"tile": [32, 2], "strides": [1000]}, "element 1024 of 'x'"),
    ],
)
def test_bad_descriptors(options, message):
    assert message in fault("gfx1250", move("in", **{"tile": [32]} | options))


def test_a_prefetch_never_faults():
    out = run("gfx1250", "call void @.global.prefetch(GLOBAL null, i32 0)", "%result = call i32 @.wave.id()", waves=2)
    assert_array_equal(out, np.repeat([0, 1], 32))


@pytest.mark.parametrize(
    "target, words, stride, reads, writes",
    [
        ("gfx942", 1, 1, 0, 0),
        ("gfx942", 1, 32, 2 * 31, 2 * 31),
        ("gfx950", 1, 32, 31, 31),
        ("gfx1250", 1, 2, 0, 0),
        ("gfx950", 2, 4, 2, 2),
        # In order, a read's phase has lanes 0 to 3 with 16 to 19, which share banks.
        ("gfx942", 4, 4, 8, 0),
        ("gfx950", 4, 4, 4, 0),
        ("gfx1250", 4, 4, 2, 0),
    ],
)
def test_bank_conflicts(target, words, stride, reads, writes):
    start = f"%p = getelementptr [{stride} x i32], LDS @lds, i32 %tid", f"store <{words} x i32> zeroinitializer, LDS %p"
    assert total(target, *start, lds=8192) == simulator.Counts(shared_requests=1, bank_conflicts=writes)
    counts = total(target, *start, BARRIER, f"load <{words} x i32>, LDS %p", lds=8192)
    assert counts == simulator.Counts(shared_requests=2, bank_conflicts=reads + writes, barriers=1)


def test_a_copy_is_one_request_of_each_kind():
    expected = simulator.Counts(global_requests=2, sectors=16, bytes_used=512, shared_requests=2)
    assert total("gfx942", copy("gfx942"), waves=2) == expected
