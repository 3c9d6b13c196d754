// RUN: tile-opt %s --tile-gpu-set-target=num-warps=8 --tile-gpu-allocate-shared --tile-gpu-insert-barriers | FileCheck %s

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>

// CHECK-LABEL: @a_turn_ends_before_a_barrier
// CHECK:      tile_gpu.mbarrier_wait
// CHECK:      tile_gpu.mbarrier_arrive
// CHECK-NEXT: tile_gpu.barrier
// CHECK-NEXT: tile_gpu.mbarrier_wait
// CHECK-NEXT: tile_gpu.mbarrier_arrive
// CHECK-NEXT: tile_gpu.barrier
func.func @a_turn_ends_before_a_barrier(%phase: i32) {
  %turns = tile_gpu.alloc slots 2 {manual} : !bar
  %group = tile_gpu.warp_group
  %mine = tile_gpu.slot %turns[%group + 0] : !bar
  tile_gpu.mbarrier_wait %mine, %phase : !bar
  tile_gpu.barrier
  %theirs = tile_gpu.slot %turns[%group + 1] : !bar
  tile_gpu.mbarrier_arrive %theirs count 1 {each_warp} : !bar
  tile_gpu.mbarrier_wait %mine, %phase : !bar
  tile_gpu.mbarrier_arrive %theirs count 1 {each_warp} : !bar
  tile_gpu.barrier
  tile_gpu.free %turns : !bar
  return
}
