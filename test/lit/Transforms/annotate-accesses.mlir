// RUN: tile-opt %s --tile-annotate-accesses --verify-diagnostics | FileCheck %s

!ints = tensor<64xi32>
!half = !tile.ptr<f16>
!halves = tensor<64x!tile.ptr<f16>>

// CHECK-LABEL: func @alignment_sets_the_width
// CHECK: <axis = 0, run = 64, width = 8>
// CHECK: <axis = 0, run = 64, width = 1>
// CHECK: <axis = 0, run = 64, width = 2>
// CHECK: tile.load %arg0 : !tile.ptr<f16>
func.func @alignment_sets_the_width(%p: !half {tile.divisibility = 64}, %q: !half) {
  %i = tile.arange 0 : !ints
  %j = tile.arange 6 : !ints
  %ps = tile.splat %p : !halves
  %qs = tile.splat %q : !halves
  %0 = tile.addptr %ps, %i : !halves, !ints
  %1 = tile.addptr %qs, %i : !halves, !ints
  %2 = tile.addptr %ps, %j : !halves, !ints
  %x = tile.load %0 : !halves
  tile.store %1, %x : !halves
  tile.store %2, %x : !halves
  %scalar = tile.load %p : !half
  return
}

// CHECK-LABEL: func @masks_cut_vectors
// CHECK: width = 8>
// CHECK: width = 1, usual = 8>
// CHECK: width = 1, usual = 8>
// CHECK: width = 8>
// CHECK: width = 4>
func.func @masks_cut_vectors(%p: !half {tile.divisibility = 16}, %n: i32 {tile.divisibility = 16}) {
  %i = tile.arange 0 : !ints
  %ps = tile.splat %p : !halves
  %at = tile.addptr %ps, %i : !halves, !ints
  %ns = tile.splat %n : !ints
  %c19 = arith.constant dense<19> : !ints
  %0 = arith.cmpi slt, %i, %ns : !ints
  %1 = arith.cmpi sle, %i, %ns : !ints
  %2 = arith.cmpi slt, %ns, %i : !ints
  %3 = arith.cmpi sle, %ns, %i : !ints
  %4 = arith.cmpi sgt, %i, %c19 : !ints
  %x = tile.load %at mask %0 : !halves
  tile.store %at, %x mask %1 : !halves
  tile.store %at, %x mask %2 : !halves
  tile.store %at, %x mask %3 : !halves
  tile.store %at, %x mask %4 : !halves
  return
}

// CHECK-LABEL: func @vectors_divide_a_ragged_extent
// CHECK: <axis = 0, run = 32, width = 4>
func.func @vectors_divide_a_ragged_extent(%p: !half {tile.divisibility = 16}) {
  %i = tile.arange 0 : tensor<20xi32>
  %ps = tile.splat %p : tensor<20x!half>
  %at = tile.addptr %ps, %i : tensor<20x!half>, tensor<20xi32>
  %x = tile.load %at : tensor<20x!half>
  return
}

// CHECK-LABEL: func @remainders_need_a_sign
// CHECK: <axis = 0, run = 16, width = 8>
// CHECK: <axis = 0, run = 1, width = 1>
// CHECK: scf.if
// CHECK: <axis = 0, run = 16, width = 8>
func.func @remainders_need_a_sign(%p: !half {tile.divisibility = 16}, %n: i32 {tile.divisibility = 16},
                                  %start: i32 {tile.divisibility = 16}, %c: i1) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %i = tile.arange 0 : !ints
  %ps = tile.splat %p : !halves
  %ns = tile.splat %n : !ints

  %id = tile.program_id 0
  %first = arith.muli %id, %c64 : i32
  %0 = tile.splat %first : !ints
  %1 = arith.addi %0, %i : !ints
  %2 = arith.remsi %1, %ns : !ints
  %3 = tile.addptr %ps, %2 : !halves, !ints
  %x = tile.load %3 : !halves

  %4 = tile.splat %start : !ints
  %5 = arith.addi %4, %i : !ints
  %6 = arith.remsi %5, %ns : !ints
  %7 = tile.addptr %ps, %6 : !halves, !ints
  // expected-remark @below {{this moves one element at a time}}
  // expected-note @below {{tl.assume(first >= 0)}}
  tile.store %7, %x : !halves

  scf.if %c {
    %positive = arith.cmpi sge, %start, %c0 : i32
    tile.assume %positive
    %8 = tile.splat %start : !ints
    %9 = arith.addi %8, %i : !ints
    %10 = arith.remsi %9, %ns : !ints
    %11 = tile.addptr %ps, %10 : !halves, !ints
    tile.store %11, %x : !halves
  }
  return
}

// CHECK-LABEL: func @loops_keep_what_every_iteration_has
// CHECK: width = 8>
// CHECK: width = 2>
func.func @loops_keep_what_every_iteration_has(%p: !half {tile.divisibility = 16}, %n: i32 {tile.divisibility = 16}) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %by64 = arith.constant dense<64> : !ints
  %by6 = arith.constant dense<6> : !ints
  %i = tile.arange 0 : !ints
  %ps = tile.splat %p : !halves
  %at = tile.addptr %ps, %i : !halves, !ints
  %r:2 = scf.for %k = %c0 to %n step %c64 iter_args(%a = %at, %b = %at) -> (!halves, !halves) : i32 {
    %left = arith.subi %n, %k : i32
    %lefts = tile.splat %left : !ints
    %m = arith.cmpi slt, %i, %lefts : !ints
    %x = tile.load %a mask %m : !halves
    tile.store %b, %x : !halves
    %0 = tile.addptr %a, %by64 : !halves, !ints
    %1 = tile.addptr %b, %by6 : !halves, !ints
    scf.yield %0, %1 : !halves, !halves
  }
  return
}

