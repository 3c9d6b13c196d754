"""Pointers and masks that are boxes of a strided array go through TMA or the TDM, however they are spelled."""

import json

import numpy as np
import pytest
from features import has_async_mma, has_tdm, needs_async_mma
from numpy.testing import assert_array_equal

import tilewright as tw
import tilewright.language as tl

UNTOUCHED = -777


def integers(rng, *shape):
    """Small enough that sums of their products are exact."""
    return rng.integers(-2, 3, shape).astype(np.float16)


def product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


def blank(dev, *shape):
    return dev.put(np.full(shape, UNTOUCHED, np.float32))


def boxed(compiled):
    """The names of the arrays that the engine moves."""
    return "".join(sorted({m["name"] for m in json.loads(compiled.recipe)["variants"][0].get("maps", [])}))


def says(compiled, text):
    return any(text in remark.message for remark in compiled.remarks)


def check_boxes(compiled, names, reason=None, tdm=None):
    """`names` are the arrays that TMA moves. The TDM stores none, and loads the same ones or else those of `tdm`."""
    if has_async_mma():
        assert boxed(compiled) == names and (not reason or says(compiled, reason))
    elif has_tdm():
        moved = set(names if tdm is None else tdm) - {"c"}
        assert says(compiled, "TDM makes this load") == bool(moved)
        assert says(compiled, "TDM does not make this load") == (len(moved) == 1)


@tw.jit
def matmul(a, b, c, M, N, K, am, ak, bk, bn, cm, cn, HOW: tl.constexpr = "advanced", start=0):
    pm, pn = tl.program_id(0), tl.program_id(1)
    m, n, k = pm * 64 + tl.arange(0, 64), pn * 64 + tl.arange(0, 64), tl.arange(0, 32)
    rows, columns = m, n
    if HOW == "modulo":
        rows, columns = m % M, n % N
    elif HOW == "clamped":
        rows, columns = tl.minimum(m, M - 1), tl.where(n < N, n, 0)
    pa, pb = a + start + rows[:, None] * am + k[None, :] * ak, b + (k[:, None] * bk + columns[None, :] * bn)
    left = tl.make_block_ptr(a + start, (M, K), (am, ak), (pm * 64, 0), (64, 32), (1, 0))
    acc = tl.zeros((64, 64), tl.float32)
    for step in range(tl.cdiv(K, 32)):
        if HOW == "recomputed":
            at = (step * 32 + k).to(tl.int64)
            x = tl.load(a + start + (at[None, :] * ak + am * m[:, None]), (M > m[:, None]) & (K - 1 >= at[None, :]))
            y = tl.load(b + at[:, None] * bk + n * bn, ~(at[:, None] >= K) & (n <= N - 1), other=0)
        elif HOW == "advanced":
            x = tl.load(pa, (m[:, None] < M) & (k[None, :] < K - step * 32), other=0.0)
            y = tl.load(pb, (k[:, None] + step * 32 < K) & (n[None, :] < N), other=0.0)
        elif HOW == "block":
            x = tl.load(left, boundary_check=(0, 1), padding_option="zero")
            y = tl.load(
                tl.make_block_ptr(b, (K, N), (bk, bn), (step * 32, pn * 64), (32, 64), (1, 0)), None, None, (0, 1)
            )
        else:
            x, y = tl.load(pa, k[None, :] < K - step * 32, 0.0), tl.load(pb, k[:, None] < K - step * 32, 0.0)
        acc = tl.dot(x, y, acc)
        pa, pb, left = pa + 32 * ak, pb + 32 * bk, tl.advance(left, (0, 32))
    tl.store(c + m[:, None] * cm + n[None, :] * cn, acc, (m[:, None] < M) & (n[None, :] < N))


def lay_out(dev, x, transposed):
    """The array, and its two strides."""
    return (dev.put(x.T.copy()), 1, x.shape[0]) if transposed else (dev.put(x), x.shape[1], 1)


def run(dev, rng, M, N, K, how="advanced", turned=(), **options):
    a, b = integers(rng, M, K), integers(rng, K, N)
    given = zip((a, b, np.full((M, N), UNTOUCHED, np.float32)), "abc", strict=True)
    arrays, down, across = zip(*(lay_out(dev, x, name in turned) for x, name in given), strict=True)
    strides = [stride for pair in zip(down, across, strict=True) for stride in pair]
    compiled = matmul[tw.cdiv(M, 64), tw.cdiv(N, 64)](*arrays, M, N, K, *strides, how, **options)
    assert_array_equal(dev.get(arrays[2]).T if "c" in turned else dev.get(arrays[2]), product(a, b))
    return compiled


