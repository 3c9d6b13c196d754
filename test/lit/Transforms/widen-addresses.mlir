// RUN: tile-opt %s --tile-widen-addresses --canonicalize | FileCheck %s

// The address and its mask are computed in 64 bits, and the stored value in 32.
// CHECK-LABEL: func @index
// CHECK:     %[[WIDE:.*]] = arith.muli {{.*}} : i64
// CHECK:     %[[NARROW:.*]] = arith.muli {{.*}} : i32
// CHECK:     %[[MASK:.*]] = arith.cmpi slt, %[[WIDE]], {{.*}} : i64
// CHECK:     %[[AT:.*]] = tile.addptr %{{.*}}, %[[WIDE]]
// CHECK:     tile.store %[[AT]], %[[NARROW]] mask %[[MASK]]
func.func @index(%p: !tile.ptr<i32>, %a: i32, %b: i32, %n: i32) {
  %i = arith.muli %a, %b : i32
  %m = arith.cmpi slt, %i, %n : i32
  %q = tile.addptr %p, %i : !tile.ptr<i32>, i32
  tile.store %q, %i mask %m : !tile.ptr<i32>
  return
}

// CHECK-LABEL: func @hash
// CHECK-NEXT: arith.muli {{.*}} : i32
// CHECK-NEXT: arith.remsi {{.*}} : i32
// CHECK-NEXT: arith.extsi
func.func @hash(%p: !tile.ptr<i32>, %a: i32, %b: i32, %n: i32) {
  %h = arith.muli %a, %b : i32
  %i = arith.remsi %h, %n : i32
  %q = tile.addptr %p, %i : !tile.ptr<i32>, i32
  tile.store %q, %a : !tile.ptr<i32>
  return
}
