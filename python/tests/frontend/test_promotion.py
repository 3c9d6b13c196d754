"""The type of each kind of expression. A variable named after a type is a tile of 4 of that type."""

import pytest
from snippets import body_to_ir

HELPERS = """
WEAK = tl.constexpr(2.0)

@jit
def two():
    return 2.0

@jit
def scale(x, factor):
    return x * factor
"""

TYPES = [
    # Literals are weak in arithmetic and in `where`.
    ("bf16 * 2.0", "bfloat16[4]"),
    ("i8 + 1", "int8[4]"),
    ("i32 * 0.5", "float32[4]"),
    ("u1 + 1", "int32[4]"),
    ("fp8e5 * 2", "float8e5[4]"),
    ("tl.where(u1, fp16, 0)", "float16[4]"),
    ("tl.where(u1, 1, 0.5)", "float32[4]"),
    ("fp16 * WEAK", "float16[4]"),
    ("c: tl.constexpr = 2.0; fp16 * c", "float16[4]"),
    ("scale(fp16, 2.0)", "float16[4]"),
    # Variables, arguments and results are strong.
    ("c = 2.0; fp16 * c", "float32[4]"),
    ("c, d = 1, 2.0; i8 + c", "int32[4]"),
    ("fp16 * s", "float32[4]"),
    ("fp16 * two()", "float32[4]"),
    ("fp16 * (2.0 if n > 0 else 2.0)", "float32[4]"),
    ("c = 2**31; c", "uint32"),
    ("c = -(2**31) - 1; c", "int64"),
    ("c = 2**63; c", "uint64"),
    ("c = 1e-50; c", "float64"),
    ("c = float('inf'); c", "float32"),
    ("tl.cdiv(8, 3)", "int32"),
    # So are literals in extrema, which also widen bfloat16.
    ("tl.maximum(fp16, 0.0)", "float32[4]"),
    ("tl.maximum(i8, 0)", "int32[4]"),
    ("tl.minimum(bf16, bf16)", "float32[4]"),
    ("tl.clamp(bf16, bf16, bf16)", "float32[4]"),
    ("min(i8, i16)", "int16[4]"),
    # Two tensors.
    ("fp16 + bf16", "float16[4]"),
    ("fp16 + i32", "float16[4]"),
    ("bf16 + i32", "float32[4]"),
    ("fp8e5 + fp8e4nv", "float16[4]"),
    ("u32 + i32", "uint32[4]"),
    ("u32 + i64", "int64[4]"),
    ("u1 + u1", "int1[4]"),
    ("fp16 / fp16", "float32[4]"),
    ("bf16 % 2", "float32[4]"),
    ("i64 / i64", "float32[4]"),
    ("fp64 / fp32", "float64[4]"),
    ("fp16 += fp32; fp16", "float32[4]"),
    ("fp16 < fp64", "int1[4]"),
    ("u1 and n > 0", "int1[4]"),
    ("p + u8", "pointer<float32>[4]"),
    # Reductions and scans.
    ("tl.sum(bf16)", "bfloat16"),
    ("tl.sum(i8, 0)", "int32"),
    ("tl.sum(u1)", "uint32"),
    ("tl.sum(fp16, dtype=tl.float32)", "float32"),
    ("tl.cumsum(bf16)", "float32[4]"),
    ("tl.cumprod(fp16)", "float16[4]"),
    ("tl.max(fp16)", "float32"),
    ("u8.min()", "int32"),
    ("tl.max(fp16, 0, return_indices=True)", "(float16, int32)"),
    ("tl.sum(fp32[:, None] + fp32, -1, keep_dims=True)", "float32[4, 1]"),
    ("tl.max(fp32[:, None] + fp32, keep_dims=True)", "float32[1, 1]"),
    # Dots.
    ("tl.dot(bf16[:, None], bf16[None, :])", "float32[4, 4]"),
    ("tl.dot(i8[:, None], i8[None, :])", "int32[4, 4]"),
    ("tl.dot(fp64[None, :], fp64[:, None])", "float64[1, 1]"),
    ("tl.dot(fp8e5[:, None], fp8e4nv[None, :], out_dtype=tl.float16)", "float16[4, 4]"),
    ("tl.dot(fp32[:, None], fp32[None, :], out_dtype=tl.float16)", "float32[4, 4]"),
    # Shapes.
    ("tl.zeros([], tl.int8)", "int8"),
    ("tl.zeros([3, 1], tl.int8) + i8", "int8[3, 4]"),
    ("tl.expand_dims(i8, (0, -1))", "int8[1, 4, 1]"),
    ("tl.trans(tl.zeros([2, 3, 5], tl.int8))", "int8[2, 5, 3]"),
    ("half = 88; tl.arange(0, half)", "int32[88]"),
    # The index of a loop.
    ("for i in range(4): j = i.to(tl.int8); tl.static_print(i)\n0", "int32\n0"),
    ("for i in range(n.to(tl.int64), 0, -1): tl.static_print(i)\n0", "int64\n0"),
    # Compile-time values follow Python.
    ("-7 // 2, -7 % 2, 2**3, min(3, 4), math.floor(math.pi)", "(-4, 1, 8, 3, 3)"),
    ("False and undefined, 3 or tl.missing, n is None, 1 < 2 < 2", "(False, 3, False, False)"),
    ("fp16.shape, fp16.shape[0].value, fp16.numel, len(fp16.shape)", "((4,), 4, 4, 1)"),
    ("p.dtype.element_ty, p.type.is_ptr(), i8.type.element_ty.primitive_bitwidth", "(float32, True, 8)"),
    ("u32.dtype.int_bitwidth, u32.dtype.is_int_signed(), bf16.dtype == tl.bfloat16", "(32, False, True)"),
    ("f'{fp16.dtype} {1.5:.2f}'", "fp16 1.50"),
    ("[x.dtype for x in (i8, fp16)]", "(int8, float16)"),
]


