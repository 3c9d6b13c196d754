// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-assign-layouts --tile-gpu-hold-tensor-memory \
// RUN:   --tile-gpu-allocate-shared --tile-gpu-to-llvm | FileCheck %s

// The instruction descriptors are those of the PTX manual's tables.

!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x48, atom = 1x1, offsets = [], order = [1, 0]>, cells>
module attributes {tile_gpu.target = "sm_100a", tile_gpu.num_warps = 4} {
  // CHECK-LABEL: @columns_come_in_powers_of_two(
  // CHECK: tcgen05.alloc.cta_group::1{{.*}}, 64;{{.*}}tcgen05.relinquish_alloc_permit
  // CHECK: tcgen05.fence::before_thread_sync
  // CHECK: barrier
  // CHECK: tcgen05.fence::after_thread_sync
  // CHECK: tcgen05.st.sync.aligned.32x32b.x32.b32 [{{.*}} + 0]{{.*}}32x32b.x16.b32 [{{.*}} + 32]{{.*}}tcgen05.wait::st
  // CHECK: tcgen05.ld.sync.aligned.32x32b.x32.b32 {{.*}}32x32b.x16.b32 {{.*}} + 32]{{.*}}tcgen05.wait::ld
  // CHECK: barrier
  // CHECK: tcgen05.dealloc.cta_group::1{{.*}}, 64;
  func.func @columns_come_in_powers_of_two(%value: f32) {
    %x = tile.splat %value : tensor<128x48xf32>
    %sums = tile_gpu.alloc : !sums
    tile_gpu.tensor_store %x, %sums : tensor<128x48xf32>, !sums
    %y = tile_gpu.tensor_load %sums : !sums -> tensor<128x48xf32>
    tile_gpu.free %sums : !sums
    return
  }
}

// -----

!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<64x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>
module attributes {tile_gpu.target = "sm_100a", tile_gpu.num_warps = 4} {
  // CHECK-LABEL: @with_64_rows_each_half_of_a_warp_takes_half_of_the_columns(
  // CHECK: tcgen05.ld.sync.aligned.16x32bx2.x8.b32 {{.*}} + 0], 8;
  func.func @with_64_rows_each_half_of_a_warp_takes_half_of_the_columns() {
    %sums = tile_gpu.alloc : !sums
    %y = tile_gpu.tensor_load %sums : !sums -> tensor<64x16xf32>
    tile_gpu.free %sums : !sums
    return
  }
}

// -----

!lhs = !tile_gpu.buffer<f16, #tile_gpu.shared<128x32,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!rhs = !tile_gpu.buffer<f16, #tile_gpu.shared<32x128,
    atom = 16x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 1], [0, 2], [8, 4]], order = [1, 0]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x128, atom = 1x1, offsets = [], order = [1, 0]>, cells>
