"""The Blackwell models run Triton 3.6's own IR for sm_100 and sm_120, which no GPU here has run."""

import numpy as np
import pytest
from block_scales import Scaled, add_extremes, assert_product
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from numpy.testing import assert_allclose, assert_array_equal
from small_workloads import Blocks, aligned
from triton_runner import blank, integers, product, start_launcher


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    with start_launcher("blackwell_kernels", tmp_path_factory.mktemp("triton"), target=100) as run:
        yield run


@pytest.mark.parametrize(
    "dtype, result, tile, by_rows, options, expected",
    [
        (np.float16, np.float32, (128, 128, 64), "A", {}, "kind::f16"),
        (bfloat16, np.float32, (128, 256, 32), "B", {"num_warps": 8}, "kind::f16"),
        (np.float16, np.float16, (64, 32, 16), "AB", {}, "pack::16b"),
        (np.float32, np.float32, (128, 64, 32), "A", {}, "kind::tf32"),
        (float8_e4m3fn, np.float32, (128, 64, 64), "AB", {}, "kind::f8f6f4"),
        (float8_e5m2, np.float32, (64, 64, 128), "A", {}, "kind::f8f6f4"),
        (np.float16, np.float32, (128, 128, 64), "A", {"SPECIALIZE": True}, "setmaxnreg"),
        (np.float16, np.float32, (256, 128, 64), "AB", {"num_ctas": 2}, "mma.cta_group::2"),
    ],
)
def test_products_of_descriptors(launch, rng, dtype, result, tile, by_rows, options, expected):
    m, n, k = tile
    a, b, c = integers(rng, (2 * m, 5 * k), dtype), integers(rng, (5 * k, n), dtype), blank((2 * m, n), result)
    ir = launch(
        "described_product",
        (2, 1),
        a=Blocks(a, [m, k]) if "A" in by_rows else Blocks(aligned(a.T), [k, m]),
        b=Blocks(b, [k, n]) if "B" in by_rows else Blocks(aligned(b.T), [n, k]),
        c=Blocks(c, [m, n]),
        K=5 * k,
        A_BY_ROWS="A" in by_rows,
        B_BY_ROWS="B" in by_rows,
        **{"SPECIALIZE": False} | options,
    )
    assert expected in ir
    assert_array_equal(c, product(a, b))


@pytest.mark.parametrize("rows, ctas", [(128, 1), (256, 2)])
def test_products_of_pointers(launch, rng, rows, ctas):
    a, b, c = integers(rng, (rows, 160), np.float16), integers(rng, (160, 64), np.float16), blank((rows, 64))
    ir = launch("pointer_product", a=a, b=b, c=c, K=160, BM=rows, BN=64, BK=32, num_ctas=ctas)
    assert f"tcgen05.mma.cta_group::{ctas}" in ir
    assert_array_equal(c, product(a, b))


@pytest.mark.parametrize("specialize", [False, True])
def test_attention(launch, rng, specialize):
    q, k, v = (aligned(rng.standard_normal((rows, 64)).astype(np.float16) / 2) for rows in (128, 320, 320))
    out = blank((128, 64))
    blocks = {"q": Blocks(q, [128, 64]), "k": Blocks(k, [64, 64]), "v": Blocks(v, [64, 64])}
    ir = launch("attention", **blocks, out=Blocks(out, [128, 64]), length=320, SPECIALIZE=specialize)
    assert "tcgen05.st" in ir and ("setmaxnreg" in ir) == specialize
    shares = np.exp2(product(q, k.T))
    assert_allclose(out, product(shares / shares.sum(1, keepdims=True), v), atol=1e-3)