@pytest.mark.parametrize("source, expected", TYPES)
def test_type(tmp_path, capsys, source, expected):
    *statements, expression = source.split("\n" if "\n" in source else "; ")
    body_to_ir(tmp_path, "\n".join([*statements, f"tl.static_print(({expression}))"]), HELPERS)
    assert capsys.readouterr().out.strip() == expected


@pytest.mark.parametrize(
    "source, expected",
    [
        ("fp64 * 0.1", "dense<1.000000e-01> : tensor<4xf64>"),
        ("c = 0.1; fp64 * c", "arith.extf"),
        ("tl.where(u1, fp16, -1e9)", "dense<0xFC00> : tensor<4xf16>"),
        ("tl.full([], 1e39, tl.float32)", "constant 0x7F800000 : f32"),
        ("0.0 if n else -0.0", "constant -0.0"),
        ("fp16 < 0.1", "to tensor<4xf32>"),
        ("i8 >> u32", "arith.shrsi"),
        ("u8 >> i32", "arith.shrui"),
        ("p + u32", "arith.extui"),
        ("fp32 / fp32", "fastmath<afn>"),
        ("tl.fdiv(fp32, fp32, True)", "fastmath<afn>"),
        ("fp32.to(tl.float16, fp_downcast_rounding='rtz')", "toward_zero"),
        ("tl.dot(fp32[:, None], fp32[None, :])", "precision tf32 "),
        ("tl.dot(fp32[:, None], fp32[None, :], input_precision='tf32x3')", "precision tf32x3"),
        ("tl.load(p, cache_modifier='.cg', eviction_policy='evict_last', volatile=True)", "cg evict last volatile"),
        ("tl.store(p, 0, cache_modifier='.wt', eviction_policy='evict_first')", "cache wt evict first"),
        ("for i in tl.range(n, num_stages=4, loop_unroll_factor=2): pass", "num_stages = 4 : i32, tile.unroll = 2"),
        ("tl.multiple_of(n, 8); tl.assume(n > 0)", "arith.cmpi sgt, %0"),
        ("tl.max_contiguous(i32, [4])", "tile.hint contiguous [4]"),
    ],
)
def test_emitted_op(tmp_path, source, expected):
    assert expected in body_to_ir(tmp_path, source)


@pytest.mark.parametrize("source", ["tl.div_rn(fp32, fp32)", "tl.sqrt_rn(fp32)", "tl.exp(fp64) / fp64", "tl.log(fp32)"])
def test_exact_functions_are_not_approximated(tmp_path, source):
    assert "afn" not in body_to_ir(tmp_path, source)


def test_default_precision_yields_only_to_input_precision(tmp_path, monkeypatch):
    dot = "tl.dot(fp32[:, None], fp32[None, :], {})"
    assert "precision tf32" not in body_to_ir(tmp_path, dot.format("allow_tf32=False"))
    monkeypatch.setenv("TRITON_F32_DEFAULT", "tf32x3")
    assert "precision tf32x3" in body_to_ir(tmp_path, dot.format("allow_tf32=False"))
    assert "precision tf32 " in body_to_ir(tmp_path, dot.format("input_precision='tf32'"))
