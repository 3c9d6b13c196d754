"""Misuse of the language's functions gets an error in the user's terms."""

import re

import pytest
from snippets import body_to_ir

from tilewright.errors import CompilationError

BLOCK = "b = tl.make_block_ptr(p, (n, n), (n, 1), (0, 0), (4, 4), (1, 0))\n"
DESCRIPTOR = "d = tl.make_tensor_descriptor(p, (n, n), (n, 1), (4, 4))\n"
SCALED = "a, b, c = tl.zeros((4, 32), tl.uint8), tl.zeros((32, 8), tl.uint8), tl.zeros((4, 2), tl.uint8)\ntl.dot_scaled"


@pytest.mark.parametrize(
    "body, message",
    [
        ("tl.tensor(0, 16)", "a tensor needs a type such as tl.int32, not 16"),
        ("tl.atomic_add(n, 1)", "atomic_add needs a pointer"),
        ("tl.atomic_xor(p, 1)", "atomic_xor cannot update float32"),
        ("tl.atomic_add(p.to(tl.pointer_type(tl.int8)), 1)", "atomic_add cannot update int8"),
        ("tl.atomic_add(p, fp32)", "cannot broadcast the value of shape [4]"),
        ("tl.atomic_max(p, s, sem='strong')", "sem cannot be 'strong'"),
        ("tl.atomic_cas(p, s, s, scope='warp')", "scope cannot be 'warp'"),
        ("tl.make_block_ptr(p + i32, 4, 1, 0, 4, 0)", "must be one pointer"),
        ("tl.make_block_ptr(p, (n,), (n, 1), (0, 0), (4, 4), (1, 0))", "needs 2 extents, not 1"),
        ("tl.make_block_ptr(p, (n, n), (n, 1), (0, s), (4, 4), (1, 0))", "must be int32 scalars"),
        ("tl.make_block_ptr(p, (n, n), (n, 1), (0, 0), (4, 4), (1, 1))", "is not a permutation"),
        (BLOCK + "tl.load(b, mask=u1)", "takes no mask"),
        (BLOCK + "tl.load(b, boundary_check=(2,))", "axis 2 is out of range"),
        (BLOCK + "tl.load(b, padding_option='one')", "padding_option cannot be 'one'"),
        ("tl.advance(p, (1,))", "advance needs a block pointer"),
        ("tl.make_tensor_descriptor(p, (n, n), (n, 2), (4, 4))", "last stride of a descriptor must be 1"),
        ("tl.make_tensor_descriptor(p.to(tl.pi32_t), (n,), (1,), (4,), 'nan')", "cannot pad int32 with NaN"),
        (DESCRIPTOR + "d.gather(i32, 0)", "blocks of shape [1, n]"),
        (DESCRIPTOR + "d.atomic_add((0, 0), fp32)", "cannot store a float32[4] tile"),
        (SCALED + "(a, None, 'fp4', b, None, 'e2m1')", "lhs_format cannot be 'fp4'"),
        (SCALED + "(a, None, 'e4m3', b, None, 'bf16')", "rhs must hold bfloat16 or uint16, not uint8"),
        (SCALED + "(a, None, 'e4m3', b, None, 'e2m1')", "the first has 32 values along K, but the second has 64"),
        (SCALED + "(a[None], None, 'e4m3', b, None, 'e4m3')", "both operands must have rank 2"),
        (SCALED + "(a, c, 'e4m3', b, None, 'e4m3')", "lhs_scale must have the shape [4, 1], not [4, 2]"),
        (SCALED + "(a, c, 'e2m1', b, c, 'e2m1')", "rhs_scale must have the shape [8, 2], not [4, 2]"),
        (SCALED + "(a, c.to(tl.float16), 'e2m1', b, None, 'e2m1')", "lhs_scale must be a tile of uint8"),
        (SCALED + "(b, c, 'e2m1', b.T, None, 'e2m1')", "K must be a multiple of 32, but it is 16"),
        (SCALED + "(a, None, 'e4m3', b, None, 'e4m3', c)", "gives float32[4, 8], but its accumulator is"),
        (SCALED + "(a, None, 'e4m3', b, None, 'e4m3', lhs_k_pack=False)", "only for the format 'e2m1'"),
        (SCALED + "(a, None, 'e4m3', b, None, 'e4m3', out_dtype=tl.float16)", "cannot accumulate in float16"),
        ("tl.join(fp32, i32)", "cannot put float32 and int32 in one tile"),
        ("tl.split(fp32)", "last axis of extent 2"),
        ("tl.cat(fp32, fp32[:, None])", "cannot concatenate"),
        ("tl.gather(fp32, fp32, 0)", "must hold integers"),
        ("tl.gather(fp32[:, None], i32[None, :], 0)", "cannot gather"),
        ("tl.sort(p + i32)", "only numbers can be sorted"),
        ("tl.sort(s)", "out of range for a tile of rank 0"),
        ("tl.topk(fp32, 5)", "k must be from 1 to 4"),
        ("tl.histogram(fp32, 4)", "needs a tile of integers"),
        ("tl.umulhi(fp32, fp32)", "umulhi needs integers"),
        ("tl.rand(s, i32)", "the seed must be an integer"),
        ("tl.extra.libdevice.tanh(i32)", "libdevice.tanh does not take (int32)"),
        ("tl.extra.libdevice.fast_expf(fp64)", "libdevice.fast_expf does not take (float64)"),
        ("tl.inline_asm_elementwise(3, '=r', [], tl.int32, True, 1)", "the assembly must be a string"),
        ("tl.inline_asm_elementwise('', '=r', [], tl.int32, True, 0)", "pack must be from 1"),
        ("tl.device_print(n)", "must be a string"),
        ("tl.map_elementwise(tl.zeros_like, fp32, pack=0)", "a pack of at least 1"),
    ],
)
def test_misuse(tmp_path, body, message):
    with pytest.raises(CompilationError, match=re.escape(message)):
        body_to_ir(tmp_path, body)
