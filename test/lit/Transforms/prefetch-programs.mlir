// RUN: tile-opt %s --tile-gpu-set-target --tile-gpu-assign-layouts --tile-gpu-prefetch-programs \
// RUN:   | FileCheck %s --implicit-check-not=tile_gpu.prefetch
// RUN: tile-opt %s --tile-gpu-set-target --tile-gpu-assign-layouts --tile-gpu-prefetch-programs \
// RUN:   --tile-gpu-split-reductions --tile-gpu-expand-conversions --tile-gpu-allocate-shared --tile-gpu-to-llvm \
// RUN:   | FileCheck %s --check-prefix=LLVM --implicit-check-not=prefetch.global

// Each thread has eight vectors.
// LLVM-COUNT-8: prefetch.global.L2

!ints = tensor<4096xi32>
!pointers = tensor<4096x!tile.ptr<i32>>
#wide = #tile.access<axis = 0, run = 4096, width = 4>

// A program loads 16 KiB of its own and stores as much, so 384 of them move 12 MiB. All share the weights.
// CHECK-LABEL: func @a_row
// CHECK:     %[[INSIDE:.*]] = arith.cmpi slt
// CHECK:     tile.load
// CHECK-DAG: %[[OWN:.*]] = tile.program_id 0
// CHECK-DAG: %[[COUNT:.*]] = tile.num_programs 0
// CHECK-DAG: %[[LATER:.*]] = arith.addi %[[OWN]], %c384
// CHECK:     %[[EXISTS:.*]] = arith.cmpi ult, %[[LATER]], %[[COUNT]]
// CHECK:     %[[ID:.*]] = arith.select %[[EXISTS]], %[[LATER]], %[[OWN]]
// CHECK:     arith.muli %[[ID]], %arg2
// CHECK:     %[[ALL:.*]] = tile.splat %[[EXISTS]]
// CHECK:     %[[MASK:.*]] = arith.andi %[[ALL]], %[[INSIDE]]
// CHECK:     tile_gpu.prefetch %{{.*}} mask %[[MASK]]
func.func @a_row(%x: !tile.ptr<i32>, %weights: !tile.ptr<i32>, %cols: i32) {
  %id = tile.program_id 0
  %offset = arith.muli %id, %cols : i32
  %row = tile.addptr %x, %offset : !tile.ptr<i32>, i32
  %c = tile.arange 0 : !ints
  %end = tile.splat %cols : !ints
  %inside = arith.cmpi slt, %c, %end : !ints
  %starts = tile.splat %row : !pointers
  %p = tile.addptr %starts, %c : !pointers, !ints
  %v = tile.load %p mask %inside {access = #wide} : !pointers
  %all = tile.splat %weights : !pointers
  %q = tile.addptr %all, %c : !pointers, !ints
  %w = tile.load %q {access = #wide} : !pointers
  %sums = tile.scan %v axis 0 : !ints -> !ints {
  ^bb0(%a: i32, %b: i32):
    %sum = arith.addi %a, %b : i32
    tile.yield %sum : i32
  }
  %y = arith.muli %sums, %w : !ints
  tile.store %p, %y {access = #wide} : !pointers
  return
}
