// RUN: tile-opt %s --tile-simplify | FileCheck %s

!halves = tensor<16x16xf16>
!sums = tensor<16x16xf32>

// CHECK-LABEL: func @splats_compute_on_scalars
// CHECK:      %[[SUM:.*]] = arith.addi %arg0, %{{.*}} : i32
// CHECK-NEXT: %[[LESS:.*]] = arith.cmpi slt, %[[SUM]], %arg1 : i32
// CHECK-NEXT: tile.splat %[[LESS]] : tensor<8xi1>
func.func @splats_compute_on_scalars(%a: i32, %b: i32) -> tensor<8xi1> {
  %c = arith.constant dense<3> : tensor<8xi32>
  %x = tile.splat %a : tensor<8xi32>
  %y = tile.splat %b : tensor<8xi32>
  %sum = arith.addi %x, %c : tensor<8xi32>
  %less = arith.cmpi slt, %sum, %y : tensor<8xi32>
  return %less : tensor<8xi1>
}

// CHECK-LABEL: func @only_like_broadcasts_compute_first
// CHECK: tile.addptr %{{.*}}, %arg1 : tensor<8x1x!tile.ptr<f32>>, tensor<8x1xi32>
// CHECK: tile.addptr %{{.*}} : tensor<8x4x!tile.ptr<f32>>, tensor<8x4xi32>
func.func @only_like_broadcasts_compute_first(%p: !tile.ptr<f32>, %row: tensor<8x1xi32>, %column: tensor<1x4xi32>)
    -> tensor<8x4x!tile.ptr<f32>> {
  %all = tile.splat %p : tensor<8x4x!tile.ptr<f32>>
  %r = tile.broadcast %row : tensor<8x1xi32> -> tensor<8x4xi32>
  %c = tile.broadcast %column : tensor<1x4xi32> -> tensor<8x4xi32>
  %0 = tile.addptr %all, %r : tensor<8x4x!tile.ptr<f32>>, tensor<8x4xi32>
  %1 = tile.addptr %0, %c : tensor<8x4x!tile.ptr<f32>>, tensor<8x4xi32>
  return %1 : tensor<8x4x!tile.ptr<f32>>
}

// CHECK-LABEL: func @hints_keep_their_tile
// CHECK: tile.hint multiple_of [4, 4] %{{.*}} : tensor<8x4xi32>
func.func @hints_keep_their_tile(%a: i32) -> tensor<8x4xi32> {
  %x = tile.splat %a : tensor<8x4xi32>
  %y = tile.hint multiple_of [4, 4] %x : tensor<8x4xi32>
  return %y : tensor<8x4xi32>
}

// CHECK-LABEL: func @dot_takes_over_a_sum
// CHECK-NEXT: %[[C:.*]] = arith.negf
// CHECK-NEXT: %[[D:.*]] = tile.dot %arg0, %arg0, %[[C]]
// CHECK-NEXT: return %[[D]]
func.func @dot_takes_over_a_sum(%a: !halves, %x: !sums) -> !sums {
  %zero = arith.constant dense<0.0> : !sums
  %d = tile.dot %a, %a, %zero : !halves, !halves -> !sums
  %c = arith.negf %x : !sums
  %sum = arith.addf %d, %c : !sums
  return %sum : !sums
}

// CHECK-LABEL: func @dot_with_two_uses_stays
// CHECK: arith.addf
func.func @dot_with_two_uses_stays(%a: !halves, %c: !sums) -> (!sums, !sums) {
  %zero = arith.constant dense<0.0> : !sums
  %d = tile.dot %a, %a, %zero : !halves, !halves -> !sums
  %sum = arith.addf %c, %d : !sums
  return %sum, %d : !sums, !sums
}

