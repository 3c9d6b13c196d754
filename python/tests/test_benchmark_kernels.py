"""Every kernel of benchmarks/kernels.py, in each of its configurations, at small sizes against NumPy."""

import functools
import importlib.util
import math
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn
from numpy.testing import assert_array_equal

import tilewright as tw
from tilewright.tools.tensor_descriptor import TensorDescriptor

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


configs = load(BENCHMARKS / "configs.py")


def each(*lists):
    return pytest.mark.parametrize("config", sum(lists, []), ids=lambda config: "-".join(map(str, config.values())))


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    source = (BENCHMARKS / "kernels.py").read_text().replace("import triton\n", "import tilewright as triton\n")
    path = tmp_path_factory.mktemp("benchmark") / "kernels.py"
    path.write_text(source.replace("import triton.language", "import tilewright.language"))
    return load(path)


@pytest.fixture(params=["gpu", "sm_90a", "sm_80"], autouse=True)
def place(request, monkeypatch, dev):
    if request.param != "gpu":
        monkeypatch.setenv("TILEWRIGHT_SIMULATE", request.param)
    elif dev.is_simulated:
        pytest.skip("needs a GPU")


@pytest.fixture
def randn(rng):
    return lambda *shape, dtype=bfloat16: rng.standard_normal(shape, np.float32).astype(dtype)


def blank(*shape, dtype=bfloat16):
    return tw.to_device(np.full(shape, np.nan, dtype))


def wide(x):
    return x.astype(np.float64)


