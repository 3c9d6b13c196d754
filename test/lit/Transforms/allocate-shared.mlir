// RUN: tile-opt %s --tile-gpu-allocate-shared --split-input-file | FileCheck %s

!buffer = !tile_gpu.buffer<i32, #tile_gpu.shared<176x4, atom = 1x4, offsets = [[0, 1], [0, 2]], order = [0, 1]>>

// 176 rows of 16 bytes, in each of three slots.
// CHECK:       tile_gpu.shared_bytes = 8448
// CHECK-LABEL: func @a_dead_ring_is_reused
// CHECK-COUNT-2: offset = 0
func.func @a_dead_ring_is_reused() {
  %a = tile_gpu.alloc slots 3 : !buffer
  tile_gpu.free %a : !buffer
  %b = tile_gpu.alloc : !buffer
  tile_gpu.free %b : !buffer
  return
}

// -----

!buffer = !tile_gpu.buffer<i32, #tile_gpu.shared<176x4, atom = 1x4, offsets = [[0, 1], [0, 2]], order = [0, 1]>>

// CHECK:       tile_gpu.shared_bytes = 5632
// CHECK-LABEL: func @live_buffers_stay_apart
// CHECK-DAG:   offset = 0
// CHECK-DAG:   offset = 2816
func.func @live_buffers_stay_apart(%n: i32) {
  %a = tile_gpu.alloc : !buffer
  scf.for %i = %n to %n step %n : i32 {
    %b = tile_gpu.alloc : !buffer
    tile_gpu.free %b : !buffer
  }
  tile_gpu.free %a : !buffer
  return
}

// -----

!buffer = !tile_gpu.buffer<i32, #tile_gpu.shared<176x4, atom = 1x4, offsets = [[0, 1], [0, 2]], order = [0, 1]>>
!swizzled = !tile_gpu.buffer<f16, #tile_gpu.shared<8x64, atom = 8x64,
    offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>

// CHECK-LABEL: func @a_swizzle_starts_on_its_period
// CHECK: tile_gpu.alloc
// CHECK: offset = {{0|3072}} :
func.func @a_swizzle_starts_on_its_period() {
  %a = tile_gpu.alloc : !buffer
  %b = tile_gpu.alloc : !swizzled
  tile_gpu.free %a : !buffer
  tile_gpu.free %b : !swizzled
  return
}

// -----

// CHECK: tile_gpu.shared_bytes = 0
func.func @no_buffers() {
  return
}
