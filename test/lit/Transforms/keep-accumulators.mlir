// RUN: tile-opt %s --tile-gpu-set-target=target=sm_100a --tile-gpu-select-tensor-mma --tile-gpu-keep-accumulators \
// RUN:   | FileCheck %s --implicit-check-not=tile_gpu.tensor_

!halves = tensor<64x64xf16>
!sums = tensor<64x64xf32>
!out = tensor<64x64x!tile.ptr<f32>>

// CHECK-LABEL: func @from_one_product_to_the_next
// CHECK: tile_gpu.tensor_store %arg1, %[[SUMS:[0-9]+]]
// CHECK-COUNT-2: tile_gpu.tensor_mma %{{.*}}, %{{.*}}, %[[SUMS]] :
// CHECK: tile_gpu.tensor_load %[[SUMS]]
func.func @from_one_product_to_the_next(%x: !halves, %c: !sums, %out: !out) {
  %d = tile.dot %x, %x, %c : !halves, !halves -> !sums
  %e = tile.dot %x, %x, %d : !halves, !halves -> !sums
  tile.store %out, %e : !out
  return
}

// CHECK-LABEL: func @round_a_loop
// CHECK: tile_gpu.tensor_store %arg1, %[[SUMS:[0-9]+]]
// CHECK-NEXT: scf.for %{{.*}} = %arg3 to %arg4 step %arg4 : i32 {
// CHECK:   tile_gpu.tensor_mma %{{.*}}, %{{.*}}, %[[SUMS]] :
// CHECK: }
// CHECK-NEXT: tile_gpu.tensor_load %[[SUMS]]
func.func @round_a_loop(%x: !halves, %c: !sums, %out: !out, %i: i32, %n: i32) {
  %r = scf.for %k = %i to %n step %n iter_args(%acc = %c) -> !sums : i32 {
    %d = tile.dot %x, %x, %acc : !halves, !halves -> !sums
    scf.yield %d : !sums
  }
  tile.store %out, %r : !out
  return
}

// CHECK-LABEL: func @zeros_are_overwritten_and_no_trips_give_zeros
// CHECK: %[[ZEROS:.*]] = arith.constant dense<0.0
// CHECK: %[[RUNS:.*]] = arith.cmpi slt, %arg2, %arg3
// CHECK: scf.for {{.*}} iter_args(%[[WRITTEN:.*]] = %false)
// CHECK:   tile_gpu.tensor_mma {{.*}} accumulates %[[WRITTEN]]
// CHECK:   scf.yield %true
// CHECK: scf.if %[[RUNS]]
// CHECK-NEXT: tile_gpu.tensor_load
// CHECK: else
// CHECK-NEXT: scf.yield %[[ZEROS]]
func.func @zeros_are_overwritten_and_no_trips_give_zeros(%x: !halves, %out: !out, %i: i32, %n: i32) {
  %zero = arith.constant dense<0.0> : !sums
  %r = scf.for %k = %i to %n step %n iter_args(%acc = %zero) -> !sums : i32 {
    %d = tile.dot %x, %x, %acc : !halves, !halves -> !sums
    scf.yield %d : !sums
  }
  tile.store %out, %r : !out
  return
}

// CHECK-LABEL: func @a_sum_that_is_rescaled_goes_through_registers
// CHECK: tile_gpu.tensor_store %arg1, %[[SUMS:[0-9]+]]
// CHECK: scf.for
// CHECK:   %[[OLD:.*]] = tile_gpu.tensor_load %[[SUMS]]
// CHECK:   %[[NEW:.*]] = arith.mulf %[[OLD]]
// CHECK:   tile_gpu.tensor_store %[[NEW]], %[[SUMS]]
// CHECK:   tile_gpu.tensor_mma
// CHECK: }
// CHECK: tile_gpu.tensor_load %[[SUMS]]
func.func @a_sum_that_is_rescaled_goes_through_registers(%x: !halves, %c: !sums, %out: !out, %i: i32, %n: i32) {
  %r = scf.for %k = %i to %n step %n iter_args(%acc = %c) -> !sums : i32 {
    %scaled = arith.mulf %acc, %c : !sums
    %d = tile.dot %x, %x, %scaled : !halves, !halves -> !sums
    scf.yield %d : !sums
  }
  tile.store %out, %r : !out
  return
}

// CHECK-LABEL: func @a_sum_that_goes_to_two_products_is_stored_for_the_second
// CHECK: tile_gpu.tensor_store %arg1, %[[FIRST:[0-9]+]]
// CHECK: tile_gpu.tensor_mma %{{.*}}, %{{.*}}, %[[FIRST]] :
// CHECK: %[[D:.*]] = tile_gpu.tensor_load %[[FIRST]]
// CHECK: tile_gpu.tensor_mma %{{.*}}, %{{.*}}, %[[FIRST]] :
// CHECK: tile_gpu.tensor_load %[[FIRST]]
// CHECK: tile_gpu.tensor_store %[[D]], %[[SECOND:[0-9]+]]
// CHECK: tile_gpu.tensor_mma %{{.*}}, %{{.*}}, %[[SECOND]] :
// CHECK: tile_gpu.tensor_load %[[SECOND]]
func.func @a_sum_that_goes_to_two_products_is_stored_for_the_second(%x: !halves, %c: !sums, %out: !out) {
  %d = tile.dot %x, %x, %c : !halves, !halves -> !sums
  %e = tile.dot %x, %x, %d : !halves, !halves -> !sums
  %f = tile.dot %x, %x, %d : !halves, !halves -> !sums
  %g = arith.addf %e, %f : !sums
  tile.store %out, %g : !out
  return
}
