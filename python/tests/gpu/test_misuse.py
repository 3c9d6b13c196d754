"""Misuse of the explicit layer gets an error that names the cause and the user's line."""

import re
import runpy

import pytest

from tilewright.compiler.options import Options
from tilewright.errors import CompilationError
from tilewright.frontend import generate

HEADER = """
import tilewright as tw, tilewright.language as tl
from tilewright import gpu

@tw.jit
def kernel(p, n, tiled, pixels):
    b, ring, bar = gpu.buffer(tl.float16, (64, 128)), gpu.buffer(tl.float16, (64, 64), slots=2), gpu.mbarrier()
    acc, idle = tl.zeros((64, 128), tl.float32), (lambda: None, ())
    padded = gpu.PaddedSharedLayout.with_identity_for
"""
SIGNATURE = {"p": "*fp32", "n": "i32", "tiled": "tensordesc<fp16[64,64]>", "pixels": "tensordesc<fp16[64,64]>"}
FACTS = {(3,): [["tilewright.im2col", ((0, 0, 1), (0, 0, 1))]]}


@pytest.mark.parametrize(
    "body, message",
    [
        ("gpu.buffer(tl.int1, (8,))", "cannot hold int1"),
        ("gpu.buffer(tl.int8, ())", "at least one axis"),
        ("gpu.buffer(tl.int8, (n,))", "must be known at compile time"),
        ("gpu.buffer(tl.int8, (8,), slots=0)", "slots must be at least 1"),
        ("gpu.buffer(tl.int8, (8,), gpu.AutoLayout())", "expected the layout of a buffer"),
        ("gpu.buffer(tl.int8, (8,), gpu.NVMMASharedLayout(0, 8))", "rank 2 does not fit"),
        ("gpu.buffer(tl.int8, (8, 128), gpu.NVMMASharedLayout(128, 16))", "for elements of 16 bits, not 8"),
        ("gpu.buffer(tl.int8, (8, 64), gpu.NVMMASharedLayout(128, 8))", "of 128 columns"),
        ("gpu.buffer(tl.int8, (8,), split=(0,))", "for 2 CTAs, but num_ctas is 1"),
        ("gpu.buffer(tl.int8, (8,), split=(1,))", "None or one of the 1 axes"),
        ("gpu.buffer(tl.int8, (24,), split=(0,))", "cannot share out axis 0"),
        ("gpu.buffer(tl.int8, (8, 16), padded([[8, 4]], [8, 8], [1, 0]))", "is for the shape [8, 8], not [8, 16]"),
        ("gpu.buffer(tl.int8, (8, 24), padded([[16, 4]], [8, 24], [1, 0]))", "the interval must divide a row"),
        ("gpu.buffer(tl.int8, (64,), padded([[16, 4]], [64], [0])).slice(8, 16)", "must start right after a gap"),
        ("b.reinterpret(layout=padded([[128, 8]], [64, 128], [1, 0]))", "needs 17408 bytes"),
        ("ring[2]", "slot 2 is out of range"),
        ("ring[0.5]", "must be an integer"),
        ("b[0]", "which is no ring"),
        ("ring.load()", "load needs one buffer, not a ring of 2"),
        ("b.store(tl.zeros((8, 8), tl.float16))", "cannot broadcast the value"),
        ("b.slice(32, 64)", "do not lie in axis 0"),
        ("b.slice(4, 8)", "multiples of 8"),
        ("b.slice(0, 32, 1)", "multiples of 64"),
        ("b.permute((0, 0))", "is not a permutation"),
        ("b.reshape((64, 64))", "the number of elements differs"),
        ("gpu.buffer(tl.float16, (24, 128)).reshape((3072,))", "without moving its elements"),
        ("b.slice(0, 8).reinterpret(tl.int16)", "cannot reinterpret a slice"),
        ("b.reinterpret(tl.float32)", "needs 32768 bytes"),
        ("for i in range(n):\n    b = ring[i]\nb.load()", "carry its index"),
        ("s = ring[0]\nfor i in range(n): s.load(); s = ring[i]", "carry its index"),
        ("s = ring[0]\nif n > 0: s = ring[1]\ns.load()", "carry its index"),
        ("ring[0] if n > 0 else ring[1]", "carry its index"),
        ("gpu.mbarrier(0)", "count must be at least 1"),
        ("gpu.expect(bar, 1 << 20)", "nbytes must be at most 1048575"),
        ("gpu.wait(b, 0)", "wait needs an mbarrier"),
        ("gpu.arrive(bar, pred=acc > 0)", "pred must be an integer or boolean scalar"),
        ("gpu.copy(b, p)", "an array of float32 and a buffer of float16"),
        ("gpu.wait_copies(-1)", "pending must be at least 0"),
        ("gpu.tma_load(p, (0, 0), bar, b)", "needs a tensor descriptor"),
        ("gpu.tma_load(tiled, (0,), bar, b)", "needs 2 coordinates, not 1"),
        ("gpu.tma_load(tiled, (0, 4), bar, b)", "must be a multiple of 8"),
        ("gpu.tma_load(tiled, (0, 0), bar, b.reshape((2, 32, 128)))", "has more axes"),
        ("gpu.tma_load(tiled, (0, 0), bar, b, offsets=(0,))", "only an im2col descriptor takes offsets"),
        ("gpu.tma_load(pixels, (0, 0, 0, 0), bar, b)", "needs 2 offset(s)"),
        ("pixels.load((0, 0, 0, 0), (0, 256))", "must be 0 to 255"),
        ("pixels.store((0, 0, 0, 0), acc)", "can only load"),
        ("gpu.tma_store(pixels, (0, 0, 0, 0), b)", "can only load"),
        ("gpu.tma_store(tiled, (-1, 0), b)", "cannot be negative"),
        ("gpu.tma_store(tiled, (0, 0), b, 'mul')", "combine cannot be 'mul'"),
        ("gpu.tma_store(tiled, (0, 0), b, 'xor')", "cannot combine"),
        ("gpu.tdm_load(pixels, (0, 0, 0, 0), b)", "needs a tiled tensor descriptor"),
        ("gpu.tdm_load(tiled, (0, -8), b)", "cannot be negative, but one is -8"),
        ("gpu.tdm_load(tiled, (0, 0), ring)", "tdm_load needs one buffer"),
        ("gpu.tdm_store(gpu.tdm_descriptor(p, [n], [1], [8]), [0], b)", "an array of float32 and a buffer of float16"),
        ("gpu.tdm_prefetch(gpu.tdm_descriptor(p, [n, n], [-8, 1], [8, 8]), [0, 0])", "no negative stride"),
        ("gpu.tdm_prefetch(gpu.tdm_descriptor(p, [n] * 6, [1] * 6, [1] * 6), [0] * 6)", "rank 1 to 5, not 6"),
        ("gpu.tdm_prefetch(tl.make_tensor_descriptor(p, [n], [1], [8], 'nan'), [0])", "pads only with zeros"),
        ("gpu.wait_tdm(n)", "must be known at compile time"),
        ("gpu.mma(ring[0], acc, acc)", "right operand of mma needs one buffer"),
        ("gpu.mma(b, b, acc)", "128 columns, but the second has 64 rows"),
        ("gpu.mma(ring[0], ring[1], acc)", "gives float32[64, 64]"),
        ("gpu.wait_mmas(0, n)", "takes the results of mma"),
        ("gpu.roles([n], [], [])", "a list of (function, tuple of arguments)"),
        ("gpu.roles([idle, idle], [1, 1], [24, 24])", "need 1 entries"),
        ("gpu.roles([idle, idle], [3], [24])", "a power of two"),
        ("gpu.roles([idle, idle], [1], [20])", "a multiple of 8 from 24 to 256"),
        ("gpu.roles([idle, (lambda: n, ())], [1], [24])", "only the first role can return"),
        ("gpu.with_layout(acc, gpu.BlockedLayout([1], [32], [4], [0]))", "rank 1 does not fit"),
        ("gpu.with_layout(acc, gpu.BlockedLayout([1, 1], [8, 8], [4, 1], [0, 1]))", "warps of 64 threads"),
        (
            "four = gpu.BlockedLayout([1, 1], [1, 32], [4, 1], [1, 0])\n"
            "gpu.roles([idle, (lambda: b.store(b.load(four)), ())], [2], [24])",
            "for 4 warp(s), but this code runs on 2",
        ),
    ],
)
def test_errors(tmp_path, body, message):
    source = HEADER + "".join(f"    {line}\n" for line in body.splitlines())
    path = tmp_path / "snippet.py"
    path.write_text(source)
    with pytest.raises(CompilationError, match=re.escape(message)) as caught:
        generate(runpy.run_path(str(path))["kernel"], SIGNATURE, {}, FACTS, Options())
    assert f"snippet.py:{source.count(chr(10))}:" in str(caught.value)
