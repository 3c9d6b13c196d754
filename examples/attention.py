"""Attention forward in the explicit layer, with each softmax hidden behind matrix instructions.

One warp loads, and two warpgroups each take half of a tile's queries. A warpgroup starts the scores of the next keys
before it weighs the values of these. The two take turns to start their products, so that one is in its softmax while
the other has the tensor cores.
"""

import math
import sys

import numpy as np
from harness import multiprocessors, numpy_attention, randn, report
from matmul import advance

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.runtime import driver
from tilewright.tools.tensor_descriptor import TensorDescriptor

ROWS, KEYS = tl.constexpr(64), tl.constexpr(128)


@tw.jit
def tile_count(q):
    return q.shape[0] * tl.cdiv(q.shape[1], 2 * ROWS)


@tw.jit
def next_tile(tile):
    """Programs take pairs of tiles in turn."""
    return tile + tl.where(tile % 2 == 0, 1, 2 * tl.num_programs(0) - 1)


@tw.jit
def locate(tile, q, CAUSAL: tl.constexpr):
    """A tile's head, first row and number of key blocks.

    Under a causal mask, a program's tiles come in pairs from both ends of a head, so that all have the same work.
    """
    down = tl.cdiv(q.shape[1], 2 * ROWS)
    head, place = tile // down, tile % down
    block = tl.where(place % 2 == 0, down - 1 - place // 2, place // 2)
    return head, block * 2 * ROWS, block + 1 if CAUSAL else down


@tw.jit
def load_block(source, head, row, ring, slot, phase):
    buffers, full, empty = ring
    gpu.wait(empty[slot], phase)
    gpu.expect(full[slot], buffers.nbytes)
    gpu.tma_load(source, [head, row, 0], full[slot], buffers[slot])


@tw.jit
def load_tiles(q, k, v, queries, keys, values, CAUSAL: tl.constexpr):
    slot, phase, tile_phase = 0, 1, 1
    tile = 2 * tl.program_id(0)
    while tile < tile_count(q):
        head, row, blocks = locate(tile, q, CAUSAL)
        # The last block comes first, since only it needs a mask.
        for block in range(blocks - 1, -1, -1):
            load_block(k, head, block * KEYS, keys, slot, phase)
            if block == blocks - 1:
                for half in tl.static_range(2):
                    load_block(q, head, row + half * ROWS, queries, half, tile_phase)
            load_block(v, head, block * KEYS, values, slot, phase)
            slot, phase = advance(slot, phase, keys[1])
        tile, tile_phase = next_tile(tile), tile_phase ^ 1


@tw.jit
def start_scores(query, keys, slot, phase):
    gpu.wait(keys[1][slot], phase)
    return gpu.mma(query, keys[0][slot].T, tl.zeros((ROWS, KEYS), tl.float32), accumulate=False)


@tw.jit
def attend(q, out, lse, scale, queries, keys, values, staging, turns, HALF: tl.constexpr, CAUSAL: tl.constexpr):
    query = queries[0][HALF]
    slot, phase, tile_phase, turn = 0, 0, 0, 1 - HALF
    tile = 2 * tl.program_id(0)
    while tile < tile_count(q):
        head, row, blocks = locate(tile, q, CAUSAL)
        row += HALF * ROWS
        rows, columns = row + tl.arange(0, ROWS), (blocks - 1) * KEYS + tl.arange(0, KEYS)
        gpu.wait(queries[1][HALF], tile_phase)
        scores = gpu.wait_mmas(0, start_scores(query, keys, slot, phase))
        gpu.arrive(keys[2][slot], each_warp=True)
        seen = columns[None, :] <= rows[:, None] if CAUSAL else columns[None, :] < q.shape[1]
        scores = tl.where(seen, scores, float("-inf"))
        top = tl.max(scores, 1) * scale
        weights = tl.exp2(scores * scale - top[:, None])
        total = tl.sum(weights.reshape(ROWS, KEYS // 8, 4, 2).sum(3), 1)
        narrow = weights.to(q.dtype)
        acc = tl.zeros(query.shape, tl.float32)
        for _ in range(blocks - 1):
            last, last_phase = slot, phase
            slot, phase = advance(slot, phase, keys[1])
            gpu.wait(turns[HALF], turn)
            turn ^= 1
            scores = start_scores(query, keys, slot, phase)
            gpu.wait(values[1][last], last_phase)
            acc = gpu.mma(narrow, values[0][last], acc)
            gpu.arrive(turns[1 - HALF], each_warp=True)
            scores = gpu.wait_mmas(1, scores)
            gpu.arrive(keys[2][slot], each_warp=True)
            new_top = tl.maximum(top, tl.max(scores, 1) * scale)
            weights = tl.exp2(scores * scale - new_top[:, None])
            shrink, top = tl.exp2(top - new_top), new_top
            total = total * shrink[:, None] + tl.sum(weights.reshape(ROWS, KEYS // 8, 4, 2).sum(3), 1)
            acc = gpu.wait_mmas(0, acc)
            gpu.arrive(values[2][last], each_warp=True)
            acc *= shrink[:, None]
            narrow = weights.to(q.dtype)
        gpu.arrive(queries[2][HALF], each_warp=True)
        gpu.wait(values[1][slot], phase)
        acc = gpu.wait_mmas(0, gpu.mma(narrow, values[0][slot], acc))
        gpu.arrive(values[2][slot], each_warp=True)
        slot, phase = advance(slot, phase, keys[1])
        tile, tile_phase = next_tile(tile), tile_phase ^ 1
        sums = tl.sum(total, 1)
        tl.store(lse + head * q.shape[1] + rows, top + tl.log2(sums), rows < q.shape[1])
        gpu.wait_stores(0)
        staging.store(acc * (1 / sums)[:, None])
        gpu.fence()
        gpu.tma_store(out, [head, row, 0], staging)
    gpu.wait_stores(0)


@tw.jit
def ring(source, rows: tl.constexpr, readers: tl.constexpr):
    """Two buffers, each with an mbarrier that says it is full and one that says it is empty."""
    return (
        gpu.buffer(source.dtype, [rows, source.block_shape[2]], slots=2),
        gpu.mbarrier(1, 2),
        gpu.mbarrier(readers, 2),
    )


@tw.jit
def forward(q, k, v, out, lse, scale, CAUSAL: tl.constexpr):
    rings = ring(q, ROWS, 4), ring(k, KEYS, 8), ring(v, KEYS, 8)
    staging, turns = gpu.buffer(out.dtype, [ROWS, out.block_shape[2]], slots=2), gpu.mbarrier(4, 2)
    gpu.roles(
        [
            (attend, (q, out, lse, scale, *rings, staging[0], turns, 0, CAUSAL)),
            (attend, (q, out, lse, scale, *rings, staging[1], turns, 1, CAUSAL)),
            (load_tiles, (q, k, v, *rings, CAUSAL)),
        ],
        warps=[4, 1],
        registers=[240, 24],
    )


def launcher(q, k, v, out, lse, causal):
    """A function that computes `out` [heads, length, size], and each row's log2 of its sum of exponentials."""
    heads, length, size = q.shape
    descriptors = [TensorDescriptor.from_tensor(x, [1, 64, size]) for x in (q, k, v, out)]
    programs, scale = min(tw.cdiv(heads * length, 256), multiprocessors()), math.log2(math.e) / math.sqrt(size)
    return lambda: forward[(programs,)](*descriptors, lse, scale, causal, num_warps=4)


def run(heads, length, size, causal):
    q, k, v = (randn(heads, length, size) for _ in range(3))
    out, lse = tw.to_device(np.zeros_like(q)), tw.to_device(np.zeros((heads, length), np.float32))
    launch = launcher(*map(tw.to_device, (q, k, v)), out, lse, causal)
    name = f"attention {heads}x{length}x{size}{' causal' * causal}"
    return report(name, launch, out, numpy_attention(q, k, v, causal)[0], q.size * length * (4 >> causal), "TFLOP/s")


if __name__ == "__main__":
    shape = (2, 328, 128) if driver.active.is_simulated() else (32, 2048, 128)
    sys.exit(not all([run(*shape, causal) for causal in (False, True)]))