@pytest.mark.parametrize(
    "target, first, second, block, n, k, expected",
    [
        (100, "e4m3", "e5m2", 32, 128, 128, "mxf8f6f4.block_scale.scale_vec::1X"),
        (100, "e2m1", "e2m1", 32, 256, 256, "mxf4.block_scale.scale_vec::2X"),
        (100, "e2m1", "e2m1", 16, 256, 128, "mxf4nvf4.block_scale.scale_vec::4X"),
        (100, "e4m3", "e2m1", 32, 128, 256, "mxf8f6f4.block_scale.scale_vec::1X"),
        (120, "e4m3", "e5m2", 32, 128, 128, "scale_vec::1X"),
        (120, "e2m1", "e2m1", 32, 128, 128, "scale_vec::2X"),
        (120, "e2m1", "e2m1", 16, 128, 64, "scale_vec::4X"),
    ],
)
def test_scaled_products(launch, rng, target, first, second, block, n, k, expected):
    a, b = Scaled.random(rng, first, 128, 4 * k, block), Scaled.random(rng, second, n, 4 * k, block)
    add_extremes(a, b)
    c, x, y = blank((128, n)), a.packed(), b.packed()
    ir = launch(
        "scaled_product",
        target=target,
        a=Blocks(x, [128, x.shape[1] // 4]),
        b=Blocks(y, [n, y.shape[1] // 4]),
        sa=Blocks(a.packed_scales(), [1, 1, k // block // 4, 2, 256]),
        sb=Blocks(b.packed_scales(), [1, n // 128, k // block // 4, 2, 256]),
        c=Blocks(c, [128, n]),
        steps=4,
        A=first,
        B=second,
        num_warps=4 if target == 100 else 8,
        num_stages=3 if target == 100 else 1,
    )
    assert expected in ir and ("tcgen05.cp" if target == 100 else "mma.sync") in ir
    assert_product(c, a.values(), b.values())


@pytest.mark.parametrize("target, n", [(100, 64), (120, 32)])
def test_scales_from_pointers(launch, rng, target, n):
    a, b, c = Scaled.random(rng, "e4m3", 128, 128), Scaled.random(rng, "e4m3", n, 128), blank((128, n))
    scales = {"sa": aligned(a.scales), "sb": aligned(b.scales)}
    ir = launch("scaled_tile", target=target, a=a.packed(), b=aligned(b.elements.T), **scales, c=c, BN=n)
    assert "block_scale" in ir
    assert_product(c, a.values(), b.values())


@pytest.mark.parametrize(
    "dtype, rows, stride, store, load, expected",
    [
        (np.float32, 128, 1, "32x32b", "16x64b", "ld.sync.aligned.16x64b"),
        (np.float32, 128, 1, "16x128b", "32x32b", "st.sync.aligned.16x128b"),
        (np.float32, 128, 1, "32x32b", "16x256b", "ld.sync.aligned.16x256b"),
        (np.float32, 64, 1, "16x256b", "32x32b_splitn", "ld.sync.aligned.16x32bx2"),
        (np.float16, 128, 2, "16x64b", "16x256b", "unpack::16b"),
        (np.float16, 64, 2, "32x32b_splitn", "16x128b", "st.sync.aligned.16x32bx2"),
    ],
)
def test_one_shape_stores_what_another_loads(launch, dtype, rows, stride, store, load, expected):
    bits = np.dtype(f"u{np.dtype(dtype).itemsize}")
    x, out = aligned(np.arange(rows * 64, dtype=bits).view(dtype)), blank(rows * 64, dtype)
    assert expected in launch("through_tensor_memory", x=x, out=out, M=rows, STRIDE=stride, STORE=store, LOAD=load)
    assert_array_equal(out.view(bits), x.view(bits))


@pytest.mark.parametrize("columns, swizzle", [(64, 128), (32, 64), (16, 32)])
def test_copies(launch, rng, columns, swizzle):
    x, out = aligned(rng.standard_normal((128, columns), np.float32)), blank((128, columns))
    assert "128x256b" in launch("copy_to_tensor_memory", x=x, out=out, N=columns, SWIZZLE=swizzle)
    assert_array_equal(out, x)


@pytest.mark.parametrize(
    "dtype, rows, swizzle, in_tensor_memory",
    [
        (np.float16, 128, 32, True),
        (np.float16, 64, 64, True),
        (float8_e4m3fn, 128, 64, True),
        (bfloat16, 64, 32, False),
    ],
)
def test_single_products(launch, rng, dtype, rows, swizzle, in_tensor_memory):
    a, b, c = integers(rng, (rows, 64), dtype), integers(rng, (64, 64), dtype), blank((rows, 64))
    ir = launch("one_product", a=a, b=b, c=c, M=rows, SWIZZLE=swizzle, A_IN_TENSOR_MEMORY=in_tensor_memory)
    assert "tcgen05.mma" in ir
    assert_array_equal(c, product(a, b))


@pytest.mark.parametrize("rows", [128, 256])
def test_products_of_a_pair(launch, rng, rows):
    a, b, c = integers(rng, (rows, 64), np.float16), integers(rng, (64, 128), np.float16), blank((rows, 128))
    assert "mma.cta_group::2" in launch("pair_product", a=a, b=b, c=c, M=rows, num_ctas=2)
    assert_array_equal(c, product(a, b))


@pytest.mark.parametrize("wait", ["st", "ld"])
def test_a_deleted_wait_is_reported_with_both_lines(launch, wait):
    x = blank((128, 64), np.float16)
    given = {"a": x, "b": x, "c": blank((128, 64)), "M": 128, "SWIZZLE": 32, "A_IN_TENSOR_MEMORY": True}
    line = r"blackwell_kernels.py:\d+:\d+"
    with pytest.raises(RuntimeError, match=rf"(?s){line}: error: race in tensor memory.*wait::{wait}.* at \S*{line}"):
        launch("one_product", without=f"tcgen05.wait.{wait}", **given)
