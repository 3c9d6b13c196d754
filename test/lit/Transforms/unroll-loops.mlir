// RUN: tile-opt %s --tile-unroll-loops --verify-diagnostics | FileCheck %s

// Of the seven iterations 1, 4, ..., 19, six are in two groups.
// CHECK-LABEL: func @groups_then_the_rest
// CHECK:      %[[SUM:.*]] = scf.for %[[I:.*]] = %c1_i32{{.*}} to %c19_i32{{.*}} step %c9_i32 iter_args(%[[S:.*]] = %arg0)
// CHECK:        %[[S1:.*]] = arith.xori %[[S]], %[[I]]
// CHECK:        %[[I1:.*]] = arith.addi %[[I]], %c3_i32
// CHECK:        %[[S2:.*]] = arith.xori %[[S1]], %[[I1]]
// CHECK:        %[[I2:.*]] = arith.addi %[[I]], %c6_i32
// CHECK:        %[[S3:.*]] = arith.xori %[[S2]], %[[I2]]
// CHECK:        scf.yield %[[S3]]
// CHECK-NEXT: } {tile.num_stages = 4 : i64}
// CHECK:      scf.for %{{.*}} = %c19_i32{{.*}} to %c20_i32{{.*}} step %c3_i32 iter_args(%{{.*}} = %[[SUM]])
// CHECK:      } {tile.num_stages = 1 : i32}
func.func @groups_then_the_rest(%x: i32) -> i32 {
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %c20 = arith.constant 20 : i32
  %r = scf.for %i = %c1 to %c20 step %c3 iter_args(%s = %x) -> i32 : i32 {
    %t = arith.xori %s, %i : i32
    scf.yield %t : i32
  } {tile.num_stages = 4, tile.unroll = 3}
  return %r : i32
}

// CHECK-LABEL: func @empty_loop_stays_empty
// CHECK: scf.for %{{.*}} = %c10_i32{{.*}} to %c10_i32{{.*}} step %c8_i32
// CHECK: scf.for %{{.*}} = %c10_i32{{.*}} to %c0_i32{{.*}} step %c2_i32
func.func @empty_loop_stays_empty() {
  %c0 = arith.constant 0 : i32
  %c2 = arith.constant 2 : i32
  %c10 = arith.constant 10 : i32
  scf.for %i = %c10 to %c0 step %c2 : i32 {
    tile.barrier
  } {tile.unroll = 4}
  return
}

// CHECK-LABEL: func @huge_factor_is_declined
// CHECK-NEXT: scf.for
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: }{{$}}
// CHECK-NEXT: return
func.func @huge_factor_is_declined(%a: i32, %b: i32, %c: i32) {
  // expected-remark @below {{this loop is not unrolled: 1000000000 copies of its body are too many}}
  scf.for %i = %a to %b step %c : i32 {
    tile.barrier
  } {tile.unroll = 1000000000}
  return
}
