// RUN: tile-opt %s --tile-gpu-prepare-explicit | FileCheck %s --implicit-check-not=copy_wait

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 2, offsets = [[1]], order = [0]>>
!map = !tile_gpu.tiled_map<1>

module attributes {tile_gpu.target = "gfx1250", tile_gpu.num_warps = 4} {
  // CHECK-LABEL: func @loads_that_nothing_reads
  // CHECK:      tile_gpu.copy_wait pending 0
  // CHECK-NEXT: tile_gpu.free
  // CHECK-NEXT: tile_gpu.alloc
  func.func @loads_that_nothing_reads(%m: !map, %i: i32) {
    %a = tile_gpu.alloc {manual} : !buffer
    tile_gpu.box_copy %m[%i], %a : !map, !buffer
    tile_gpu.copy_commit
    %b = tile_gpu.alloc {manual} : !buffer
    %c = tile_gpu.alloc {manual} : !buffer
    return
  }

  // CHECK-LABEL: func @a_load_that_is_still_wanted
  // CHECK-COUNT-3: tile_gpu.alloc
  // CHECK:         tile_gpu.copy_wait pending 0
  func.func @a_load_that_is_still_wanted(%m: !map, %i: i32) {
    %a = tile_gpu.alloc {manual} : !buffer
    %b = tile_gpu.alloc {manual} : !buffer
    tile_gpu.box_copy %m[%i], %a : !map, !buffer
    tile_gpu.box_copy %m[%i], %b : !map, !buffer
    tile_gpu.copy_commit
    %c = tile_gpu.alloc {manual} : !buffer
    tile_gpu.copy_wait pending 0
    %x = tile_gpu.shared_load %b : !buffer -> tensor<64xf32>
    return
  }
}
