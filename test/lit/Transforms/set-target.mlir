// RUN: tile-opt %s --tile-gpu-set-target="target=sm_80 num-warps=8 num-stages=2 max-stages=5" | FileCheck %s
// RUN: not tile-opt %s --tile-gpu-set-target=target=sm_1 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: not tile-opt %s --tile-gpu-set-target=num-warps=3 2>&1 | FileCheck %s --check-prefix=WARPS
// RUN: not tile-opt %s --tile-gpu-set-target=num-ctas=3 2>&1 | FileCheck %s --check-prefix=CTAS

// CTAS: error: the number of CTAs must be a power of two
// TARGET: error: unknown target "sm_1"
// WARPS: error: the number of warps must be a power of two

// CHECK: module attributes {tile_gpu.num_warps = 8 : i32, tile_gpu.target = "sm_80"}

// CHECK-LABEL: func @a_loop_keeps_its_own_stages_within_the_limit
// CHECK: tile.num_stages = 2
// CHECK-NEXT: scf.for
// CHECK-NEXT: }{{$}}
// CHECK: tile.num_stages = 4
// CHECK: tile.num_stages = 5
func.func @a_loop_keeps_its_own_stages_within_the_limit(%n: i32, %x: tensor<16x16xf32>) {
  scf.for %i = %n to %n step %n : i32 {
    %d = tile.dot %x, %x, %x : tensor<16x16xf32>, tensor<16x16xf32> -> tensor<16x16xf32>
  }
  scf.for %i = %n to %n step %n : i32 {}
  scf.for %i = %n to %n step %n : i32 {} {tile.num_stages = 4 : i32}
  scf.for %i = %n to %n step %n : i32 {} {tile.num_stages = 9 : i32}
  return
}
