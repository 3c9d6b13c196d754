// RUN: tile-opt %s --tile-gpu-set-target=target=sm_80 --tile-gpu-select-mma --tile-gpu-assign-layouts \
// RUN:   | FileCheck %s --implicit-check-not=tile_gpu.convert

!pointers = tensor<64x64x!tile.ptr<f32>>
!floats = tensor<64x64xf32>
!halves = tensor<64x64xf16>
#rows = #tile.access<axis = 1, run = 64, width = 4>
#columns = #tile.access<axis = 0, run = 64, width = 4>

// CHECK: #[[ROWS:.*]] = #tile_gpu.layout<64x64, lanes = {{\[}}[0, 4], [0, 8], [0, 16],

// CHECK-LABEL: func @a_load_sets_the_layout_through_control_flow
// CHECK: scf.for {{.*}} -> (tensor<64x64xf32, #[[ROWS]]>)
// CHECK: scf.if {{.*}} -> (tensor<64x64xf32, #[[ROWS]]>)
// CHECK: tile.store {{.*}} #[[ROWS]]>
func.func @a_load_sets_the_layout_through_control_flow(%base: !tile.ptr<f32>, %n: i32, %c: i1) {
  %p = tile.splat %base : !pointers
  %zero = arith.constant dense<0.0> : !floats
  %r = scf.for %i = %n to %n step %n iter_args(%sum = %zero) -> !floats : i32 {
    %next = scf.if %c -> !floats {
      %x = tile.load %p {access = #rows} : !pointers
      %y = arith.addf %sum, %x : !floats
      scf.yield %y : !floats
    } else {
      scf.yield %sum : !floats
    }
    scf.yield %next : !floats
  }
  tile.store %p, %r {access = #rows} : !pointers
  return
}

// CHECK-LABEL: func @a_transpose_that_memory_undoes_is_free
func.func @a_transpose_that_memory_undoes_is_free(%base: !tile.ptr<f32>) {
  %p = tile.splat %base : !pointers
  %x = tile.load %p {access = #rows} : !pointers
  %t = tile.permute %x [1, 0] : !floats -> !floats
  tile.store %p, %t {access = #columns} : !pointers
  return
}

// CHECK-LABEL: func @data_converts_once_and_pointers_are_cloned
// CHECK: tile_gpu.convert %{{.*}} : tensor<64x64xf16,
func.func @data_converts_once_and_pointers_are_cloned(%base: !tile.ptr<f32>) {
  %p = tile.splat %base : !pointers
  %x = tile.load %p {access = #rows} : !pointers
  %narrow = arith.truncf %x : !floats to !halves
  %wide = arith.extf %narrow : !halves to !floats
  tile.store %p, %wide {access = #columns} : !pointers
  return
}

// CHECK-LABEL: func @a_product_feeds_the_next_in_place
// CHECK: tile_gpu.mma {{.*}} layout #[[ACC:[^,]*]],
// CHECK: arith.truncf {{.*}} to tensor<64x64xf16, #[[ACC]]>
func.func @a_product_feeds_the_next_in_place(%x: f16) {
  %a = tile.splat %x : !halves
  %zero = arith.constant dense<0.0> : !floats
  %d = tile.dot %a, %a, %zero : !halves, !halves -> !floats
  %narrow = arith.truncf %d : !floats to !halves
  %e = tile.dot %narrow, %a, %zero : !halves, !halves -> !floats
  return
}