@pytest.mark.parametrize("how", ["advanced", "recomputed", "block", "modulo", "clamped"])
@pytest.mark.parametrize("turned", ["", "a", "b", "abc"])
def test_spellings(dev, rng, how, turned):
    for shape in [(144, 80, 176), (16, 16, 16)]:
        compiled = run(dev, rng, *shape, how, turned)
        check_boxes(compiled, "abc")
        assert not compiled.fallbacks


@pytest.mark.parametrize("shape", [(100, 72, 88), (3, 8, 8), (65, 200, 40)])
def test_rows_of_any_multiple_of_16_bytes(dev, rng, shape):
    check_boxes(run(dev, rng, *shape), "abc")


@pytest.mark.parametrize("depth", [0, 2, 31, 33, 77])
def test_a_row_may_end_anywhere_before_its_pitch(dev, rng, depth):
    a, b, c = integers(rng, 70, 80), integers(rng, 64, 80), blank(dev, 70, 64)
    compiled = matmul[2, 1](dev.put(a), dev.put(b), c, 70, 64, depth, 80, 1, 1, 80, 64, 1)
    assert_array_equal(dev.get(c), product(a[:, :depth], b[:, :depth].T))
    check_boxes(compiled, "abc")


def test_a_store_that_ends_inside_a_unit_declines(dev, rng):
    a, b, c = integers(rng, 64, 64), integers(rng, 64, 64), blank(dev, 64, 64)
    compiled = matmul[1, 1](dev.put(a), dev.put(b), c, 64, 61, 64, 64, 1, 64, 1, 64, 1)
    assert_array_equal(dev.get(c), np.where(np.arange(64) < 61, product(a, b), UNTOUCHED))
    check_boxes(compiled, "ab", "not known to end at multiples of 16 bytes")


def test_a_negative_stride_runs_the_plain_kernel(dev, rng):
    a, b = integers(rng, 80, 64), integers(rng, 64, 64)
    for start, pitch, rows in [(0, 64, a), (79 * 64, -64, a[::-1]), (128, 0, a[[2] * 80]), (0, 64, a)]:
        c = blank(dev, 80, 64)
        compiled = matmul[2, 1](dev.put(a), dev.put(b), c, 80, 64, 64, pitch, 1, 64, 1, 64, 1, start=start)
        assert_array_equal(dev.get(c), product(rows, b))
    check_boxes(compiled, "abc")
    if has_async_mma() or has_tdm():
        check_boxes(compiled.fallbacks["pointer-boxes"], "")


@pytest.mark.parametrize("name", ["pointer-boxes", "tensor-copies"])
def test_it_can_be_turned_off(dev, rng, name):
    check_boxes(run(dev, rng, 80, 64, 64, disable=name), "")


@needs_async_mma
def test_compile_alone_gives_the_guarded_kernel():
    signature = dict.fromkeys(matmul.arg_names, "i32") | {"a": "*fp16", "b": "*fp16", "c": "*fp32"}
    constants = {"ak": 1, "bn": 1, "cn": 1, "HOW": "advanced"}
    attrs = {name: [["tt.divisibility", 16]] for name in signature if name not in constants}
    assert "cp.async.bulk.tensor" in tw.compile(tw.compiler.ASTSource(matmul, signature, constants, attrs)).asm["ptx"]


@tw.jit
def windows(a, b, c, table, SIDES: tl.constexpr):
    """Each program multiplies rows of its own, wherever they start and however many there are."""
    first, count = tl.load(table + 2 * tl.program_id(0)), tl.load(table + 2 * tl.program_id(0) + 1)
    i, acc = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for k in range(2):
        if SIDES == "end":
            live = i < count
        elif SIDES == "start":
            live = i >= count
        elif SIDES == "both":
            live = (first + i >= 0) & (first + i < 100)
        elif SIDES == "ends":
            live = (i < count) & (first + i < 100) & (count != 7)
        else:
            live = (first + i >= 0) & (i < count)
        x = tl.load(a + (first + i)[:, None] * 128 + k * 64 + i, live[:, None], 0.0)
        acc = tl.dot(x, tl.load(b + (k * 64 + i)[:, None] * 64 + i), acc)
    tl.store(c + (tl.program_id(0) * 64 + i)[:, None] * 64 + i, acc)


