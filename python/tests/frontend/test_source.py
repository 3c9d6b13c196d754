"""What the front end makes of a function's text, its signature and the values around it."""

import re
import runpy

import pytest
from snippets import HEADER, define, to_ir

import tilewright.language as tl
from tilewright.errors import CompilationError
from tilewright.frontend import KernelSource, generate

SCALE = tl.constexpr(2)
UNUSED = 1


@KernelSource
def scaled(x):
    return x * SCALE


@KernelSource
def caller(p):
    tl.store(p, scaled(tl.load(p)))


def test_cache_key_follows_what_callees_read(monkeypatch):
    key = caller.cache_key
    monkeypatch.setitem(globals(), "UNUSED", 2)
    monkeypatch.setitem(globals(), "SCALE", tl.constexpr(2))
    assert caller.cache_key == key
    monkeypatch.setitem(globals(), "SCALE", tl.constexpr(2.0))
    assert caller.cache_key != key
    assert {name for _, name, _ in caller.watched_bindings()} == {"tl", "scaled", "SCALE"}


def test_closure_values_are_compiled_in():
    def make(value):
        @KernelSource
        def kernel(p):
            tl.store(p, value)

        return kernel

    assert make(3).cache_key == make(3).cache_key != make(4).cache_key
    assert "constant 41 : i32" in to_ir(make(41), p="*i32")


def test_parameters():
    @KernelSource
    def kernel(a, b: tl.int64, c: int, d: float, e: "tl.constexpr", f: tl.tensor, g: tl.constexpr = 4):
        pass

    assert [param.annotation_type for param in kernel.params] == ["", "i64", "i32", "fp32", "", "", ""]
    assert [param.name for param in kernel.params if param.is_constexpr] == ["e", "g"]
    assert [param.default for param in kernel.params if param.has_default] == [4]
    assert kernel.src.startswith("def kernel(a, ")


def test_arguments_are_the_leaves_of_the_signature():
    @KernelSource
    def kernel(flags, pair, desc):
        tl.static_assert(pair[1] == 7)

    signature = {"flags": "*u1", "pair": ("u64", "constexpr"), "desc": "tensordesc<bf16[8,16]>"}
    attrs = {(0,): [["tt.divisibility", 16]], (2, 1): [["tt.divisibility", 16]]}
    text = generate(kernel, signature, {(1, 1): 7}, attrs, None)
    assert re.findall(r'%arg\d: (\S+) (?:{tile.divisibility = (\d+) : i64} )?loc\("(\w+)"', text) == [
        ("!tile.ptr<i8>", "16", "flags"),
        ("i64", "", "pair"),
        ("!tile.ptr<bf16>", "16", "desc"),
        ("i32", "", "desc"),
        ("i32", "16", "desc"),
        ("i64", "8", "desc"),
    ]


def test_inlined_ops_keep_their_call_site():
    text = to_ir(caller, p="*i32")
    places = dict(re.findall(r"(#loc\d*) = loc\((.*)\)", text))
    site = places[re.search(r"arith.muli .* loc\((#loc\d*)\)", text)[1]]
    callee, call = (places[name] for name in re.fullmatch(r"callsite\((\S+) at (\S+)\)", site).groups())
    assert callee.endswith(f'test_source.py":{scaled.first_line + 1}:12')
    assert call.endswith(f'test_source.py":{caller.first_line + 1}:17')


def test_file_as_people_save_it(tmp_path):
    source = 'class Space:\n\t@jit\n\tdef größe(\n\t\tp,\n\t):\n\t\t"""Über\nall."""\n# é\n\t\ttl.store(p, 1)\n'
    path = tmp_path / "with space.py"
    path.write_bytes(("\ufeff" + HEADER + source).replace("\n", "\r\n").encode())
    text = to_ir(runpy.run_path(str(path))["Space"].größe, p="*i32")
    assert "func.func @gr_u00f6_u00dfe(" in text
    assert 'with space.py":12:3' in text


def test_assert_exists_only_under_debug(tmp_path):
    kernel = define(tmp_path, "@jit\ndef kernel(N):\n    assert N > 4, 'too few'\n")["kernel"]
    assert "tile.assert" not in to_ir(kernel, N=2) + to_ir(kernel, N="i32") + to_ir(kernel, debug=True, N=5)
    assert 'tile.assert "too few"' in to_ir(kernel, debug=True, N=2)
    assert 'tile.assert "too few"' in to_ir(kernel, debug=True, N="i32")


def test_constexpr_computes_on_the_host():
    assert (SCALE * 3 + SCALE).value == 8
    assert (1 - SCALE).value == -1
    assert list(range(SCALE)) == [0, 1]
    assert not SCALE > 2


def test_descriptors_pass_through_branches_if_their_blocks_agree():
    @KernelSource
    def kernel(a, b, n):
        chosen = a if n > 0 else b
        a.store([0], chosen.load([0]))

    assert "-> (!tile.ptr<f32>, i32)" in to_ir(kernel, a="tensordesc<fp32[8]>", b="tensordesc<fp32[8]>", n="i32")
    with pytest.raises(CompilationError, match=r"float32\[8\] on one path and the type float32\[16\]"):
        to_ir(kernel, a="tensordesc<fp32[8]>", b="tensordesc<fp32[16]>", n="i32")
