"""Copies through tensor maps, in hand-written PTX. Each fault has a twin that differs only by what makes it right."""

import numpy as np
import pytest
from inline_ptx import (
    CLUSTER_MEET,
    FENCE,
    PUBLISH,
    READ,
    SYNC,
    WRITE,
    arrive,
    assert_race,
    expect,
    fault,
    init,
    run,
    wait,
    when,
)
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

from tilewright.simulator import TensorMap

START = init("full", 1) + init("empty", 32) + SYNC
DRAIN = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"


def braces(numbers):
    """PTX has the innermost first."""
    return "{" + ", ".join(map(str, reversed(numbers))) + "}"


def load(*at, to="data", offsets=None, mask=None):
    modes = ".im2col" * bool(offsets) + ".mbarrier::complete_tx::bytes" + ".multicast::cluster" * (mask is not None)
    extras = (f", {braces(offsets)}" if offsets else "") + (f", {mask}" if mask is not None else "")
    name = f"cp.async.bulk.tensor.{len(at)}d.shared::cluster.global{modes}"
    return f"@leader {name} [{to}], [map, {braces(at)}], [full]{extras};"


def store(*at, op=None):
    name = f"cp{'.reduce' * bool(op)}.async.bulk.tensor.{len(at)}d.global.shared::cta{f'.{op}' * bool(op)}.bulk_group"
    return f"@leader {name} [map, {braces(at)}], [data];"


def counting(*shape, dtype=np.int32):
    return np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(dtype)


