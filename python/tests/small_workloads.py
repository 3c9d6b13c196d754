"""The benchmark's kernels at small sizes, checked against NumPy.

A workload takes `launch(name, grid, *arguments, **config)`, which runs that kernel on NumPy arrays, in place.
"""

import importlib.util
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16, float4_e2m1fn, float8_e4m3fn
from numpy.testing import assert_array_equal

from tilewright import cdiv

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load_kernels(folder):
    source = (BENCHMARKS / "kernels.py").read_text().replace("import triton\n", "import tilewright as triton\n")
    path = folder / "kernels.py"
    path.write_text(source.replace("import triton.language", "import tilewright.language"))
    return load(path)


configs = load(BENCHMARKS / "configs.py")


@dataclass
class Blocks:
    """An argument that is a tensor descriptor."""

    array: np.ndarray
    shape: list


def randn(*shape, dtype=bfloat16, count=1):
    arrays = np.random.default_rng(shape).standard_normal((count, *shape), np.float32).astype(dtype)
    return [aligned(array) for array in arrays] if count > 1 else aligned(arrays[0])


def blank(*shape, dtype=bfloat16):
    return aligned(np.full(shape, np.nan, dtype))


def aligned(array):
    memory = np.empty(array.nbytes + 128, np.uint8)
    copy = memory[-memory.ctypes.data % 128 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def wide(x):
    return x.astype(np.float64)


def check(out, expected, tolerance):
    """Row by row, as the benchmark does. Rounding to bfloat16 alone gives about 0.002."""
    errors = np.linalg.norm(wide(out) - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert errors.max() <= tolerance, f"row {errors.argmax()} is off by {errors.max():.3g} of its norm"


def normalise(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def tile_count(M, N, config):
    return cdiv(M, config["BM"]) * cdiv(N, config["BN"])


def add(n, launch, config):
    (x, y), out = randn(n, dtype=np.float32, count=2), blank(n, dtype=np.float32)
    launch("add", (cdiv(n, config["BLOCK"]),), x, y, out, n, **config)
    assert_array_equal(out, x + y)


def many_arguments(launch, config):
    arrays = [aligned(np.float32([value])) for value in range(5)]
    launch("many_arguments", (1,), *arrays, 2, 3, 4, 5, 6, 7, 8, 9, 16, 1, 2, 3, 4, 5)
    assert arrays[0][0] == 10 * 75


def copy_block(launch, config):
    x, out = randn(16, 16, dtype=np.float32), blank(16, 16, dtype=np.float32)
    launch("copy_block", (1,), Blocks(x, [16, 16]), Blocks(out, [16, 16]))
    assert_array_equal(out, x)


def transpose(launch, config):
    rows, cols = 144, 208
    x, out = randn(rows, cols), blank(cols, rows)
    launch("transpose", (cdiv(rows, config["BLOCK"]), cdiv(cols, config["BLOCK"])), x, out, rows, cols, **config)
    assert_array_equal(wide(out), wide(x.T))


def softmax(cols, launch, config):
    x, out = randn(3, cols), blank(3, cols)
    launch("softmax", (3,), x, out, cols, **config)
    check(out, normalise(wide(x)), 0.004)


def rms_norm(cols, launch, config):
    x, weight, out = randn(3, cols), randn(cols), blank(3, cols)
    launch("rms_norm", (3,), x, weight, out, cols, 1e-6, **config)
    check(out, wide(x) / np.sqrt((wide(x) ** 2).mean(1, keepdims=True) + 1e-6) * wide(weight), 0.003)


def cumsum(launch, config):
    x, out = randn(3, 4096, dtype=np.float32), blank(3, 4096, dtype=np.float32)
    launch("cumsum", (3,), x, out, 4096, **config)
    check(out, wide(x).cumsum(1), 1e-5)


def sum_rank_one(launch, config):
    x, out = randn(5, 12288, dtype=np.float32), blank(5, dtype=np.float32)
    launch("sum_rank_one", (5,), x, out, 12288, **config)
    check(out, wide(x).sum(1), 1e-5)


def sum_axis_zero(launch, config):
    x, out = randn(320, 128, dtype=np.float32), blank(128, dtype=np.float32)
    launch("sum_axis_zero", (128 // config["COLS"],), x, out, 320, 128, **config)
    check(out, wide(x).sum(0), 1e-5)


def matmul(M, N, K, launch, config, dtype=bfloat16):
    a, b, out = randn(M, K, dtype=dtype), randn(N + 1, K, dtype=dtype)[:N], blank(M, N)
    launch("matmul", (tile_count(M, N, config),), a, b, out, M, N, K, **config)
    check(out, wide(a) @ wide(b).T, 0.004)


def matmul_descriptors(launch, config):
    M, N, K = 264, 272, 328
    a, b, out = randn(M, K), randn(N, K), blank(M, N)
    shapes = [config["BM"], config["BK"]], [config["BN"], config["BK"]], [config["BM"], config["BN"]]
    launch("matmul_descriptors", (2,), *map(Blocks, (a, b, out), shapes), M, N, K, **config)
    check(out, wide(a) @ wide(b).T, 0.004)


def matmul_mxfp4(M, N, K, launch, config):
    rng = np.random.default_rng(0)
    a, out = randn(M, K), blank(M, N)
    codes, scales = rng.integers(0, 16, (N, K), np.uint8), rng.integers(124, 130, (N, K // 32), np.uint8)
    packed = aligned(codes[:, 0::2] | codes[:, 1::2] << 4)
    launch("matmul_mxfp4", (tile_count(M, N, config),), a, packed, aligned(scales), out, M, N, K, **config)
    check(out, wide(a) @ (wide(codes.view(float4_e2m1fn)) * np.exp2(wide(scales) - 127).repeat(32, 1)).T, 0.004)


def attention(D, causal, launch, config):
    heads, S = 2, 384
    (q, k, v), out = randn(heads, S, D, count=3), blank(heads, S, D)
    scale = math.log2(math.e) / math.sqrt(D)
    launch("attention", (S // config["BM"], heads), q, k, v, out, S, scale, D, causal, **config)
    scores = wide(q) @ wide(k).swapaxes(1, 2) / math.sqrt(D)
    check(out, normalise(np.where(np.tri(S, dtype=bool), scores, -np.inf) if causal else scores) @ wide(v), 0.006)


def conv3x3(launch, config):
    N, H, W, C, F = 2, 8, 9, 128, 256
    x, w, out = randn(N, H, W, C), randn(F, 3, 3, C), blank(N, H, W, F)
    launch("conv3x3", (tile_count(N * H * W, F, config),), x, w, out, N * H * W, H, W, C, F, **config)
    padded = np.pad(wide(x), [(0, 0), (1, 1), (1, 1), (0, 0)])
    check(out, sum(padded[:, i : i + H, j : j + W] @ wide(w[:, i, j]).T for i in range(3) for j in range(3)), 0.004)


def moe(launch, config):
    """Expert 0 is every token's choice and spans two blocks or more, and expert 1 is nobody's."""
    tokens, top_k, N, K, block = 136, 2, 272, 336, config["BM"]
    routed = tokens * top_k
    x, w, out = randn(tokens, K), randn(3, N, K), blank(routed, N)
    rng = np.random.default_rng(0)
    chosen = rng.permuted(np.tile([0, 2], (tokens, 1)), axis=1).ravel()
    gates = aligned(rng.uniform(0.1, 1, routed).astype(np.float32))
    blocks = [
        (expert, np.pad(ids, (0, block - len(ids)), constant_values=routed))
        for expert in np.unique(chosen)
        for ids in np.split(np.flatnonzero(chosen == expert), range(block, tokens, block))
    ]
    # The last block is spare. A kernel that used it would overwrite the first block's rows with expert 1's.
    experts, ids = zip(*blocks, (1, blocks[0][1]), strict=True)
    routing = [aligned(np.int32(it)) for it in (np.concatenate(ids), experts, [len(blocks) * block])]
    rows = len(routing[0])
    launch("moe", (tile_count(rows, N, config),), x, w, gates, out, *routing, rows, routed, N, K, top_k, **config)
    products = wide(x) @ wide(w).swapaxes(1, 2)
    check(out, gates[:, None] * products[chosen, np.arange(routed) // top_k], 0.004)


def paged_decode(launch, config):
    """The cache holds NaN wherever no token lies."""
    lengths, heads, group, D, page, width = np.int32([403, 1, 128]), 2, 4, 128, 16, 26
    sequences = len(lengths)
    q, out = randn(sequences, heads * group, D), blank(sequences, heads * group, D)
    table = np.random.default_rng(0).permutation(sequences * width).reshape(sequences, width).astype(np.int32)
    k, v = randn(sequences, width * page, heads, D, count=2)
    live = np.arange(width * page) < lengths[:, None]
    caches = [blank(sequences * width, page, heads, D) for _ in range(2)]
    for cache, dense in zip(caches, (k, v), strict=True):
        cache[table.ravel()] = np.where(live[:, :, None, None], wide(dense), np.nan).reshape(cache.shape)
    scalars = width, math.log2(math.e) / math.sqrt(D), group, D, page
    launch("paged_decode", (heads, sequences), q, *caches, out, aligned(table), aligned(lengths), *scalars, **config)
    scores = np.einsum("shgd,sthd->shgt", wide(q).reshape(sequences, heads, group, D), wide(k)) / math.sqrt(D)
    weights = normalise(np.where(live[:, None, None], scores, -np.inf))
    check(out, np.einsum("shgt,sthd->shgd", weights, wide(v)).reshape(out.shape), 0.006)


#: Each workload, with the configurations that the benchmark tries.
WORKLOADS = {
    "add": (partial(add, 8192), configs.ADD),
    "add-ragged": (partial(add, 5003), configs.ADD),
    "many-arguments": (many_arguments, [{}]),
    "copy-block": (copy_block, [{}]),
    "transpose": (transpose, configs.TRANSPOSE),
    **{f"softmax-{n}": (partial(softmax, n), configs.for_rows(n)) for n in (4096, 50257, 131072)},
    **{f"rmsnorm-{n}": (partial(rms_norm, n), configs.for_rows(n)) for n in (5120, 131072)},
    "cumsum": (cumsum, configs.CUMSUM),
    "sum-rank1": (sum_rank_one, configs.SUM_RANK_ONE),
    "sum-axis0": (sum_axis_zero, configs.SUM_AXIS_ZERO),
    "matmul": (partial(matmul, 272, 272, 336), configs.LARGE_TILES),
    "matmul-ragged": (partial(matmul, 136, 264, 200), configs.LARGE_TILES),
    "matmul-thin": (partial(matmul, 16, 80, 1552), configs.THIN_TILES),
    "matmul-fp8": (partial(matmul, 144, 272, 656, dtype=float8_e4m3fn), configs.FP8_TILES),
    "matmul-desc": (matmul_descriptors, configs.LARGE_TILES),
    "mxfp4": (partial(matmul_mxfp4, 256, 256, 512), configs.MXFP4_TILES),
    "mxfp4-thin": (partial(matmul_mxfp4, 16, 256, 1536), configs.MXFP4_THIN_TILES),
    "attention": (partial(attention, 128, False), configs.ATTENTION),
    "attention-causal": (partial(attention, 128, True), configs.ATTENTION),
    "attention-d64": (partial(attention, 64, False), configs.ATTENTION),
    "conv3x3": (conv3x3, configs.LARGE_TILES),
    "moe": (moe, configs.MOE_TILES),
    "paged-decode": (paged_decode, configs.PAGED_DECODE),
}