@pytest.mark.parametrize(
    "sides, entries, live",
    [
        ("end", [(0, 64), (90, 10), (3, 0), (99, 1), (-5, -2), (7, 2**30)], lambda at, i, n: i < n),
        ("start", [(0, 0), (-20, 20), (-70, 64), (36, -5), (-900, 2**30)], lambda at, i, n: i >= n),
        ("both", [(0, 0), (-20, 0), (70, 0), (-64, 0), (100, 0), (2**23, 0)], lambda at, i, n: (at >= 0) & (at < 100)),
        ("ends", [(0, 30), (80, 64), (5, 7), (95, 3)], lambda at, i, n: (i < n) & (at < 100) & (n != 7)),
        ("unknown", [(-9, 30), (80, 20)], lambda at, i, n: (at >= 0) & (i < n)),
    ],
)
def test_bounds_that_come_from_memory(dev, rng, sides, entries, live):
    a, b, c, i = integers(rng, 100, 128), integers(rng, 128, 64), blank(dev, len(entries), 64, 64), np.arange(64)
    compiled = windows[(len(entries),)](dev.put(a), dev.put(b), c, dev.put(np.int32(entries)), sides)
    rows = [a.take(first + i, 0, mode="clip") * live(first + i, i, n)[:, None] for first, n in entries]
    assert_array_equal(dev.get(c), product(np.stack(rows), b))
    check_boxes(compiled, "bc" if sides == "unknown" else "abc", tdm="ab" if sides in ("end", "ends") else "b")


@tw.jit
def elapsed(a, b, c, times):
    i, acc = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    rows = tl.load(times + 1) - tl.load(times)
    for k in range(2):
        x = tl.load(a + (rows + i)[:, None] * 128 + k * 64 + i, i[:, None] < rows)
        acc = tl.dot(x, tl.load(b + (k * 64 + i)[:, None] * 64 + i), acc)
    tl.store(c + i[:, None] * 64 + i, acc)


def test_a_scalar_may_wrap_round_on_its_way_to_a_bound(dev, rng):
    a, b, c = integers(rng, 64, 128), integers(rng, 128, 64), blank(dev, 64, 64)
    compiled = elapsed[(1,)](dev.put(a), dev.put(b), c, dev.put(np.int32([2**31 - 10, 10 - 2**31])))
    assert_array_equal(dev.get(c), np.pad(product(a[20:40], b), [(0, 44), (0, 0)]))
    check_boxes(compiled, "abc")


@tw.jit
def carried_through(a, b, c, outer, inner):
    i, acc = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    pa, pb = a + i[:, None] * 1024 + i, b + (960 + i[:, None]) * 64 + i
    for _ in range(outer):
        for _ in range(1, inner, 2):
            acc = tl.dot(tl.load(pa), tl.load(pb), acc)
            pa, pb = pa + 64, pb - 4096
    tl.store(c + i[:, None] * 64 + i, tl.dot(tl.load(pa), tl.load(pb), acc))


@pytest.mark.parametrize("outer, inner", [(3, 7), (2, 6), (0, 5), (4, -3)])
def test_pointers_carried_through_nested_loops_and_out(dev, rng, outer, inner):
    a, b, c = integers(rng, 64, 16, 64), integers(rng, 16, 64, 64), blank(dev, 64, 64)
    compiled = carried_through[(1,)](dev.put(a), dev.put(b), c, outer, inner)
    trips = outer * len(range(1, inner, 2)) + 1
    assert_array_equal(dev.get(c), sum(product(a[:, t], b[15 - t]) for t in range(trips)))
    check_boxes(compiled, "abc")


