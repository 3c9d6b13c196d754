// RUN: tile-opt %s --tile-gpu-pipeline-loops | FileCheck %s --implicit-check-not=tile_gpu.async_copy

!pointers = tensor<64x!tile.ptr<i32>>
!buffer = !tile_gpu.buffer<i32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>

// Of 32 stages, 31 start before the loop and one in it.
// CHECK-COUNT-32: tile_gpu.async_copy
func.func @a_million_stages(%p: !pointers, %lo: i32, %hi: i32, %step: i32) {
  scf.for %i = %lo to %hi step %step : i32 {
    %b = tile_gpu.alloc : !buffer
    tile_gpu.async_copy %p, %b {access = #tile.access<axis = 0, run = 64, width = 4>} : !pointers, !buffer
    tile_gpu.free %b : !buffer
  } {tile.num_stages = 1000000 : i32}
  return
}
