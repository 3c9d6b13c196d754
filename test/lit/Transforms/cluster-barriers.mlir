// RUN: tile-opt %s --tile-gpu-set-target=num-ctas=4 --tile-gpu-assign-layouts --tile-gpu-split-reductions \
// RUN:   --tile-gpu-expand-conversions --tile-gpu-allocate-shared --tile-gpu-insert-barriers --tile-gpu-order-global \
// RUN:   | FileCheck %s --implicit-check-not=barrier

// CHECK-LABEL: func @once
// CHECK:      tile_gpu.shared_store
// CHECK-NEXT: tile_gpu.cluster_barrier shared
// CHECK-NEXT: tile_gpu.shared_load
// CHECK:      tile_gpu.cluster_barrier nothing
// CHECK-NEXT: return
func.func @once(%x: !tile.ptr<f32>, %out: !tile.ptr<f32>) {
  %p = tile.splat %x : tensor<4096x!tile.ptr<f32>>
  %v = tile.load %p : tensor<4096x!tile.ptr<f32>>
  %r = tile.reduce %v axis 0 : tensor<4096xf32> -> f32 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tile.yield %c : f32
  }
  tile.store %out, %r : !tile.ptr<f32>
  return
}

// CHECK-LABEL: func @in_a_loop
// The buffer is refilled only when no other CTA reads it, and the store follows all CTAs' loads.
// CHECK:      scf.for
// CHECK:        tile_gpu.cluster_barrier everything
// CHECK-NEXT:   tile_gpu.shared_store
// CHECK-NEXT:   tile_gpu.cluster_barrier shared
// CHECK:      tile_gpu.cluster_barrier everything
// CHECK-NEXT: tile.store
// CHECK-NEXT: tile_gpu.cluster_barrier nothing
func.func @in_a_loop(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %one: i32) {
  %p = tile.splat %x : tensor<4096x!tile.ptr<f32>>
  %start = tile.load %x : !tile.ptr<f32>
  %last = scf.for %i = %zero to %n step %one iter_args(%acc = %start) -> f32 : i32 {
    %v = tile.load %p : tensor<4096x!tile.ptr<f32>>
    %r = tile.reduce %v axis 0 : tensor<4096xf32> -> f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    }
    %next = arith.addf %acc, %r : f32
    scf.yield %next : f32
  }
  tile.store %x, %last : !tile.ptr<f32>
  return
}