@tw.jit
def odd(a, b, c, n, pitches, WHAT: tl.constexpr):
    i, acc = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for k in range(2):
        pa, mask, other = a + i[:, None] * 128 + k * 64 + i, None, None
        if WHAT == "other":
            mask, other = i[:, None] < n, 1.0
        elif WHAT == "triangle":
            mask = i[:, None] >= i
        elif WHAT == "gathered":
            pa = a + (i ^ 1)[:, None] * 128 + k * 64 + i
        elif WHAT == "wrapped" or WHAT == "summed":
            pa = a + (i % n)[:, None] * 128 + k * 64 + i
        elif WHAT == "loaded":
            pa = a + i[:, None] * tl.load(pitches) * 16 + k * 64 + i
        elif WHAT == "shifted":
            pa = a + i[:, None] * 128 + k * 32 + n + i
        acc = tl.dot(tl.load(pa, mask, other), tl.load(b + (k * 64 + i)[:, None] * 64 + i), acc)
    if WHAT == "summed":
        tl.store(c + i[:, None] * 64 + i, acc + tl.sum(acc, 0), i[:, None] < n)
    else:
        tl.store(c + i[:, None] * 64 + i, acc)


ROWS = np.arange(64)[:, None]


@pytest.mark.parametrize(
    "what, left, reason",
    [
        ("other", lambda a: np.where(ROWS < 21, a, 1), "its 'other' is not zero"),
        ("triangle", lambda a: a * np.tile(np.tri(64), 2), "its mask is not a bound"),
        ("gathered", lambda a: a[ROWS[:, 0] ^ 1], "not a start plus a stride"),
        ("wrapped", lambda a: a[ROWS[:, 0] % 21], "may reach a store"),
        ("summed", lambda a: np.where(ROWS < 21, a + a[ROWS[:, 0] % 21].sum(0), np.nan), "may reach a store"),
        ("loaded", lambda a: a, "its stride does not follow"),
        ("shifted", lambda a: np.hstack([a[:, 21:85], a[:, 53:117]]), "not known to start at multiples of 16 bytes"),
    ],
)
def test_reasons_to_decline(dev, rng, what, left, reason):
    a, b, c = integers(rng, 64, 128), integers(rng, 128, 64), blank(dev, 64, 64)
    compiled = odd[(1,)](dev.put(a), dev.put(b), c, 21, dev.put(np.int32([8])), what)
    assert_array_equal(dev.get(c), np.nan_to_num(product(left(a), b), nan=UNTOUCHED))
    check_boxes(compiled, "bc", reason)


@tw.jit
def counted_twice(a, b, c, M):
    i, again = tl.arange(0, 64), tl.program_id(0) - 2
    for tile in range(tl.program_id(0), tl.cdiv(M, 64), 2):
        m, acc = tile * 64 + i, tl.zeros((64, 64), tl.float32)
        for k in range(2):
            x = tl.load(a + tl.where(m < M, m, 0)[:, None] * 128 + k * 64 + i)
            acc = tl.dot(x, tl.load(b + (k * 64 + i)[:, None] * 64 + i), acc)
        again += 2
        rows = (again * 64 + i)[:, None]
        tl.store(c + rows * 64 + i, acc, rows < M)


def test_a_store_with_a_tile_counter_of_its_own(dev, rng):
    a, b, c = integers(rng, 300, 128), integers(rng, 128, 64), blank(dev, 300, 64)
    compiled = counted_twice[(2,)](dev.put(a), dev.put(b), c, 300)
    assert_array_equal(dev.get(c), product(a, b))
    check_boxes(compiled, "abc")


@tw.jit
def swizzled(a, b, c, M, N, shift):
    """Nothing in the kernel says that its tile's corner is not negative."""
    tile, i = tl.program_id(0) + shift, tl.arange(0, 64)
    m, n = tile // tl.cdiv(N, 64) * 64 + i, tile % tl.cdiv(N, 64) * 64 + i
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(2):
        x = tl.load(a + (128 + m % M)[:, None] * 128 + k * 64 + i)
        acc = tl.dot(x, tl.load(b + (k * 64 + i)[:, None] * N + n % N), acc)
    tl.store(c + (128 + m)[:, None] * N + n, acc, (m[:, None] < M) & (n < N))


def test_the_launch_shows_that_a_wrapped_index_is_not_negative(dev, rng):
    a, b = integers(rng, 176, 128), integers(rng, 128, 48)
    for shift, programs in [(0, 1), (-2, 3)]:
        c = blank(dev, 176, 48)
        compiled = swizzled[(programs,)](dev.put(a), dev.put(b), c, 48, 48, shift)
        m = np.arange(shift * 64, 48)
        assert_array_equal(dev.get(c)[128 + m], product(a[128 + np.fmod(m, 48)], b))
        check_boxes(compiled, "abc")
        assert list(compiled.fallbacks) == ["signs"] * bool(shift)


