// RUN: tile-opt %s --tile-gpu-split-steps | FileCheck %s --check-prefix=SPLIT --implicit-check-not=shared_load
// RUN: tile-opt %s --tile-gpu-split-steps --tile-gpu-pipeline-loops | FileCheck %s --check-prefix=AHEAD
// RUN: tile-opt %s --tile-gpu-split-steps --tile-gpu-pipeline-loops --tile-gpu-place-waits \
// RUN:   | FileCheck %s --check-prefix=WAITS --implicit-check-not=copy_wait

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<16x128, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0],
    gaps = 8 every 128>>
!map = !tile_gpu.tiled_map<2>
!rows = tensor<16x128xf16>
!columns = tensor<128x16xf16>
!sums = tensor<16x16xf32>
#acc = #tile_gpu.layout<16x16, lanes = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 8]], warps = []>

module attributes {tile_gpu.target = "gfx1250", tile_gpu.num_warps = 1} {
  // R0 R1 M0 R2 M1 R3 M2 M3.
  // SPLIT-LABEL:   func @three_stages
  // SPLIT:           tile_gpu.buffer_slice %{{.*}} at [0, 0]
  // SPLIT-COUNT-4:   tile_gpu.shared_load {{.*}} -> tensor<16x32xf16>
  // SPLIT:           tile_gpu.mma
  // SPLIT:           tile_gpu.buffer_slice %{{.*}} at [0, 64]
  // SPLIT-COUNT-2:   tile_gpu.shared_load
  // SPLIT:           tile_gpu.mma
  // SPLIT:           tile_gpu.buffer_slice %{{.*}} at [0, 96]
  // SPLIT-COUNT-2:   tile_gpu.shared_load
  // SPLIT-COUNT-2:   tile_gpu.mma

  // Every slot is filled before the loop, and the first step is read one trip early.
  // AHEAD-LABEL:   func @three_stages
  // AHEAD-COUNT-2:   tile_gpu.alloc slots 3
  // AHEAD-COUNT-6:   tile_gpu.box_copy {{.*}} if
  // AHEAD-COUNT-2:   tile_gpu.shared_load
  // AHEAD:           scf.for
  // AHEAD-NOT:         tile_gpu.box_copy
  // AHEAD:             tile_gpu.mma
  // AHEAD-NOT:         tile_gpu.box_copy
  // AHEAD:             tile_gpu.mma
  // AHEAD-NOT:         tile_gpu.box_copy
  // AHEAD:             tile_gpu.mma
  // AHEAD-NOT:         tile_gpu.mma
  // AHEAD-COUNT-2:     tile_gpu.box_copy {{.*}} if
  // AHEAD:             tile_gpu.buffer_slice %{{.*}} at [0, 0]
  // AHEAD-COUNT-2:     tile_gpu.shared_load
  // AHEAD:             tile_gpu.mma
  // AHEAD:             scf.yield

  // The wait goes before the copies, and leaves the one tile between.
  // WAITS-LABEL:   func @three_stages
  // WAITS:           tile_gpu.copy_wait pending 2
  // WAITS:           scf.for
  // WAITS-COUNT-3:     tile_gpu.mma
  // WAITS:             tile_gpu.copy_wait pending 1
  // WAITS-NEXT:        tile_gpu.barrier
  // WAITS-NEXT:        tile_gpu.box_copy
  // WAITS:             tile_gpu.box_copy
  // WAITS-NEXT:        tile_gpu.copy_commit
  // WAITS:             tile_gpu.mma
  // WAITS:             scf.yield
  // WAITS:           tile_gpu.copy_wait pending 0
  func.func @three_stages(%m: !map, %n: i32, %step: i32, %start: !sums) {
    %r = scf.for %k = %step to %n step %step iter_args(%acc = %start) -> !sums : i32 {
      %a = tile_gpu.alloc : !buffer
      %b = tile_gpu.alloc : !buffer
      tile_gpu.box_copy %m[%n, %k], %a : !map, !buffer
      tile_gpu.box_copy %m[%step, %k], %b : !map, !buffer
      %x = tile_gpu.shared_load %a : !buffer -> !rows
      %t = tile_gpu.shared_load %b : !buffer -> !rows
      tile_gpu.free %a : !buffer
      tile_gpu.free %b : !buffer
      %y = tile.permute %t [1, 0] : !rows -> !columns
      %d = tile_gpu.mma "wmma.f32.16x16x32.f16.f16.f16" layout #acc, %x, %y, %acc : !rows, !columns -> !sums
      scf.yield %d : !sums
    } {tile.num_stages = 3 : i32}
    return
  }

  // SPLIT-LABEL:   func @one_stage_stays_whole
  // SPLIT-COUNT-2:   tile_gpu.shared_load {{.*}} -> tensor<16x128xf16>
  // AHEAD-LABEL:   func @one_stage_stays_whole
  // AHEAD-NEXT:      scf.for
  // WAITS-LABEL:   func @one_stage_stays_whole
  // WAITS:           tile_gpu.copy_commit
  // WAITS-NEXT:      tile_gpu.copy_wait pending 0
  func.func @one_stage_stays_whole(%m: !map, %n: i32, %step: i32, %start: !sums) {
    %r = scf.for %k = %step to %n step %step iter_args(%acc = %start) -> !sums : i32 {
      %a = tile_gpu.alloc : !buffer
      %b = tile_gpu.alloc : !buffer
      tile_gpu.box_copy %m[%n, %k], %a : !map, !buffer
      tile_gpu.box_copy %m[%step, %k], %b : !map, !buffer
      %x = tile_gpu.shared_load %a : !buffer -> !rows
      %t = tile_gpu.shared_load %b : !buffer -> !rows
      tile_gpu.free %a : !buffer
      tile_gpu.free %b : !buffer
      %y = tile.permute %t [1, 0] : !rows -> !columns
      %d = tile_gpu.mma "wmma.f32.16x16x32.f16.f16.f16" layout #acc, %x, %y, %acc : !rows, !columns -> !sums
      scf.yield %d : !sums
    } {tile.num_stages = 1 : i32}
    return
  }
}
