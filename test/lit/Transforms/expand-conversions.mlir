// RUN: tile-opt %s --tile-gpu-set-target=num-warps=1 --tile-gpu-expand-conversions=scratch-bytes=1024 \
// RUN:   | FileCheck %s --implicit-check-not=tile_gpu.convert --implicit-check-not=tile_gpu.shared_

!from = tensor<128xi32, #tile_gpu.layout<128, lanes = [[1], [2], [4], [8], [16]], warps = []>>
!to = tensor<128xi32, #tile_gpu.layout<128, lanes = [[4], [8], [16], [32], [64]], warps = []>>
!long_from = tensor<704xi32, #tile_gpu.layout<704, lanes = [[1], [2], [4], [8], [16]], warps = []>>
!long_to = tensor<704xi32, #tile_gpu.layout<704, lanes = [[4], [8], [16], [32], [64]], warps = []>>
!buffer = !tile_gpu.buffer<i32, #tile_gpu.shared<512, atom = 1, offsets = [], order = [0]>>

// CHECK-LABEL: func @neighbours_store_before_either_loads
// CHECK-COUNT-2: tile_gpu.shared_store
// CHECK:         %[[A:.*]] = tile_gpu.shared_load
// CHECK:         %[[B:.*]] = tile_gpu.shared_load
// CHECK:         arith.subi %[[A]], %[[B]]
func.func @neighbours_store_before_either_loads() {
  %x = tile.arange 0 : !from
  %y = tile.arange 1 : !from
  %a = tile_gpu.convert %x : !from -> !to
  %b = tile_gpu.convert %y : !from -> !to
  %c = arith.subi %a, %b : !to
  return
}

// CHECK-LABEL: func @a_chain_stays_in_order
// CHECK: tile_gpu.shared_store
// CHECK: %[[A:.*]] = tile_gpu.shared_load
// CHECK: tile_gpu.shared_store %[[A]]
// CHECK: tile_gpu.shared_load
func.func @a_chain_stays_in_order() {
  %x = tile.arange 0 : !from
  %a = tile_gpu.convert %x : !from -> !to
  %b = tile_gpu.convert %a : !to -> !from
  return
}

// The fourth window holds only holes.
// CHECK-LABEL: func @a_large_tile_goes_in_rounds
// CHECK:      tile_gpu.shared_store %{{.*}} at [0]
// CHECK-NEXT: %[[A:.*]] = tile_gpu.shared_load %{{.*}} at [0]
// CHECK-NEXT: tile_gpu.shared_store %{{.*}} at [256]
// CHECK-NEXT: %[[B:.*]] = tile_gpu.shared_load %{{.*}} at [256] rest %[[A]]
// CHECK-NEXT: tile_gpu.shared_store %{{.*}} at [512]
// CHECK-NEXT: tile_gpu.shared_load %{{.*}} at [512] rest %[[B]]
func.func @a_large_tile_goes_in_rounds() {
  %x = tile.arange 0 : !long_from
  %a = tile_gpu.convert %x : !long_from -> !long_to
  return
}

// CHECK-LABEL: func @a_dead_ring_raises_the_budget
// CHECK:      tile_gpu.shared_store
// CHECK-NEXT: tile_gpu.shared_load
func.func @a_dead_ring_raises_the_budget() {
  %ring = tile_gpu.alloc slots 2 : !buffer
  tile_gpu.free %ring : !buffer
  %x = tile.arange 0 : !long_from
  %a = tile_gpu.convert %x : !long_from -> !long_to
  return
}

// CHECK-LABEL: func @a_remap_is_a_gather
// CHECK:      tile_gpu.shared_store %{{.*}}, %[[B:.*]] :
// CHECK-NEXT: tile_gpu.shared_gather %[[B]][
func.func @a_remap_is_a_gather() {
  %x = tile.arange 0 : !long_from
  %i = tile.arange 3 : !to
  %a = tile.remap %x[%i] : !long_from, !to -> !to
  return
}