@pytest.mark.parametrize(
    "rows, stored, message", [(63, 64, "element 4032 of 'a'"), (64, 60, "element 3840 of 'c', which has elements 0 to")]
)
def test_the_simulator_still_finds_an_access_out_of_bounds(simulator, dev, rng, rows, stored, message):
    a, b, c = dev.put(integers(rng, rows, 64)), dev.put(integers(rng, 64, 64)), blank(dev, stored, 64)
    with pytest.raises(RuntimeError, match=rf"test_pointer_boxes.py:\d+.* is out of bounds: it reaches {message}"):
        matmul[1, 1](a, b, c, 64, 64, 64, 64, 1, 64, 1, 64, 1)


@tw.jit
def relaying(a, c, source, written, read, result, depth):
    """Each thread loads from `read` what it stored to `written`, if they are one array."""
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(0, depth, 64):
        x = tl.load(a + k * 64 + tile)
        acc = tl.dot(x, x, acc)
    tl.store(c + tile, acc)
    tl.store(written + tile, tl.load(source + tile))
    tl.store(result + tile, tl.load(read + tile))


@pytest.mark.parametrize("is_aliased", [False, True])
def test_a_load_does_not_pass_a_store_through_another_argument(dev, rng, is_aliased):
    a, source = integers(rng, 4, 64, 64), integers(rng, 64, 64).astype(np.float32)
    c, written, other, result = (blank(dev, 64, 64) for _ in range(4))
    compiled = relaying[(1,)](dev.put(a), c, dev.put(source), written, written if is_aliased else other, result, 256)
    assert_array_equal(dev.get(c), product(a, a).sum(0))
    assert_array_equal(dev.get(result), source if is_aliased else UNTOUCHED)
    if has_async_mma():
        assert "written" in boxed(compiled) and ("pointer-boxes" in compiled.fallbacks) == is_aliased


@tw.jit
def wrapping(a, b, c, s, width, HOW: tl.constexpr):
    i = tl.arange(0, 64)
    tile = i[:, None] * 64 + i
    columns, pitch = i, 128
    if HOW == "start":
        columns = (s * 65536 + i) % width
    elif HOW == "program":
        columns = ((s + tl.program_id(0)) * 65536 + i) % width
    elif HOW == "narrowed":
        pitch = s.to(tl.int32) * 16
    else:
        pitch = s * s * 128
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(0, 256, 64):
        acc = tl.dot(tl.load(a + k * 64 + tile), tl.load(b + 64 + (k + i)[:, None] * pitch + columns), acc)
    tl.store(c + tile, acc)


@pytest.mark.parametrize(
    ("how", "s"), [("start", 40000), ("program", 40000), ("narrowed", 2**32 + 8), ("squared", 2**24 + 1)]
)
def test_the_launch_wraps_as_the_kernel_does(dev, rng, how, s):
    a, b, c = integers(rng, 4, 64, 64), integers(rng, 4, 64, 128), blank(dev, 64, 64)
    wrapping[(1,)](dev.put(a), dev.put(b), c, s, 64, how)
    columns = np.fmod(s * 65536 - 2**32 + np.arange(64), 64) if s == 40000 else np.arange(64)
    assert_array_equal(dev.get(c), product(a, b[..., 64 + columns]).sum(0))


@needs_async_mma
@pytest.mark.parametrize("M, columns, by_threads", [(48, 64, False), (16, 4, False), (16, 64, True)])
def test_the_threads_load_a_mostly_empty_tile_in_a_large_grid(dev, rng, M, columns, by_threads):
    N, K = 64 * columns, 64
    a, b, c = integers(rng, M, K), integers(rng, K, N), blank(dev, M, N)
    compiled = tw.jit(matmul.fn)[(1, columns)](dev.put(a), dev.put(b), c, M, N, K, K, 1, N, 1, N, 1)
    assert_array_equal(dev.get(c), product(a, b))
    assert list(compiled.fallbacks) == ["pointer-boxes"] * by_threads
