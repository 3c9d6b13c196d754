// RUN: tile-opt %s --tile-gpu-set-target=num-warps=1 --tile-gpu-to-llvm | FileCheck %s --implicit-check-not=func.func

#vectors = #tile_gpu.layout<384, lanes = [[4], [8], [16], [32], [64]], warps = []>
!pointers = tensor<384x!tile.ptr<f32>, #vectors>
#rows = #tile_gpu.layout<16x16, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = []>
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<16x16, atom = 1x8,
    offsets = [[0, 1], [0, 2], [0, 4]], order = [0, 1]>>
!lanes = tensor<32xf32, #tile_gpu.layout<32, lanes = [[1], [2], [4], [8], [16]], warps = []>>

// CHECK-LABEL: llvm.func {{.*}}@a_boolean_is_a_byte(%{{.*}}: i8, %{{.*}}: !llvm.ptr<1>)
func.func @a_boolean_is_a_byte(%flag: i1, %p: !tile.ptr<f32>) {
  return
}

// A thread has 12 live registers of 16.
// CHECK-LABEL: @holes_emit_nothing(
// CHECK-COUNT-3:  ld.global{{.*}}.v4
// CHECK-NOT:      ld.global
// CHECK-COUNT-12: llvm.fadd
// CHECK-NOT:      llvm.fadd
func.func @holes_emit_nothing(%base: !tile.ptr<f32>, %c: i1) {
  %p = tile.splat %base : !pointers
  %m = tile.splat %c : tensor<384xi1, #vectors>
  %x = tile.load %p mask %m {access = #tile.access<axis = 0, run = 4, width = 4>} : !pointers
  %y = arith.addf %x, %x : tensor<384xf32, #vectors>
  return
}

// CHECK-LABEL: @fragments_move_as_matrices(
// CHECK: stmatrix
// CHECK: barrier
// CHECK: ldmatrix
func.func @fragments_move_as_matrices(%value: f16) {
  %x = tile.splat %value : tensor<16x16xf16, #rows>
  %b = tile_gpu.alloc {offset = 0} : !buffer
  tile_gpu.shared_store %x, %b : tensor<16x16xf16, #rows>, !buffer
  tile_gpu.barrier
  %y = tile_gpu.shared_load %b : !buffer -> tensor<16x16xf16, #rows>
  tile_gpu.free %b : !buffer
  return
}

// CHECK-LABEL: @a_warp_folds_in_five_shuffles(
// CHECK-COUNT-5: shfl.sync
// CHECK-NOT:     shfl.sync
func.func @a_warp_folds_in_five_shuffles(%value: f32) {
  %x = tile.splat %value : !lanes
  %r = tile.reduce %x axis 0 : !lanes -> f32 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tile.yield %c : f32
  }
  return
}
