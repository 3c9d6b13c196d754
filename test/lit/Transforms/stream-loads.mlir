// RUN: tile-opt %s --tile-gpu-set-target --tile-gpu-assign-layouts --tile-gpu-stream-loads --tile-gpu-place-waits \
// RUN:   --tile-gpu-allocate-shared --tile-gpu-insert-barriers --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=tile_gpu.barrier

#wide = #tile.access<axis = 0, run = 2048, width = 4>
!pointers = tensor<2048x!tile.ptr<f32>>
!floats = tensor<2048xf32>

// Four tiles of 8 KiB are in flight, while seven programs on each of 132 processors have room for that.
// CHECK: tile_gpu.large_grid_bytes = 16384 {{.*}} tile_gpu.shared_bytes = 32768 {{.*}} tile_gpu.small_grid = 924
// CHECK-LABEL: func @by_bytes
// CHECK:      scf.if
// CHECK:      tile_gpu.alloc slots 4 {{.*}} small_grid
// CHECK:      scf.for
// CHECK:        tile_gpu.copy_wait pending 3
// CHECK-NEXT:   tile_gpu.shared_load
// CHECK:        tile_gpu.async_copy
// CHECK:      } else {
// CHECK:        tile.load
func.func @by_bytes(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %step: i32) {
  %ones = arith.constant dense<1.0> : !floats
  %last = scf.for %i = %zero to %n step %step iter_args(%acc = %ones) -> !floats : i32 {
    %at = tile.addptr %x, %i : !tile.ptr<f32>, i32
    %p = tile.splat %at : !pointers
    %v = tile.load %p {access = #wide} : !pointers
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  return
}

// CHECK-LABEL: func @named
// CHECK:     tile_gpu.copy_wait pending 1
// CHECK-NOT: tile.num_stages
func.func @named(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %step: i32) {
  %ones = arith.constant dense<1.0> : !floats
  %last = scf.for %i = %zero to %n step %step iter_args(%acc = %ones) -> !floats : i32 {
    %at = tile.addptr %x, %i : !tile.ptr<f32>, i32
    %p = tile.splat %at : !pointers
    %v = tile.load %p {access = #wide} : !pointers
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  } {tile.num_stages = 3}
  return
}

// CHECK-LABEL: func @stores
// CHECK-NOT: tile_gpu.async_copy
func.func @stores(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %step: i32) {
  %ones = arith.constant dense<1.0> : !floats
  // expected-remark @below {{it has a store or barrier}}
  %last = scf.for %i = %zero to %n step %step iter_args(%acc = %ones) -> !floats : i32 {
    %at = tile.addptr %x, %i : !tile.ptr<f32>, i32
    %p = tile.splat %at : !pointers
    %v = tile.load %p {access = #wide} : !pointers
    tile.store %p, %acc : !pointers
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  return
}
