// RUN: tile-opt %s --tile-assume-facts=factors=0,8,8,2,1 | FileCheck %s
// RUN: tile-opt %s --tile-assume-facts="factors=0,2,8,0,0 signs=false" | FileCheck %s --check-prefix=ODD --implicit-check-not=assum

// The pitch and the columns matter, and the rows do not. Only the pitch has what it takes.
// CHECK: tile_gpu.assumptions = ["signs", "$4 > 0", "signs", "(0 / $4) >= 0", "alignment", "$1 % 8 == 0"]
// CHECK-SAME: tile_gpu.wanted_factors = array<i32: 0, 8, 0, 8, 0>
// CHECK: %arg1: i32 {tile.divisibility = 8 : i64}, %arg2: i32, %arg3: i32, %arg4: i32)
// CHECK: %[[START:.*]] = arith.divsi
// CHECK: arith.cmpi sge, %[[START]], %c0
// CHECK-NEXT: tile.assume

// ODD: tile_gpu.wanted_factors = array<i32: 0, 8, 0, 0, 0>
// ODD-NOT: tile.divisibility = 8

!ints = tensor<64x64xi32>
!pointers = tensor<64x64x!tile.ptr<f16>>
!halves = tensor<64x64xf16>

func.func @product(%a: !tile.ptr<f16> {tile.divisibility = 16}, %pitch: i32, %m: i32, %n: i32, %group: i32) {
  %zero = arith.constant dense<0.0> : tensor<64x64xf32>
  %id = tile.program_id 0
  %start = arith.divsi %id, %group : i32
  %i = tile.arange 0 : tensor<64xi32>
  %down = tile.reshape %i : tensor<64xi32> -> tensor<64x1xi32>
  %across = tile.reshape %i : tensor<64xi32> -> tensor<1x64xi32>
  %rows = tile.broadcast %down : tensor<64x1xi32> -> !ints
  %columns = tile.broadcast %across : tensor<1x64xi32> -> !ints
  %starts = tile.splat %start : !ints
  %pitches = tile.splat %pitch : !ints
  %ms = tile.splat %m : !ints
  %ns = tile.splat %n : !ints
  %c48 = arith.constant dense<48> : !ints
  %0 = arith.addi %starts, %rows : !ints
  %1 = arith.remsi %0, %c48 : !ints
  %2 = arith.muli %pitches, %1 : !ints
  %3 = arith.addi %2, %columns : !ints
  %4 = tile.splat %a : !pointers
  %p = tile.addptr %4, %3 : !pointers, !ints
  %below = arith.cmpi slt, %rows, %ms : !ints
  %left = arith.cmpi slt, %columns, %ns : !ints
  %inside = arith.andi %below, %left : tensor<64x64xi1>
  %x = tile.load %p mask %inside : !pointers
  %d = tile.dot %x, %x, %zero : !halves, !halves -> tensor<64x64xf32>
  return
}
