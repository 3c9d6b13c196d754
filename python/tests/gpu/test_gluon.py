"""The explicit layer under Gluon's names."""

import numpy as np
import pytest
from features import needs_tma, needs_wgmma, warp_size

from tilewright import CompilationError
from tilewright.experimental import gluon
from tilewright.experimental.gluon import language as gl
from tilewright.experimental.gluon.language.nvidia import hopper
from tilewright.experimental.gluon.language.nvidia.hopper import async_copy, mbarrier, tma
from tilewright.experimental.gluon.nvidia.hopper import TensorDescriptor, TensorDescriptorIm2Col


def test_the_names_are_tritons(run_python):
    run_python("""
        import tilewright
        tilewright.compat.install()
        from triton.experimental.gluon import language as gl
        from triton.experimental.gluon.language.nvidia.hopper.tma import async_load
        from triton.experimental.gluon.nvidia.hopper import TensorDescriptorIm2Col
        assert gl.BlockedLayout is tilewright.gpu.BlockedLayout and gl.nvidia.hopper.tma.async_load is async_load
        assert issubclass(TensorDescriptorIm2Col, tilewright.gpu.Im2colDescriptor)
    """)


@gluon.aggregate
class Reader:
    desc: tma.tensor_descriptor
    bar: gl.shared_memory_descriptor
    phase: gl.tensor

    @gluon.must_use_result
    @gluon.jit
    def read(self, coords, buffer):
        mbarrier.expect(self.bar, self.desc.nbytes_per_cta)
        tma.async_load(self.desc, coords, self.bar, buffer)
        mbarrier.wait(self.bar, self.phase, deps=[buffer])
        return Reader(self.desc, self.bar, self.phase ^ 1)


@gluon.jit
def reader_of(desc):
    bar = mbarrier.allocate_mbarrier()
    mbarrier.init(bar, 1)
    return Reader(desc, bar, gl.to_tensor(0))


@needs_wgmma
def test_a_gram_matrix(dev, rng):
    @gluon.jit
    def kernel(x, y):
        reader, tile = reader_of(x), gl.allocate_shared_memory(x.dtype, x.block_shape, x.layout)
        acc = gl.zeros((64, 64), gl.float32, gl.NVMMADistributedLayout([3, 0], [gl.num_warps(), 1], [16, 64, 16]))
        for k in range(0, x.shape[1], 64):
            reader = reader.read([0, k], tile)
            acc = hopper.warpgroup_mma(tile, tile.permute((1, 0)), acc)
        layout: gl.constexpr = gl.NVMMASharedLayout.get_default_for([64, 64], gl.float32)
        result = gl.allocate_shared_memory(gl.float32, [64, 64], layout, acc)
        hopper.fence_async_shared()
        tma.async_atomic_add(tma.make_tensor_descriptor(y, [64, 64], [64, 1], [64, 64], layout), [0, 0], result)
        tma.store_wait(0)

    x = rng.integers(-3, 4, (64, 152)).astype(np.float16)
    compiled = set()
    for width in (64, 128):
        y = dev.put(np.ones((64, 64), np.float32))
        desc = TensorDescriptor.from_tensor(dev.put(x), [64, 64], gl.NVMMASharedLayout(width, 16))
        compiled.add(kernel[(1,)](desc, y))
        np.testing.assert_array_equal(dev.get(y), x @ x.T + 1)
    assert len(compiled) == 2


def test_slices_of_a_layout_on_indices(dev, rng):
    @gluon.jit
    def kernel(x, y, layout: gl.constexpr):
        rows, columns = gl.arange(0, 16, gl.SliceLayout(1, layout)), gl.arange(0, 64, gl.SliceLayout(0, layout))
        tile = gl.allocate_shared_memory(gl.float32, [16, 64], gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))
        async_copy.async_load(tile, x + rows[:, None] * 64 + columns[None, :])
        async_copy.commit_group()
        async_copy.wait_group(0)
        gl.barrier()
        gl.store(y + rows, gl.sum(tile.load(layout), 1) + gl.full([16], 2, gl.float32, gl.SliceLayout(1, layout)))

    x, y = rng.integers(0, 9, (16, 64)).astype(np.float32), dev.put(np.zeros(16, np.float32))
    kernel[(1,)](dev.put(x), y, gl.BlockedLayout([1, 4], [warp_size() // 8, 8], [2, 2], [1, 0]))
    np.testing.assert_array_equal(dev.get(y), x.sum(1) + 2)


@needs_tma
def test_im2col(dev, rng):
    @gluon.jit
    def kernel(x, y):
        bar, tile = reader_of(x).bar, gl.allocate_shared_memory(x.dtype, x.block_shape, x.layout)
        mbarrier.expect(bar, x.block_type.nbytes)
        tma.async_load_im2col(x, [0, 0, 0, 0], [1, 0], bar, tile)
        mbarrier.wait(bar, 0)
        tma.async_store(y, [0, 0], tile)
        tma.store_wait(0, read_only=False)

    x, y = rng.random((2, 3, 8, 32), np.float32), dev.put(np.zeros((16, 32), np.float32))
    layout = gl.NVMMASharedLayout(128, 32)
    walk = {"element_strides": [1, 1, 2, 1], "pixel_box_lower_corner": [0, 0], "pixel_box_upper_corner": [-1, 0]}
    source = TensorDescriptorIm2Col.from_tensor(dev.put(x), [16, 32], layout, **walk)
    kernel[(1,)](source, TensorDescriptor.from_tensor(y, [16, 32], layout))
    np.testing.assert_array_equal(dev.get(y), x[:, 1:, ::2].reshape(16, 32))


@needs_tma
def test_a_dropped_result(dev):
    @gluon.jit
    def kernel(x):
        reader_of(x).read([0], gl.allocate_shared_memory(x.dtype, [32], x.layout))

    with pytest.raises(CompilationError, match="read is not used"):
        kernel[(1,)](
            TensorDescriptor.from_tensor(dev.put(np.zeros(32, np.int32)), [32], gl.NVMMASharedLayout(0, 32, 1))
        )


@pytest.mark.parametrize(
    "block, layout, message",
    [
        ([8, 32], gl.SwizzledSharedLayout(1, 1, 1, [1, 0]), "must be an NVMMASharedLayout"),
        ([8, 32], gl.NVMMASharedLayout(128, 16), "elements of 16 bits, but they have 32"),
        ([8, 16], gl.NVMMASharedLayout(128, 32), "at least the swizzle's 128 bytes"),
        ([8, 2], gl.NVMMASharedLayout(0, 32), "multiple of 16 bytes"),
    ],
)
def test_bad_descriptors(dev, block, layout, message):
    with pytest.raises(ValueError, match=message):
        TensorDescriptor.from_tensor(dev.put(np.zeros((8, 32), np.float32)), block, layout)
