// RUN: tile-opt %s --tile-gpu-set-target=target=sm_90a --tile-gpu-select-mma --tile-gpu-copy-async \
// RUN:   | FileCheck %s --check-prefixes=CHECK,HOPPER --implicit-check-not=async_copy
// RUN: tile-opt %s --tile-gpu-set-target=target=sm_80 --tile-gpu-select-mma --tile-gpu-copy-async \
// RUN:   | FileCheck %s --check-prefixes=CHECK,AMPERE --implicit-check-not=async_copy

!pointers = tensor<64x64x!tile.ptr<f16>>
!halves = tensor<64x64xf16>
!sums = tensor<64x64xf32>
#wide = #tile.access<axis = 1, run = 64, width = 8>

// CHECK-LABEL: func @an_operand_goes_straight_to_its_buffer
// CHECK:       tile_gpu.async_copy %arg0, %[[B:.*]] mask %arg1
// HOPPER-NEXT: tile_gpu.mma {{.*}} %arg2, %[[B]],
// AMPERE-NEXT: %[[X:.*]] = tile_gpu.shared_load %[[B]]
// AMPERE:      tile_gpu.mma {{.*}} %arg2, %[[X]],
func.func @an_operand_goes_straight_to_its_buffer(%p: !pointers, %m: tensor<64x64xi1>, %a: !halves, %c: !sums) {
  %zero = arith.constant dense<0.0> : !halves
  %b = tile.load %p mask %m other %zero {access = #wide} : !pointers
  %d = tile.dot %a, %b, %c : !halves, !halves -> !sums
  return
}

// CHECK-LABEL: func @other_readers_use_the_buffer
// CHECK: tile_gpu.async_copy %arg0, %[[B:[^ ]*]]
// CHECK: %[[X:.*]] = tile_gpu.shared_load %[[B]]
// CHECK: tile.store %arg0, %[[X]]
func.func @other_readers_use_the_buffer(%p: !pointers, %a: !halves, %c: !sums) {
  %b = tile.load %p {access = #wide} : !pointers
  %d = tile.dot %a, %b, %c : !halves, !halves -> !sums
  tile.store %p, %b : !pointers
  return
}

// CHECK-LABEL: func @arithmetic_is_crossed_only_in_a_loop
// CHECK: tile.load
// CHECK: scf.for
// CHECK: tile_gpu.async_copy
func.func @arithmetic_is_crossed_only_in_a_loop(%p: !pointers, %c: !sums, %n: i32) {
  %x = tile.load %p {access = #wide} : !pointers
  %a = arith.negf %x : !halves
  scf.for %i = %n to %n step %n : i32 {
    %y = tile.load %p {access = #wide} : !pointers
    %b = arith.negf %y : !halves
    %d = tile.dot %a, %b, %c : !halves, !halves -> !sums
  }
  return
}

// CHECK-LABEL: func @loads_that_a_copy_cannot_stand_for
// CHECK-COUNT-4: tile.load
func.func @loads_that_a_copy_cannot_stand_for(%p: !pointers, %m: tensor<64x64xi1>, %c: !sums) {
  %minus_zero = arith.constant dense<-0.0> : !halves
  %filled = tile.load %p mask %m other %minus_zero {access = #wide} : !pointers
  %volatile = tile.load %p volatile {access = #wide} : !pointers
  %uncached = tile.load %p cache cv {access = #wide} : !pointers
  %narrow = tile.load %p {access = #tile.access<axis = 1, run = 64, width = 1>} : !pointers
  %d = tile.dot %filled, %volatile, %c : !halves, !halves -> !sums
  %e = tile.dot %uncached, %narrow, %d : !halves, !halves -> !sums
  return
}

// CHECK-LABEL: func @a_load_that_feeds_no_product_stays
// CHECK-NEXT: tile.load
func.func @a_load_that_feeds_no_product_stays(%p: !pointers) {
  %x = tile.load %p {access = #wide} : !pointers
  tile.store %p, %x : !pointers
  return
}
