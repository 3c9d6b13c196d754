"""What `tcgen05` computes in the forms that Triton's IR does not reach, and the descriptors that it refuses."""

import inline_ptx
import numpy as np
import pytest
from block_scales import TYPES, Scaled, add_extremes, assert_product
from inline_ptx import SYNC, expect, wait, when
from numpy.testing import assert_array_equal
from small_workloads import aligned
from tensor_core_ptx import (
    AFTER,
    BEFORE,
    MEET,
    WAIT_LD,
    WAIT_ST,
    commit,
    fault,
    finish,
    image,
    instruction,
    ld,
    matrix,
    mma,
    run,
    st,
    unswizzled,
)

from tilewright import simulator

CODES = {"e4m3": 0, "e5m2": 1, "e2m3": 3, "e3m2": 4, "e2m1": 5}
HAND_OVER = WAIT_ST + BEFORE + SYNC + AFTER


def factors(rng, dtype=np.float16, m=128, n=32):
    """A, and B by columns, for one instruction."""
    return (rng.integers(-3, 4, (rows, 32 // np.dtype(dtype).itemsize)).astype(dtype) for rows in (m, n))


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64).T


def padded(elements):
    """Each 16 elements are packed at the start of 16 bytes. The gap holds ones."""
    bits = {TYPES["e2m1"]: 4, TYPES["e2m3"]: 6, TYPES["e3m2"]: 6}.get(elements.dtype.type, 8)
    spread = np.unpackbits(elements.view(np.uint8).reshape(-1, 16, 1), axis=2, count=bits, bitorder="little")
    chunks = np.pad(spread.reshape(-1, 16 * bits), [(0, 0), (0, 128 - 16 * bits)], constant_values=1)
    return np.packbits(chunks, axis=1, bitorder="little").reshape(elements.shape)


def copy(shape, to="base"):
    return f"@issuer tcgen05.cp.GROUP.{shape} [{to}], source;"


@pytest.mark.parametrize("saturates", [False, True])
def test_integers(rng, saturates):
    a, b = rng.integers(-128, 128, (128, 32)).astype(np.int8), rng.integers(0, 256, (32, 32)).astype(np.uint8)
    steps = st(value="0x7FFFFF00"), HAND_OVER, mma(instruction(a=1, d=2, extra=8 * saturates), "i8", rest="1"), finish()
    exact = product(a, b).astype(np.int64) + 0x7FFFFF00
    expected = np.minimum(exact, 2**31 - 1) if saturates else exact.astype(np.int32)
    assert_array_equal(run(*steps, data=[image(a=unswizzled(a), b=unswizzled(b))])[0], expected)


@pytest.mark.parametrize("first, second", [("e2m3", "e5m2"), ("e2m1", "e3m2")])
@pytest.mark.parametrize("through_tensor_memory", [False, True])
def test_padded_formats(rng, first, second, through_tensor_memory):
    a, b = Scaled.random(rng, first, 128, 32).elements, Scaled.random(rng, second, 32, 32).elements
    source = "b4x16_p64" if first == "e2m1" else "b6x16_p32"
    unpack = matrix("source", 0) + copy(f"128x256b.b8x16.{source}", "base + 64")
    operand = "[base + 64]" if through_tensor_memory else "a"
    steps = unpack, mma(instruction(a=CODES[first], b=CODES[second]), "f8f6f4", a=operand), finish()
    out = run(*steps, data=[image(a=unswizzled(padded(a)), b=unswizzled(padded(b)))])
    assert_product(out[0].view(np.float32), a.astype(np.float64), b.astype(np.float64))


def test_unswizzled_operands_along_m_and_n(rng):
    a, b = factors(rng)
    # Cores of 8 by 8, with K's two 128 bytes apart.
    cores = {name: x.reshape(-1, 8, 2, 8).transpose(0, 2, 3, 1) for name, x in {"a": a, "b": b}.items()}
    out = run(mma(instruction(extra=3 << 15)), finish(), data=[image(**cores)])
    assert_array_equal(out[0].view(np.float32), product(a, b))


def test_tf32_along_m_has_atoms_of_32_bytes(rng):
    a, b = factors(rng, np.float32)
    # Four slabs of 32 along M. Each has 8 rows of K, in which the 32-byte piece p lies at p ^ (k % 4).
    dense, k = a.reshape(4, 4, 8, 8).transpose(0, 3, 1, 2), np.arange(8)[:, None]
    data = image(a=dense[:, k, np.arange(4) ^ k % 4], b=unswizzled(b))
    steps = matrix("a", 0, 1024, 512, mode=1), mma(instruction(a=2, b=2, extra=1 << 15), "tf32"), finish()
    assert_array_equal(run(*steps, data=[data])[0].view(np.float32), product(a, b))


def test_negation_a_scaled_accumulator_and_disabled_lanes(rng):
    a, b = factors(rng)
    steps = st(value="0f41000000"), HAND_OVER, mma(instruction(extra=1 << 14), rest="{2, 0, 0, 1}, 1, 2"), finish()
    expected = 2 - product(a, b)
    expected[[1, 96]] = 8
    assert_array_equal(run(*steps, data=[image(a=unswizzled(a), b=unswizzled(b))])[0].view(np.float32), expected)


def test_two_products_of_64_rows_share_columns(rng):
    a, b = factors(rng)
    steps = mma(instruction(64)), matrix("a", 2048), mma(instruction(64), d="base + 0x100000"), finish()
    out = run(*steps, data=[image(a=unswizzled(a), b=unswizzled(b))])[0].view(np.float32)
    assert_array_equal(out.reshape(4, 2, 16, 32).swapaxes(0, 1).reshape(128, 32), product(a, b))


@pytest.mark.parametrize(
    "shape, columns, lanes, rows",
    [
        ("128x128b", 4, np.arange(128), np.arange(128)),
        ("64x128b.warpx2::02_13", 4, np.arange(128), np.r_[0:64, 0:64]),
        ("64x128b.warpx2::01_23", 4, np.arange(128), np.r_[0:32, 0:32, 32:64, 32:64]),
        ("32x128b.warpx4", 4, np.arange(128), np.tile(np.arange(32), 4)),
        ("4x256b", 8, [0, 32, 64, 96], np.arange(4)),
    ],
)
def test_each_cta_of_a_pair_copies_its_own_rows(rng, shape, columns, lanes, rows):
    x = rng.integers(1, 2**31, (2, 128, 8), np.int32)
    steps = st(value="0"), WAIT_ST, BEFORE, MEET, AFTER, matrix("source", 0), copy(shape), finish(2)
    expected = np.zeros((2, 128, 32), np.int32)
    expected[:, lanes, :columns] = x[:, rows, :columns]
    assert_array_equal(run(*steps, data=[image(a=unswizzled(part)) for part in x], ctas=2), expected)


def scale_chunk(scales, start):
    """Up to 128 rows, whose scales begin at that byte of each word. The other bytes are NaN in both formats."""
    words = np.full((128, 4), 0xFF, np.uint8)
    words[: len(scales), start : start + scales.shape[1]] = scales.view(np.uint8)
    return words.reshape(4, 32, 4).swapaxes(0, 1)


COPY_SCALES = "".join(
    matrix("source", 8192 + 512 * i, 0, 128) + copy("32x128b.warpx4", f"base + {64 + 4 * i}") for i in range(2)
)
SCALES = "[base + 64], [base + 68], 0"


@pytest.mark.parametrize(
    "kind, first, second, block, ids",
    [
        ("mxf8f6f4.block_scale", "e4m3", "e2m1", 32, (3, 1)),
        ("mxf4.block_scale.block32", "e2m1", "e2m1", 32, (0, 2)),
        ("mxf4nvf4.block_scale.scale_vec::2X", "e2m1", "e2m1", 32, (2, 0)),
        ("mxf4nvf4.block_scale.block16", "e2m1", "e2m1", 16, (0, 0)),
    ],
)
def test_a_pair_splits_a_and_b_but_each_has_all_of_bs_scales(rng, kind, first, second, block, ids):
    is_dense = kind.startswith("mxf4")
    a, b = (Scaled.random(rng, name, rows, 32 << is_dense, block) for name, rows in [(first, 256), (second, 32)])
    add_extremes(a, b)
    x, y = (np.split(it.packed() if is_dense else padded(it.elements), 2) for it in (a, b))
    chunks = [np.stack([scale_chunk(mine, ids[0]), scale_chunk(b.scales, ids[1])]) for mine in np.split(a.scales, 2)]
    data = [image(a=unswizzled(x[rank]), b=unswizzled(y[rank]), c=chunks[rank]) for rank in range(2)]
    types = (1, 1) if is_dense else (CODES[first], CODES[second])
    descriptor = instruction(256, 32, *types, d=ids[1], extra=ids[0] << 29 | (block == 32) << 23)
    with simulator.count() as counts:
        out = run(COPY_SCALES, mma(descriptor, kind, rest=SCALES), finish(2), data=data, ctas=2)
    assert_product(out.reshape(256, 32).view(np.float32), a.values(), b.values())
    assert sum(counts.values(), simulator.Counts()).matrix_instructions == 1


def test_scales_must_be_in_every_quarter():
    scaled = mma(instruction(d=0, extra=1 << 23), "mxf8f6f4.block_scale", rest=SCALES), finish()
    run(st("own + 64", "127"), HAND_OVER, *scaled)
    assert "all four quarters of tensor memory, but lanes 0 and 32" in fault(st("own + 64"), HAND_OVER, *scaled)
    assert "never written, at lane 32" in fault(when("low", st("own + 64", "127")), HAND_OVER, *scaled)


def load_in_pair(to, row, barrier, mask=None):
    name = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.cta_group::2"
    name += ".multicast::cluster" * bool(mask)
    return f"@leader {name} [{to}], [map, {{0, {row}}}], [{barrier}]{f', {mask}' if mask else ''};"


@pytest.mark.parametrize(
    "even", ["and.b32 r1, empty, 0xFEFFFFFF;", "and.b32 t, rank, -2; mapa.shared::cluster.u32 r1, empty, t;"]
)
@pytest.mark.parametrize("pairs", [1, 2])
def test_a_pair_loads_b_once_and_reports_to_its_even_cta(rng, even, pairs):
    a, b = factors(rng, m=256)
    tensor = simulator.TensorMap(aligned(b), [16, 16], 32)
    # The first pair loads for every pair.
    mask = f"shl.b32 t, {[1, 5][pairs - 1]}, rank; shl.b32 r2, rank, 4; setp.lt.u32 p, rank, 2;"
    load = load_in_pair("data + 4096", "r2", "r1", "t" if pairs == 2 else None)
    multiply = expect("empty", 1024), wait("empty", 0), matrix("b", 4096, 0, 256, mode=6), mma(instruction(256))
    done = "shl.b32 t, 3, rank;", commit(mask="t"), wait("full", 0), AFTER, ld(), WAIT_LD
    data = [image(a=unswizzled(half)) for half in np.split(a, 2)] * pairs
    with simulator.count() as counts:
        out = run(
            even, mask, when("p", load), when("first", *multiply), *done, data=data, ctas=2 * pairs, tensor=tensor
        )
    assert_array_equal(out.reshape(pairs, 256, 32).view(np.float32), [product(a, b)] * pairs)
    assert sum(counts.values(), simulator.Counts()).tma_bytes_loaded == b.nbytes


def test_only_cta_group_2_may_report_to_the_peer():
    load = "and.b32 r1, empty, 0xFEFFFFFF;" + load_in_pair("data", 0, "r1").replace("::2", "::1")
    report = fault(load, ctas=2, tensor=simulator.TensorMap(aligned(np.zeros((8, 16), np.uint8)), [8, 16]))
    assert "writes to CTA 1, but its mbarrier is in CTA 0" in report


def test_padded_fp4_counts_the_arrays_bytes(rng):
    x = aligned(rng.integers(1, 256, (3, 128), np.uint8))

    def load(start):
        name = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        steps = expect("full", 256), f"@leader {name} [data], [map, {{{start}, 0}}], [full];", wait("full", 0)
        tensor = simulator.TensorMap(x, [4, 128], padded_fp4=True)
        return run(*steps, "mad.lo.u32 t, tid, 4, data; ld.shared.b32 r0, [t];", tensor=tensor)[0, :, 0].copy()

    chunks = load(128).view(np.uint8).reshape(4, 8, 16)
    assert_array_equal(chunks[..., :8].reshape(4, 64), np.pad(x[:, 64:], [(0, 1), (0, 0)]))
    with pytest.raises(RuntimeError, match="padded fp4 needs a multiple of 128"):
        load(64)


def test_a_kernel_builds_a_map_of_padded_fp4(rng):
    x = rng.integers(1, 256, 128, np.uint8)

    def load(extent):
        """The array is part `a` of the image in global memory, and the map goes to part `c`."""
        replace = "tensormap.replace.tile.{}.shared::cta.b1024.b{} [data + 8192], {};".format
        fields = [("global_address", 64, "$3"), ("rank", 32, 0), ("elemtype", 32, 14), ("box_dim", 32, "0, 128")]
        build = when("leader", *(replace(*field) for field in [*fields, ("global_dim", 32, f"0, {extent}")]))
        publish = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
        acquire = f"@low {publish} [map], [data + 8192], 128; fence.proxy.tensormap::generic.acquire.gpu [map], 128;"
        name = "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
        steps = expect("full", 64), f"@leader {name} [data + 4096], [map, {{128}}], [full];", wait("full", 0)
        read = "mad.lo.u32 t, tid, 4, data; ld.shared.b32 r0, [t + 4096];"
        return run("add.u64 map, $3, 8192;", build, acquire, *steps, read, data=[image(a=x)])[0, :32, 0].copy()

    assert_array_equal(load(256).view(np.uint8).reshape(8, 16)[:, :8].ravel(), x[64:])
    with pytest.raises(RuntimeError, match="rows of a multiple of 128"):
        load(192)


MXFP8, MXFP4 = "mxf8f6f4.block_scale", "mxf4.block_scale"


@pytest.mark.parametrize(
    "kind, descriptor, problem",
    [
        *[("f16", instruction(extra=1 << bit), f"reserved bit {bit}") for bit in (0, 1, 3, 6, 23, 29, 30, 31)],
        ("f16", instruction(extra=4), "is sparse"),
        ("f16", instruction(a=2), "gives A the type 2"),
        ("f16", instruction(b=1), "mixes f16 with bf16"),
        ("f16", instruction(a=1, b=1, d=0), "gives D the type 0"),
        ("f16", instruction(m=256), "has M = 256, but cta_group::1 takes 64 or 128"),
        ("f16", instruction(n=0), "has N = 0"),
        ("f16", instruction(n=264), "has N = 264"),
        ("tf32", instruction(), "gives A the type 0"),
        ("f8f6f4", instruction(b=2), "gives B the type 2"),
        ("f8f6f4", instruction(n=24, extra=1 << 16), "a multiple of 16"),
        ("i8", instruction(), "gives D the type 1"),
        ("i8", instruction(d=2, n=40), "a multiple of 16"),
        ("i8", instruction(d=2, extra=1 << 13), "reserved bit 13"),
        (MXFP8, instruction(), "ue4m3 scales"),
        (MXFP8, instruction(m=64, extra=1 << 23), "reserved bit 26"),
        (MXFP8, instruction(m=256, extra=1 << 23), "block scales need M = 128"),
        (MXFP4, instruction(a=5, b=1, d=0, extra=1 << 23), "gives A the type 5"),
        (MXFP4, instruction(a=1, b=1, d=1, extra=1 << 23), "the scale ID 1"),
        (MXFP4, instruction(a=1, b=1, d=0, extra=1 << 23 | 1 << 16), "only K-major"),
        (MXFP4, instruction(a=1, b=1, d=0, extra=1 << 23 | 1 << 31), "K = 96"),
    ],
)
def test_bad_instruction_descriptors(kind, descriptor, problem):
    report = fault(mma(descriptor, kind, rest=SCALES if "scale" in kind else "0"))
    assert f"{descriptor:#x} as its instruction descriptor" in report and problem in report


@pytest.mark.parametrize(
    "bits, problem",
    [
        *[(1 << bit, f"reserved bit {bit}") for bit in (14, 31, 53, 60)],
        (1 << 46, "0 in bits 46 to 48"),
        (1 << 49, "a base offset but no swizzle"),
        (1 << 52, "absolute leading address"),
        (3 << 61, "invalid swizzle 3"),
        (1 << 61, "32-byte atoms"),
    ],
)
def test_bad_matrix_descriptors(bits, problem):
    report = fault(matrix("b", 4096, extra=bits), mma())
    assert "as its B descriptor" in report and problem in report


def test_bad_operands():
    assert "out of bounds: it starts at byte 16640" in fault(matrix("b", 16128, 512), mma())
    assert "has D at lane 16, but with M = 128" in fault(mma(d="base + 0x100000"))
    assert "has A at lane 16 and D at lane 0" in fault(mma(instruction(64), a="[base + 0x100040]"))
    assert "in tensor memory A is K-major" in fault(mma(instruction(extra=1 << 15), a="[base + 64]"))
    assert "a multiple of 16" in fault(mma(instruction(256, 24)), ctas=2)


@pytest.mark.parametrize(
    "name, word, total",
    # 1.5 in bits 2 to 5 of each byte, and -0.375 in bits 0 to 5.
    [("e2m1", 0x0C0C0C0C, 32 * 1.5), ("e2m3", 0x23232323, 32 * -0.375), ("e3m2", 0x26262626, 32 * -0.375)],
)
def test_narrow_elements_of_mma_sync_lie_in_bytes(name, word, total):
    product = f"mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.{name}.e4m3.f32"
    step = f"mov.b32 t, {word}; {product} {{result, _, _, _}}, {{t, t, t, t}}, {{ONES, ONES}}, {{0, 0, 0, 0}};"
    assert (inline_ptx.run(step.replace("ONES", "0x38383838")).view(np.float32) == total).all()


@pytest.mark.parametrize(
    "step, having, lacking",
    [
        ("tcgen05.fence::after_thread_sync;", "sm_103a", "sm_120a"),
        ("wgmma.fence.sync.aligned;", "sm_90a", "sm_100a"),
        ("cvt.rn.f16x2.e2m1x2 result, 0;", "sm_120a", "sm_90a"),
        ("cvt.rn.f16x2.e4m3x2 result, 0;", "sm_89", "sm_80"),
        ("cp.async.bulk.commit_group;", "sm_90a", "sm_89"),
    ],
)
def test_a_target_lacks_some_instructions(step, having, lacking):
    inline_ptx.run(step, attributes=f'"target-cpu"="{having}"')
    report = inline_ptx.fault(step, attributes=f'"target-cpu"="{lacking}"')
    assert f"{lacking.rstrip('a')} has no instruction '{step.split()[0].rstrip(';')}'" in report