module attributes {tile_gpu.target = "sm_100a", tile_gpu.num_warps = 4} {
  // CHECK-LABEL: @only_the_first_step_may_overwrite(
  // CHECK-COUNT-4: mbarrier.init
  // CHECK: elect.sync
  // CHECK: tcgen05.mma.cta_group::1.kind::f16 {{[^;]*}}lhs, rhs, 0x8200010, ${{[0-9]+}};
  // CHECK-SAME: tcgen05.mma.cta_group::1.kind::f16 {{[^;]*}}lhs, rhs, 0x8200010, yes;
  // CHECK: tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64
  // CHECK: mbarrier.try_wait.parity
  // CHECK: tcgen05.dealloc
  func.func @only_the_first_step_may_overwrite(%more: i1) {
    %a = tile_gpu.alloc : !lhs
    %b = tile_gpu.alloc : !rhs
    %sums = tile_gpu.alloc : !sums
    tile_gpu.tensor_mma %a, %b, %sums accumulates %more : !lhs, !rhs, !sums
    tile_gpu.mma_wait pending 0
    tile_gpu.free %a : !lhs
    tile_gpu.free %b : !rhs
    tile_gpu.free %sums : !sums
    return
  }
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!lhs = !tile_gpu.buffer<f16, #tile_gpu.shared<256x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1], ctas = [[128, 0]]>>
!rhs = !tile_gpu.buffer<f16, #tile_gpu.shared<16x128,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1], ctas = [[0, 64]]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<256x128, atom = 1x1, offsets = [], order = [1, 0], ctas = [[128, 0]]>, cells>
module attributes {tile_gpu.target = "sm_100a", tile_gpu.num_warps = 4, tile_gpu.num_ctas = 2} {
  // CHECK-LABEL: @a_pair_with_b_contiguous_along_n(
  // CHECK: tcgen05.alloc.cta_group::2
  // CHECK: barrier.cluster.arrive
  // CHECK: tcgen05.mma.cta_group::2.kind::f16 {{[^;]*}}0x10210010, yes;
  // CHECK: tcgen05.commit.cta_group::2{{.*}}.multicast::cluster
  // CHECK: barrier.cluster.arrive
  // CHECK: tcgen05.dealloc.cta_group::2
  func.func @a_pair_with_b_contiguous_along_n() {
    %a = tile_gpu.alloc : !lhs
    %b = tile_gpu.alloc : !rhs
    %sums = tile_gpu.alloc : !sums
    %bar = tile_gpu.alloc : !bar
    tile_gpu.tensor_mma %a, %b, %sums {manual, pair} : !lhs, !rhs, !sums
    tile_gpu.tensor_commit %bar : !bar
    tile_gpu.free %a : !lhs
    tile_gpu.free %b : !rhs
    tile_gpu.free %sums : !sums
    tile_gpu.free %bar : !bar
    return
  }
}

// -----

!lhs = !tile_gpu.buffer<i8, #tile_gpu.shared<128x64,
    atom = 8x32, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [1, 0], [2, 0], [4, 16]], order = [0, 1]>>
!rhs = !tile_gpu.buffer<i8, #tile_gpu.shared<64x128,
    atom = 32x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [0, 1], [0, 2], [16, 4]], order = [1, 0]>>
!chunk = !tile_gpu.buffer<i8, #tile_gpu.shared<128x4,
    atom = 128x4, offsets = [[0, 1], [0, 2], [32, 0], [64, 0], [1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], order = [1, 0]>>
!scales = !tile_gpu.buffer<i8, #tile_gpu.shared<128x4, atom = 1x1, offsets = [], order = [1, 0]>, scales>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x128, atom = 1x1, offsets = [], order = [1, 0]>, cells>
module attributes {tile_gpu.target = "sm_100a", tile_gpu.num_warps = 4} {
  // CHECK-LABEL: @each_step_of_mxfp4_names_its_two_scales(
  // CHECK: tcgen05.alloc.cta_group::1{{.*}}, 256;
  // CHECK: tcgen05.cp.cta_group::1.32x128b.warpx4
  // CHECK: kind::mxf4.block_scale.block32 {{[^;]*}}0x8a00480,
  // CHECK-SAME: kind::mxf4.block_scale.block32 {{[^;]*}}0x48a004a0,
  func.func @each_step_of_mxfp4_names_its_two_scales() {
    %a = tile_gpu.alloc : !lhs
    %b = tile_gpu.alloc : !rhs
    %chunk = tile_gpu.alloc : !chunk
    %s = tile_gpu.alloc : !scales
    %sums = tile_gpu.alloc : !sums
    tile_gpu.tensor_copy %chunk, %s : !chunk, !scales
    tile_gpu.tensor_mma %a, %b, %sums scales(%s, %s : !scales, !scales) {manual} : !lhs, !rhs, !sums
    tile_gpu.free %a : !lhs
    tile_gpu.free %b : !rhs
    tile_gpu.free %chunk : !chunk
    tile_gpu.free %s : !scales
    tile_gpu.free %sums : !sums
    return
  }
}
