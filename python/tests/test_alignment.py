"""An integer's alignment below 16 gets a kernel of its own only where it makes rows multiples of 16 bytes."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw
import tilewright.language as tl


def copy_rows(x, out, rows, pitch):
    r, c = tl.arange(0, 16)[:, None], tl.arange(0, 32)
    tl.store(out + r * 32 + c, tl.load(x + r * pitch + c, r < rows), r < rows)


def launch(dev, kernel, dtype, rows, pitch, **options):
    x, out = np.arange(1024).astype(dtype), dev.put(np.zeros((rows, 32), dtype))
    compiled = kernel(dev.put(x), out, rows, pitch, **options)
    assert_array_equal(dev.get(out), x[np.arange(rows)[:, None] * pitch + np.arange(32)])
    return compiled


def loads_vectors(compiled):
    return not re.search(r"width = 1\b", compiled.asm["tile"])


@pytest.mark.parametrize("dtype, unit", [(np.float16, 8), (np.float32, 4), (np.uint8, 16)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_pitch_of_16_bytes_is_enough(dev, dtype, unit, order):
    kernel, seen = tw.jit(copy_rows)[(1,)], set()
    for pitch in range(32, 49)[::order]:
        for rows in (2, 3, 4, 8, 12):
            compiled = launch(dev, kernel, dtype, rows, pitch, num_warps=1)
            assert loads_vectors(compiled) == (pitch % unit == 0) and not compiled.fallbacks
            seen.add(compiled)
    assert len(seen) == (2 if unit == 16 else 3)


def test_a_compiled_kernel_still_takes_what_triton_would_have_given_it(dev):
    compiled = launch(dev, tw.jit(copy_rows)[(1,)], np.float16, 5, 40)
    launch(dev, compiled[(1,)], np.float16, 5, 41)
    assert loads_vectors(compiled) and not loads_vectors(compiled.fallbacks["alignment"])


def multiply_packed(x, w, out, K):
    r, c = tl.arange(0, 16)[:, None], tl.arange(0, 32)
    tl.store(out + r * 16 + tl.arange(0, 16), tl.dot(tl.load(x + r * 32 + c), tl.load(w + r * (K // 8) + c).T))


def test_a_pitch_that_is_a_fraction_of_an_argument(dev):
    kernel, seen = tw.jit(multiply_packed)[(1,)], {}
    x, w, out = np.eye(16, 32, dtype=np.int8), np.arange(4096).astype(np.int8), dev.put(np.zeros((16, 16), np.int32))

    def run(kernel, depth):
        compiled = kernel(dev.put(x), dev.put(w), out, depth)
        assert_array_equal(dev.get(out), w[np.arange(16) * (depth // 8) + np.arange(16)[:, None]])
        return compiled

    for depth in (272, 256, 1024, 384, 336):
        seen[depth] = run(kernel, depth)
        assert seen[depth].asm["tile"].count("width = 16") == 1 + (depth % 128 == 0)
    assert len(set(seen.values())) == 2
    run(seen[256][(1,)], 272)
    assert seen[256].fallbacks["alignment"].asm["tile"].count("width = 16") == 1


def test_it_can_be_turned_off(dev):
    assert not loads_vectors(launch(dev, tw.jit(copy_rows)[(1,)], np.float16, 5, 40, disable="alignment"))
    unspecialised = tw.jit(copy_rows, do_not_specialize_on_alignment=["pitch"])
    assert not loads_vectors(launch(dev, unspecialised[(1,)], np.float16, 5, 40))


def test_the_disk_has_one_kernel_for_sizes_that_do_not_matter(dev, monkeypatch):
    first = launch(dev, tw.jit(copy_rows)[(1,)], np.float16, 4, 40)
    assert launch(dev, tw.jit(copy_rows)[(1,)], np.float16, 4, 41).hash != first.hash
    monkeypatch.setattr(tw._C, "compile", None)
    assert launch(dev, tw.jit(copy_rows)[(1,)], np.float16, 7, 56).hash == first.hash