def check(out, expected, tolerance):
    """Row by row, as the benchmark does. Rounding to bfloat16 alone gives about 0.002."""
    errors = np.linalg.norm(wide(out.numpy()) - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert errors.max() <= tolerance, f"row {errors.argmax()} is off by {errors.max():.3g} of its norm"


def unless_too_large(test):
    """The benchmark's tiles are sized for an H100. It passes over those that a GPU has no room for, and so do we."""

    @functools.wraps(test)
    def wrapper(*args, config, **kwargs):
        try:
            test(*args, config=config, **kwargs)
        except tw.OutOfResources:
            if tw.runtime.driver.active.get_current_target().arch in (80, 90):
                raise
            pytest.skip("the tile does not fit this GPU")

    return wrapper


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def tile_count(M, N, config):
    return tw.cdiv(M, config["BM"]) * tw.cdiv(N, config["BN"])


@each(configs.ADD)
@pytest.mark.parametrize("n", [8192, 5003])
def test_add(kernels, randn, config, n):
    x, y, out = randn(n, dtype=np.float32), randn(n, dtype=np.float32), blank(n, dtype=np.float32)
    kernels.add[(tw.cdiv(n, config["BLOCK"]),)](tw.to_device(x), tw.to_device(y), out, n, **config)
    assert_array_equal(out.numpy(), x + y)


def test_many_arguments(kernels):
    arrays = [tw.to_device(np.float32([value])) for value in range(5)]
    kernels.many_arguments[(1,)](*arrays, 2, 3, 4, 5, 6, 7, 8, 9, 16, 1, 2, 3, 4, 5)
    assert arrays[0].numpy()[0] == 10 * 75


def test_copy_block(kernels, randn):
    x, out = randn(16, 16, dtype=np.float32), blank(16, 16, dtype=np.float32)
    kernels.copy_block[(1,)](*(TensorDescriptor.from_tensor(array, [16, 16]) for array in (tw.to_device(x), out)))
    assert_array_equal(out.numpy(), x)


@each(configs.TRANSPOSE)
def test_transpose(kernels, randn, config):
    rows, cols = 144, 208
    x, out = randn(rows, cols), blank(cols, rows)
    grid = tw.cdiv(rows, config["BLOCK"]), tw.cdiv(cols, config["BLOCK"])
    kernels.transpose[grid](tw.to_device(x), out, rows, cols, **config)
    assert_array_equal(wide(out.numpy()), wide(x.T))


def rows_of(*widths):
    cases = [(cols, config) for cols in widths for config in configs.for_rows(cols)]
    return pytest.mark.parametrize("cols, config", cases, ids=[f"{n}-{config['num_warps']}" for n, config in cases])


@rows_of(4096, 50257, 131072)
def test_softmax(kernels, randn, cols, config):
    x, out = randn(3, cols), blank(3, cols)
    kernels.softmax[(3,)](tw.to_device(x), out, cols, **config)
    check(out, softmax(wide(x)), 0.004)


@rows_of(5120, 131072)
def test_rms_norm(kernels, randn, cols, config):
    x, weight, out = randn(3, cols), randn(cols), blank(3, cols)
    kernels.rms_norm[(3,)](tw.to_device(x), tw.to_device(weight), out, cols, 1e-6, **config)
    check(out, wide(x) / np.sqrt((wide(x) ** 2).mean(1, keepdims=True) + 1e-6) * wide(weight), 0.003)


@each(configs.CUMSUM)
def test_cumsum(kernels, randn, config):
    x, out = randn(3, 4096, dtype=np.float32), blank(3, 4096, dtype=np.float32)
    kernels.cumsum[(3,)](tw.to_device(x), out, 4096, **config)
    check(out, wide(x).cumsum(1), 1e-5)


@each(configs.SUM_RANK_ONE)
def test_sum_rank_one(kernels, randn, config):
    x, out = randn(5, 6144, dtype=np.float32), blank(5, dtype=np.float32)
    kernels.sum_rank_one[(5,)](tw.to_device(x), out, 6144, **config)
    check(out, wide(x).sum(1), 1e-5)


@each(configs.SUM_AXIS_ZERO)
def test_sum_axis_zero(kernels, randn, config):
    x, out = randn(160, 128, dtype=np.float32), blank(128, dtype=np.float32)
    kernels.sum_axis_zero[(128 // config["COLS"],)](tw.to_device(x), out, 160, 128, **config)
    check(out, wide(x).sum(0), 1e-5)


def run_matmul(kernels, a, b, config):
    (M, K), N = a.shape, len(b)
    out = blank(M, N)
    kernels.matmul[(tile_count(M, N, config),)](tw.to_device(a), tw.to_device(b), out, M, N, K, **config)
    check(out, wide(a) @ wide(b).T, 0.004)


@each(configs.LARGE_TILES)
@pytest.mark.parametrize("M, N, K", [(272, 272, 336), (136, 264, 200)], ids=["aligned", "ragged"])
@unless_too_large
def test_matmul(kernels, randn, config, M, N, K):
    run_matmul(kernels, randn(M, K), randn(N, K), config)


@each(configs.THIN_TILES)
@unless_too_large
def test_matmul_thin(kernels, randn, config):
    run_matmul(kernels, randn(16, 1552), randn(80, 1552), config)


@each(configs.FP8_TILES)
@unless_too_large
def test_matmul_fp8(kernels, randn, config):
    run_matmul(kernels, randn(144, 656, dtype=float8_e4m3fn), randn(272, 656, dtype=float8_e4m3fn), config)


@each(configs.LARGE_TILES)
@unless_too_large
def test_matmul_descriptors(kernels, randn, config):
    M, N, K = 264, 272, 328
    a, b, out = randn(M, K), randn(N, K), blank(M, N)
    blocks = [config["BM"], config["BK"]], [config["BN"], config["BK"]], [config["BM"], config["BN"]]
    descriptors = map(TensorDescriptor.from_tensor, (tw.to_device(a), tw.to_device(b), out), blocks)
    kernels.matmul_descriptors[(2,)](*descriptors, M, N, K, **config)
    check(out, wide(a) @ wide(b).T, 0.004)


@each(configs.ATTENTION)
@pytest.mark.parametrize("D, causal", [(128, False), (128, True), (64, False)])
@unless_too_large
def test_attention(kernels, randn, config, D, causal):
    heads, S = 2, 384
    q, k, v, out = randn(heads, S, D), randn(heads, S, D), randn(heads, S, D), blank(heads, S, D)
    scale = math.log2(math.e) / math.sqrt(D)
    kernels.attention[S // config["BM"], heads](*map(tw.to_device, (q, k, v)), out, S, scale, D, causal, **config)
    scores = wide(q) @ wide(k).swapaxes(1, 2) / math.sqrt(D)
    check(out, softmax(np.where(np.tri(S, dtype=bool), scores, -np.inf) if causal else scores) @ wide(v), 0.006)


@each(configs.LARGE_TILES)
@unless_too_large
def test_conv3x3(kernels, randn, config):
    N, H, W, C, F = 2, 8, 9, 128, 256
    x, w, out = randn(N, H, W, C), randn(F, 3, 3, C), blank(N, H, W, F)
    grid = (tile_count(N * H * W, F, config),)
    kernels.conv3x3[grid](tw.to_device(x), tw.to_device(w), out, N * H * W, H, W, C, F, **config)
    padded = np.pad(wide(x), [(0, 0), (1, 1), (1, 1), (0, 0)])
    check(out, sum(padded[:, i : i + H, j : j + W] @ wide(w[:, i, j]).T for i in range(3) for j in range(3)), 0.004)