// CHECK-LABEL: func @hints_are_read_together
// CHECK: <axis = 0, run = 16, width = 8>
// CHECK: <axis = 0, run = 4, width = 4>
func.func @hints_are_read_together(%p: !half {tile.divisibility = 16}, %i: !ints) {
  %ps = tile.splat %p : !halves
  %0 = tile.hint multiple_of [16] %i : !ints
  %1 = tile.hint contiguous [16] %0 : !ints
  %2 = tile.addptr %ps, %1 : !halves, !ints
  %x = tile.load %2 : !halves
  %3 = tile.hint contiguous [12] %0 : !ints
  %4 = tile.addptr %ps, %3 : !halves, !ints
  tile.store %4, %x : !halves
  return
}

// The hint means the runs of the remainder, so it says nothing of each row.
// CHECK-LABEL: func @multiple_of_unproven_runs
// CHECK: <axis = 1, run = 8, width = 1>
func.func @multiple_of_unproven_runs(%p: !half {tile.divisibility = 16}, %n: i32 {tile.divisibility = 16}) {
  %i = tile.arange 0 : !ints
  %ns = tile.splat %n : !ints
  %0 = arith.addi %ns, %i : !ints
  %1 = arith.remsi %0, %ns : !ints
  %2 = tile.hint multiple_of [16] %1 : !ints
  %3 = tile.reshape %2 : !ints -> tensor<64x1xi32>
  %rows = tile.broadcast %3 : tensor<64x1xi32> -> tensor<64x8xi32>
  %j = tile.arange 0 : tensor<8xi32>
  %4 = tile.reshape %j : tensor<8xi32> -> tensor<1x8xi32>
  %columns = tile.broadcast %4 : tensor<1x8xi32> -> tensor<64x8xi32>
  %sum = arith.addi %rows, %columns : tensor<64x8xi32>
  %ps = tile.splat %p : tensor<64x8x!half>
  %at = tile.addptr %ps, %sum : tensor<64x8x!half>, tensor<64x8xi32>
  %x = tile.load %at : tensor<64x8x!half>
  return
}

// CHECK-LABEL: func @the_choice_of_an_axis
// CHECK: <axis = 0, run = 64, width = 1>
// CHECK: <axis = 1, run = 1, width = 1>
// CHECK: <axis = 0, run = 4, width = 2>
func.func @the_choice_of_an_axis(%p: !half, %any: tensor<4x8x1x!half>) {
  %i = tile.arange 0 : !ints
  %ps = tile.splat %p : !halves
  %0 = tile.addptr %ps, %i : !halves, !ints
  %1 = tile.reshape %0 : !halves -> tensor<64x1x!half>
  %2 = tile.broadcast %1 : tensor<64x1x!half> -> tensor<64x8x!half>
  %longest = tile.load %2 : tensor<64x8x!half>
  %last = tile.load %any : tensor<4x8x1x!half>
  %given = tile.load %any {access = #tile.access<axis = 0, run = 4, width = 2>} : tensor<4x8x1x!half>
  return
}

// CHECK-LABEL: func @while_loops_and_assumed_multiples
// CHECK: <axis = 0, run = 64, width = 4>
func.func @while_loops_and_assumed_multiples(%p: !half {tile.divisibility = 16}, %step: i32) {
  %c0 = arith.constant 0 : i32
  %c12 = arith.constant 12 : i32
  %rest = arith.remsi %step, %c12 : i32
  %whole = arith.cmpi eq, %rest, %c0 : i32
  tile.assume %whole
  %i = tile.arange 0 : !ints
  %end = scf.while (%q = %p) : (!half) -> !half {
    %x = tile.load %q : !half
    %more = arith.cmpf oeq, %x, %x : f16
    scf.condition(%more) %q : !half
  } do {
  ^bb0(%q: !half):
    %qs = tile.splat %q : !halves
    %at = tile.addptr %qs, %i : !halves, !ints
    %x = tile.load %at : !halves
    %next = tile.addptr %q, %step : !half, i32
    scf.yield %next : !half
  }
  return
}

// Each eight elements read one row number, so they stay together.
// CHECK-LABEL: func @equal_addresses_load_equal_values
// CHECK: <axis = 0, run = 1, width = 1, repeats = 8>
// CHECK: <axis = 0, run = 8, width = 8>
func.func @equal_addresses_load_equal_values(%p: !half {tile.divisibility = 16}, %table: !tile.ptr<i32>) {
  %c8 = arith.constant dense<8> : !ints
  %i = tile.arange 0 : !ints
  %slot = arith.divsi %i, %c8 : !ints
  %column = arith.remsi %i, %c8 : !ints
  %tables = tile.splat %table : tensor<64x!tile.ptr<i32>>
  %entries = tile.addptr %tables, %slot : tensor<64x!tile.ptr<i32>>, !ints
  %row = tile.load %entries : tensor<64x!tile.ptr<i32>>
  %first = arith.muli %row, %c8 : !ints
  %offset = arith.addi %first, %column : !ints
  %ps = tile.splat %p : !halves
  %at = tile.addptr %ps, %offset : !halves, !ints
  %x = tile.load %at : !halves
  return
}