def image(tensor, *at, to=0, **options):
    """The box as it lies in shared memory."""
    size = np.prod(tensor.box) * tensor.array.itemsize
    read = f"mad.lo.u32 t, tid, 4, data; ld.shared.b32 result, [t + {to}];"
    steps = START, expect("full", size), load(*at, to=f"data + {to}", **options), wait("full", 0), read
    return run(*steps, tensor=tensor, threads=int(size // 4)).view(tensor.array.dtype).reshape(tensor.box)


@pytest.mark.parametrize(
    "shape, box, at",
    [
        ([37], [64], [-8]),
        ([5, 12], [4, 8], [3, 8]),
        ([3, 4, 8], [2, 3, 4], [-1, 2, 4]),
        ([2, 3, 4, 8], [3, 2, 2, 12], [0, 1, -1, -4]),
        ([2, 2, 3, 2, 4], [2, 3, 2, 2, 4], [1, -1, 1, 0, 0]),
        ([5, 12], [4, 8], [-4, 16]),
    ],
)
def test_a_load_takes_a_box_and_fills_the_rest(shape, box, at):
    x = counting(*shape, dtype=np.float32)
    for fill in 0, np.nan:
        padded = np.full(box, fill, np.float32)
        source = np.indices(box) + np.reshape(at, [-1] + [1] * x.ndim)
        inside = ((source >= 0) & (source < np.reshape(shape, [-1] + [1] * x.ndim))).all(0)
        padded[inside] = x[tuple(source[:, inside])]
        assert_array_equal(image(TensorMap(x, box, fills_nan=fill != 0), *at), padded)


@pytest.mark.parametrize(
    "width, to, rows",
    [
        # The order of the 16-byte chunks in each row, as CUDA's programming guide draws it.
        (32, 0, ["01"] * 4 + ["10"] * 4),
        (64, 0, ["0123", "0123", "1032", "1032", "2301", "2301", "3210", "3210"]),
        (128, 0, ["01234567", "10325476", "23016745", "32107654", "45670123", "54761032", "67452301", "76543210"]),
        (128, 384, ["32107654", "45670123"]),
    ],
)
def test_a_swizzle_permutes_chunks_by_their_address(width, to, rows):
    x = counting(len(rows), width // 4)
    expected = [row.reshape(-1, 4)[list(map(int, order))].ravel() for row, order in zip(x, rows, strict=True)]
    assert_array_equal(image(TensorMap(x, list(x.shape), width), 0, 0, to=to), expected)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("tap", [(0, 0), (1, 2), (2, 1)])
def test_im2col_gives_one_tap_of_a_convolution_across_rows_and_images(stride, tap):
    x = counting(2, 5, 6, 4)
    padded = np.pad(x, [(0, 9), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))[:, ::stride, ::stride]
    tensor = TensorMap(x, [64, 4], lower=[-1, -1], upper=[-1, -1], element_strides=[1, stride, stride, 1])
    first = windows.shape[2] + 2
    expected = windows[..., tap[0], tap[1]].reshape(-1, 4)[first : first + 64]
    assert_array_equal(image(tensor, 0, stride - 1, 2 * stride - 1, 0, offsets=tap), expected)


def test_an_empty_array_is_all_out_of_range():
    x = counting(4, 8)
    assert not image(TensorMap(x, [4, 8], shape=[0, 8]), 0, 0).any()
    assert not image(TensorMap(x[:, :0], [4, 8]), 0, 0).any()
    run(when("low", WRITE), FENCE, SYNC, store(0, 0), DRAIN, tensor=TensorMap(x, [4, 8], shape=[4, 0]))
    assert_array_equal(x, counting(4, 8))


def test_a_store_is_clipped_to_units_of_16_bytes():
    x = np.full((4, 12), -1, np.int32)
    run(when("low", WRITE), FENCE, SYNC, store(1, 4), DRAIN, tensor=TensorMap(x, [4, 8], shape=[3, 6]))
    expected = np.full((4, 12), -1)
    expected[1:3, 4:8] = np.arange(32).reshape(4, 8)[:2, :4]
    assert_array_equal(x, expected)


@pytest.mark.parametrize("op", [None, "add"])
def test_a_rows_last_unit_may_not_leave_the_argument(op):
    x = np.full((4, 12), -1, np.int32)
    steps, tensor = (when("low", WRITE), FENCE, SYNC), TensorMap(x[:3, :11], [4, 8])
    run(*steps, store(0, 0, op=op), DRAIN, tensor=tensor)
    report = fault(*steps, store(1, 4, op=op), DRAIN, tensor=tensor)
    assert "the last 16 bytes of a row" in report and "element 35 of" in report and x[2, 11] == -1


@pytest.mark.parametrize("op", ["add", "and", "or", "xor"])
def test_signed_64_bit_integers_have_only_the_extrema(op):
    steps = when("low", WRITE), FENCE, SYNC, store(0, 0, op=op), DRAIN
    assert "does not exist for the i64 elements" in fault(*steps, tensor=TensorMap(np.zeros((2, 8), "i8"), [2, 8]))


@pytest.mark.parametrize(
    "op, combine, dtypes",
    [
        ("add", np.add, [np.int32, np.uint64, np.float32, np.float16, bfloat16]),
        ("min", np.minimum, [np.int32, np.uint32, np.int64, np.float16]),
        ("max", np.maximum, [np.int32, np.uint32, np.uint64, bfloat16]),
        ("and", np.bitwise_and, [np.int32]),
        ("or", np.bitwise_or, [np.uint64]),
        ("xor", np.bitwise_xor, [np.uint32]),
    ],
)
def test_reductions(op, combine, dtypes):
    steps = START, expect("full", 64), load(0, 0), wait("full", 0), store(1, 0, op=op), DRAIN
    for dtype in dtypes:
        x = np.random.default_rng(0).integers(-50, 50, (2, 64 // np.dtype(dtype).itemsize)).astype(dtype)
        expected = combine(*x)
        run(*steps, tensor=TensorMap(x, [1, x.shape[1]]))
        assert_array_equal(x[1], expected)
    assert "does not exist for the i16 elements" in fault(*steps, tensor=TensorMap(np.zeros((2, 32), "i2"), [1, 32]))


@pytest.fixture
def rows():
    """Each box is one word for each lane."""
    return TensorMap(counting(4, 32), [1, 32])


def fill(row, **options):
    return expect("full", 128) + load(row, 0, **options)


@pytest.mark.parametrize("size", [128, 192, 512])
def test_a_wrong_byte_count_is_a_deadlock_with_the_numbers(rows, size):
    copies = load(0, 0), load(1, 0, to="data + 128")
    run(START, expect("full", 256), *copies, wait("full", 0), tensor=rows)
    run(START, *copies, expect("full", 256), wait("full", 0), tensor=rows)
    report = fault(START, expect("full", size), *copies, wait("full", 0), tensor=rows)
    assert "deadlock" in report
    assert f"is in phase 0, with 0 of 1 arrivals pending, {size} bytes expected and 256 landed" in report


def test_a_read_must_follow_the_wait(rows):
    assert_array_equal(run(START, fill(2), wait("full", 0), READ, tensor=rows)[0, 32:], rows.array[2])
    assert_array_equal(run(START, fill(2), when("leader", wait("full", 0)), SYNC, READ, tensor=rows)[0, 63], 96)
    report = fault(START, fill(2), SYNC, READ, tensor=rows)
    assert "that a bulk copy writes: a wait on its mbarrier is missing" in report
    assert_race(fault(START, fill(2), when("low", wait("full", 0)), READ, tensor=rows), "cp.async.bulk", "ld.shared")


def test_a_load_must_be_awaited_before_the_program_ends(rows):
    run(START, fill(0), when("high", wait("full", 0)), tensor=rows)
    assert "still in flight when the program ends" in fault(START, fill(0), tensor=rows)
    assert "still in flight" in fault(START, fill(0), wait("full", 0), SYNC, fill(1), tensor=rows)


@pytest.mark.parametrize("row", [0, 1])
def test_a_refill_must_follow_the_reads_and_needs_no_fence(rows, row):
    def steps(consume):
        return (
            START,
            fill(0),
            when("high", wait("full", 0), consume),
            when("low", wait("empty", 0), fill(row), wait("full", 1)),
        )

    assert_array_equal(run(*steps(READ + arrive("empty")), tensor=rows)[0, 32:], rows.array[0])
    assert "race in shared memory" in fault(*steps(arrive("empty") + READ), tensor=rows)


def test_a_buffer_is_in_use_until_its_store_is_awaited(rows):
    before, rewrite = (when("low", WRITE), FENCE, SYNC, store(0, 0)), when("high", WRITE)
    run(*before, DRAIN, SYNC, rewrite, tensor=rows)
    assert_race(fault(*before, DRAIN, rewrite, tensor=rows), "cp.async.bulk", "st.shared")
    for early in SYNC, DRAIN.replace("0", "1") + SYNC, "cp.async.bulk.wait_group 0;" + SYNC:
        assert "that a bulk store reads" in fault(*before, early, rewrite, tensor=rows)
    assert "that a bulk store reads" in fault(START, *before, fill(1), tensor=rows)
    assert "still in flight when the program ends" in fault(*before, tensor=rows)


@pytest.mark.parametrize("copy", [store(0, 0) + DRAIN, fill(0) + wait("full", 0)])
def test_ordinary_writes_need_a_proxy_fence(rows, copy):
    run(START, when("high", WRITE), FENCE, SYNC, copy, tensor=rows)
    run(START, when("high", WRITE, FENCE, arrive("empty")), wait("empty", 0), copy, tensor=rows)
    assert "no fence.proxy.async since it was written" in fault(START, when("high", WRITE), SYNC, copy, tensor=rows)
    assert "no fence.proxy.async" in fault(START, FENCE, when("high", WRITE), SYNC, copy, tensor=rows)


def test_a_multicast_gives_each_cta_the_data_and_the_bytes(rows):
    def steps(mask):
        send = when("second", load(3, 0, mask=mask))
        return (
            START,
            PUBLISH,
            send,
            "setp.ne.u32 first, rank, 2;",
            when("first", expect("full", 128), wait("full", 0), READ),
        )

    out = run(*steps(0b1011), tensor=rows, ctas=4)
    assert_array_equal(out[:, :32], np.outer([1, 1, 0, 1], rows.array[3]))
    assert "of CTA 3 is in phase 0" in fault(*steps(0b0011), tensor=rows, ctas=4)
    assert "CTA 2, which may have exited" in fault(*steps(0b1111), tensor=rows, ctas=4)
    assert "the cluster has ranks 0 to 3" in fault(*steps(0b11011), tensor=rows, ctas=4)


def test_a_multicast_refill_waits_for_every_receiver(rows):
    def steps(release):
        send = [when("first", load(row, 0, mask=3)) for row in range(2)]
        receive = [expect("full", 128) + wait("full", parity) + READ + SYNC for parity in range(2)]
        free = when("first", wait("empty", 0))
        return START, PUBLISH, send[0], receive[0], release, free, send[1], receive[1], CLUSTER_MEET

    release = "mapa.shared::cluster.u32 t, empty, 0; @leader mbarrier.arrive.shared::cluster.b64 _, [t], 16;"
    assert_array_equal(run(*steps(release), tensor=rows, ctas=2)[:, 32:], rows.array[[1, 1]])
    assert "race in shared memory" in fault(*steps(when("leader", arrive("empty", 32))), tensor=rows, ctas=2)


def test_a_maps_array_must_be_inside_an_argument():
    x, steps = counting(4, 32), (START, fill(0), wait("full", 0))
    run(*steps, tensor=TensorMap(x, [1, 32], shape=[4, 32]))
    report = fault(*steps, tensor=TensorMap(x, [1, 32], shape=[5, 32]))
    assert "array of 640 bytes is out of bounds: it reaches element 128 of 'x', which has elements 0 to 127" in report
    x.flags.writeable = False
    run(*steps, tensor=TensorMap(x, [1, 32]))
    assert "'x', which is read-only" in fault(*steps, store(0, 0), DRAIN, tensor=TensorMap(x, [1, 32]))


@pytest.mark.parametrize(
    "copy, problem",
    [
        (load(0, 2), "starts at element 2 of a row of 'x', which is not a multiple of 16 bytes"),
        (load(0, 0, to="data + 64"), "is misaligned"),
        (load(0, 0, to="data + 8192"), "is out of bounds"),
        (load(0, 0, 0), "which is a tiled descriptor of rank 2"),
        (store(-1, 0), "a store takes none below 0"),
        (load(0, 0).replace("map", "mine"), "which is no tensor map"),
    ],
)
def test_bad_operands_are_named(rows, copy, problem):
    assert problem in fault(START, copy, tensor=rows)


def test_an_im2col_walk_starts_between_its_corners():
    tensor = TensorMap(counting(1, 4, 4, 4), [8, 4], lower=[-1, 0], upper=[0, -2], element_strides=[1] * 4)
    run(START, expect("full", 128), load(0, -1, 1, 0, offsets=[0, 255]), wait("full", 0), tensor=tensor)
    assert "starts at 2 along dimension 2" in fault(START, load(0, -1, 2, 0, offsets=[0, 0]), tensor=tensor)
    assert "allows 0 to 255" in fault(START, load(0, 0, 0, 0, offsets=[0, 256]), tensor=tensor)