// CHECK-LABEL: func @dot_stays_outside_a_loop
// CHECK:      tile.dot
// CHECK-NEXT: scf.for
// CHECK-NEXT: arith.addf
func.func @dot_stays_outside_a_loop(%a: !halves, %c: !sums, %from: i32, %to: i32, %step: i32) -> !sums {
  %zero = arith.constant dense<0.0> : !sums
  %d = tile.dot %a, %a, %zero : !halves, !halves -> !sums
  %r = scf.for %i = %from to %to step %step iter_args(%acc = %c) -> !sums : i32 {
    %sum = arith.addf %acc, %d : !sums
    scf.yield %sum : !sums
  }
  return %r : !sums
}

// CHECK-LABEL: func @float8_keeps_its_exact_sum
// CHECK: arith.addf
func.func @float8_keeps_its_exact_sum(%a: tensor<16x16xf8E5M2>, %c: !sums) -> !sums {
  %zero = arith.constant dense<0.0> : !sums
  %d = tile.dot %a, %a, %zero : tensor<16x16xf8E5M2>, tensor<16x16xf8E5M2> -> !sums
  %sum = arith.addf %c, %d : !sums
  return %sum : !sums
}

// CHECK-LABEL: func @invariants_leave_and_merge_but_loads_stay
// CHECK-NEXT: %[[Q:.*]] = tile.addptr
// CHECK-NEXT: scf.for
// CHECK-NEXT: %[[X:.*]] = tile.load %[[Q]]
// CHECK-NEXT: tile.store %arg0, %[[X]]
// CHECK-NEXT: }
// CHECK-NEXT: return %[[Q]]
func.func @invariants_leave_and_merge_but_loads_stay(%p: !tile.ptr<f32>, %from: i32, %to: i32, %step: i32)
    -> !tile.ptr<f32> {
  scf.for %i = %from to %to step %step : i32 {
    %q = tile.addptr %p, %to : !tile.ptr<f32>, i32
    %x = tile.load %q : !tile.ptr<f32>
    tile.store %p, %x : !tile.ptr<f32>
  }
  %again = tile.addptr %p, %to : !tile.ptr<f32>, i32
  return %again : !tile.ptr<f32>
}

// The second value is needed only by the first, and the third only by itself.
// CHECK-LABEL: func @loops_carry_what_is_needed
// CHECK:      scf.for {{.*}} -> (i32, i32) : i32
// CHECK-NEXT: arith.addi
// CHECK-NEXT: arith.xori
// CHECK-NEXT: scf.yield
// CHECK-NEXT: } {tile.num_stages = 2 : i64}
func.func @loops_carry_what_is_needed(%x: i32, %from: i32, %to: i32, %step: i32) -> i32 {
  %r:3 = scf.for %i = %from to %to step %step iter_args(%a = %x, %b = %x, %c = %x) -> (i32, i32, i32) : i32 {
    %0 = arith.addi %a, %b : i32
    %1 = arith.xori %b, %i : i32
    %2 = arith.muli %c, %a : i32
    scf.yield %0, %1, %2 : i32, i32, i32
  } {tile.num_stages = 2}
  return %r#0 : i32
}

// CHECK-LABEL: func @integers_round_twice
// CHECK-NEXT: arith.sitofp %arg0 : i32 to f32
// CHECK-NEXT: arith.truncf
func.func @integers_round_twice(%x: i32) -> bf16 {
  %0 = arith.sitofp %x : i32 to f32
  %1 = arith.truncf %0 : f32 to bf16
  return %1 : bf16
}

// CHECK-LABEL: func @a_second_counter_becomes_the_index
// CHECK: scf.for %[[I:.*]] = %arg1 to %arg2 step %{{.*}} : i32 {
// CHECK-NEXT: tile.store %arg0, %[[I]]
func.func @a_second_counter_becomes_the_index(%p: !tile.ptr<i32>, %first: i32, %end: i32) {
  %c3 = arith.constant 3 : i32
  %before = arith.subi %first, %c3 : i32
  %last = scf.for %i = %first to %end step %c3 iter_args(%again = %before) -> i32 : i32 {
    %next = arith.addi %again, %c3 : i32
    tile.store %p, %next : !tile.ptr<i32>
    scf.yield %next : i32
  }
  return
}
