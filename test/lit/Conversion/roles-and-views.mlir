// RUN: tile-opt %s --split-input-file --tile-pipeline --tile-gpu-pipeline --tile-lowering-pipeline | FileCheck %s

// Twelve warps start with 168 registers each, so the first role is left with 3 * 168 - 232 - 40.
// CHECK-LABEL: @roles(
// CHECK: "setmaxnreg.dec.sync.aligned.u32 40;"
// CHECK: "setmaxnreg.inc.sync.aligned.u32 232;"
// CHECK: st.global
// CHECK: "setmaxnreg.inc.sync.aligned.u32 232;"
func.func @roles(%p: !tile.ptr<i32>, %i: i32) {
  %x = arith.addi %i, %i : i32
  tile_gpu.roles warps [4, 1] registers [232, 40] { tile_gpu.end_role }, {
    tile.store %p, %x : !tile.ptr<i32>
    tile_gpu.end_role
  }, {
    tile.store %p, %i : !tile.ptr<i32>
    tile_gpu.end_role
  }
  return
}

// -----

!swizzled = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>
!second = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1], within = 128x64>>
!tall = !tile_gpu.buffer<f16, #tile_gpu.shared<128x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>

// The slice starts after 64 rows of 128 bytes.
// CHECK-LABEL: @views_and_product(
// CHECK: llvm.mlir.constant(8192 : i32)
// CHECK: wgmma.fence
// CHECK-COUNT-4: wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16
// CHECK: wgmma.commit_group
// CHECK: wgmma.wait_group
func.func @views_and_product(%if: i1) {
  %tall = tile_gpu.alloc {manual} : !tall
  %a = tile_gpu.buffer_cast %tall : !tall -> !swizzled
  %b = tile_gpu.buffer_slice %tall at [64, 0] : !tall -> !second
  %c = arith.constant dense<1.0> : tensor<64x64xf32>
  %d = tile_gpu.async_dot %a, %b, %c if %if : !swizzled, !second -> tensor<64x64xf32>
  %e = tile_gpu.mma_wait pending 0, %d : tensor<64x64xf32>
  return
}

// -----

#rows = #tile_gpu.layout<128, lanes = [[4], [8], [16], [32], [64]], warps = [[0], [0]]>

// Each of the 128 threads would have one element, but the layout gives it four.
// CHECK-LABEL: @named_layout(
// CHECK: ld.global{{.*}}.v4
// CHECK: st.global{{.*}}.v4
func.func @named_layout(%base: !tile.ptr<f32> {tile.divisibility = 16 : i64}) {
  %range = tile.arange 0 : tensor<128xi32>
  %i = tile_gpu.with_layout #rows, %range : tensor<128xi32>
  %bases = tile.splat %base : tensor<128x!tile.ptr<f32>>
  %p = tile.addptr %bases, %i : tensor<128x!tile.ptr<f32>>, tensor<128xi32>
  %x = tile.load %p : tensor<128x!tile.ptr<f32>>
  %y = tile_gpu.with_layout #rows, %x : tensor<128xf32>
  %z = arith.addf %y, %y : tensor<128xf32>
  tile.store %p, %z : tensor<128x!tile.ptr<f32>>
  return
}
