// RUN: tile-opt %s --tile-gpu-set-target=num-ctas=4 --tile-gpu-assign-layouts --tile-gpu-localize-reductions \
// RUN:   --verify-diagnostics | FileCheck %s

// Of 4096 elements, the lanes and warps take 128 and the CTAs 4. Eight repeats are left to registers.
// CHECK-DAG: #tile_gpu.layout<4096, {{.*}} ctas = {{\[}}[128], [256]]>
// CHECK-DAG: #tile_gpu.layout<512, {{.*}} ctas = {{\[}}[128], [256]]>

// CHECK-LABEL: func @across_ctas
// CHECK:      %[[START:.*]] = tile.load
// CHECK:      %[[NEUTRAL:.*]] = arith.constant dense<-0.000000e+00>
// CHECK-NEXT: %[[LAST:.*]] = scf.for {{.*}} iter_args(%[[PARTIAL:[a-z0-9]*]] = %[[NEUTRAL]]) -> (tensor<512xf32
// CHECK:        %[[OWN:.*]] = tile_gpu.thread_reduce %{{.*}} axis 0
// CHECK:        %[[NEXT:.*]] = arith.addf %[[PARTIAL]], %[[OWN]]
// CHECK-NEXT:   scf.yield %[[NEXT]]
// CHECK:      tile.reduce %[[LAST]] axis 0
// CHECK:      arith.addf %{{.*}}, %{{.*}} :
func.func @across_ctas(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %one: i32) {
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
