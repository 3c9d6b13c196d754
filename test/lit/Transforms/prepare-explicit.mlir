// RUN: tile-opt %s --tile-gpu-set-target --tile-gpu-prepare-explicit --tile-gpu-allocate-shared \
// RUN:   --tile-gpu-insert-barriers | FileCheck %s --implicit-check-not=async_fence

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>

// The fence is the user's to place, but the barrier before one thread's store is not.
// CHECK-LABEL: func @a_buffer_outlives_its_store
// CHECK:      tile_gpu.shared_store
// CHECK-NEXT: tile_gpu.barrier
// CHECK-NEXT: tile_gpu.tma_store
// CHECK-NEXT: tile_gpu.tma_store_wait pending 1
// CHECK-NEXT: tile_gpu.tma_store_wait pending 0
// CHECK-NEXT: tile_gpu.free
func.func @a_buffer_outlives_its_store(%m: !tiled, %i: i32, %x: tensor<8x8xf16>) {
  %b = tile_gpu.alloc {manual} : !buffer
  tile_gpu.shared_store %x, %b : tensor<8x8xf16>, !buffer
  tile_gpu.tma_store %m[%i, %i], %b : !tiled, !buffer
  tile_gpu.tma_store_wait pending 1
  tile_gpu.tma_store_wait pending 0
  return
}

// CHECK-LABEL: func @one_arrival_speaks_for_all_warps
// CHECK:      tile_gpu.shared_load
// CHECK-NEXT: tile_gpu.mbarrier_arrive {{.*}} {each_warp}
// CHECK-NEXT: tile_gpu.barrier
// CHECK-NEXT: tile_gpu.mbarrier_arrive
func.func @one_arrival_speaks_for_all_warps() {
  %bar = tile_gpu.alloc {manual} : !bar
  %b = tile_gpu.alloc {manual} : !buffer
  %x = tile_gpu.shared_load %b : !buffer -> tensor<8x8xf16>
  tile_gpu.mbarrier_arrive %bar count 1 {each_warp} : !bar
  tile_gpu.mbarrier_arrive %bar count 1 : !bar
  tile_gpu.free %b : !buffer
  return
}

// CHECK-LABEL: func @a_role_computes_for_itself
// CHECK:      }, {
// CHECK-NEXT:   %[[X:.*]] = arith.addi %arg1, %arg1
// CHECK-NEXT:   tile.store %arg0, %[[X]]
func.func @a_role_computes_for_itself(%p: !tile.ptr<i32>, %i: i32) {
  %x = arith.addi %i, %i : i32
  tile_gpu.roles warps [1] registers [40] { tile_gpu.end_role }, {
    tile.store %p, %x : !tile.ptr<i32>
    tile_gpu.end_role
  }
  return
}
