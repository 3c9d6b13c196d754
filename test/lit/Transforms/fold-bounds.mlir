// RUN: tile-opt %s --tile-fold-bounds | FileCheck %s

!ints = tensor<8xi32>
!flags = tensor<8xi1>

// The last trip starts at 16, and its last index is 23.
// CHECK-LABEL: func @only_what_holds_in_every_trip
// CHECK: %[[TRUE:.*]] = arith.constant dense<true>
// CHECK: %[[FALSE:.*]] = arith.constant dense<false>
// CHECK: scf.yield %[[TRUE]], %{{[0-9]+}}, %[[FALSE]]
func.func @only_what_holds_in_every_trip(%f: !flags) -> (!flags, !flags, !flags) {
  %c0 = arith.constant 0 : i32
  %c8 = arith.constant 8 : i32
  %c20 = arith.constant 20 : i32
  %whole = arith.constant dense<24> : !ints
  %short = arith.constant dense<23> : !ints
  %lanes = tile.arange 0 : !ints
  %r:3 = scf.for %i = %c0 to %c20 step %c8 iter_args(%a = %f, %b = %f, %c = %f) -> (!flags, !flags, !flags) : i32 {
    %start = tile.splat %i : !ints
    %at = arith.addi %start, %lanes : !ints
    %always = arith.cmpi slt, %at, %whole : !ints
    %mostly = arith.cmpi slt, %at, %short : !ints
    %never = arith.cmpi sgt, %at, %short : !ints
    scf.yield %always, %mostly, %never : !flags, !flags, !flags
  }
  return %r#0, %r#1, %r#2 : !flags, !flags, !flags
}

// CHECK-LABEL: func @a_sum_may_wrap
// CHECK-NOT: dense<true>
func.func @a_sum_may_wrap() -> !flags {
  %large = arith.constant dense<2147483645> : !ints
  %lanes = tile.arange 0 : !ints
  %at = arith.addi %large, %lanes : !ints
  %grows = arith.cmpi sge, %at, %large : !ints
  return %grows : !flags
}
