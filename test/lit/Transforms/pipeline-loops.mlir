// RUN: tile-opt %s --tile-gpu-pipeline-loops --verify-diagnostics | FileCheck %s

!pointers = tensor<64x!tile.ptr<i32>>
!ints = tensor<64xi32>
!buffer = !tile_gpu.buffer<i32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
#wide = #tile.access<axis = 0, run = 64, width = 4>

// Copies that run ahead are masked, since their iteration may not exist.
// CHECK-LABEL: func @three_stages_copy_two_iterations_ahead
// CHECK:         %[[RING:.*]] = tile_gpu.alloc slots {{[23]}}
// CHECK-COUNT-2: tile_gpu.async_copy %{{.*}} mask
// CHECK-NOT:     tile_gpu.async_copy
// CHECK:         scf.for
// CHECK-DAG:       tile_gpu.shared_load
// CHECK-DAG:       tile_gpu.async_copy %{{.*}} mask
// CHECK-DAG:       tile_gpu.next_slot
// CHECK:           scf.yield
// CHECK:         tile_gpu.free %[[RING]]
func.func @three_stages_copy_two_iterations_ahead(%start: !pointers, %by: !ints, %lo: i32, %hi: i32, %step: i32) {
  %r = scf.for %i = %lo to %hi step %step iter_args(%p = %start) -> !pointers : i32 {
    %b = tile_gpu.alloc : !buffer
    tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
    %x = tile_gpu.shared_load %b : !buffer -> !ints
    tile_gpu.free %b : !buffer
    %next = tile.addptr %p, %by : !pointers, !ints
    scf.yield %next : !pointers
  } {tile.num_stages = 3 : i32}
  return
}

// With one iteration of lead, the pointer that the old loop returned is the one that starts at %arg0.
// CHECK-LABEL: func @a_result_does_not_overshoot
// CHECK: %[[R:.*]]:3 = scf.for {{.*}} iter_args(%{{.*}} = %{{.*}}, %{{.*}} = %{{.*}}, %{{.*}} = %arg0)
// CHECK: tile.store %[[R]]#2,
func.func @a_result_does_not_overshoot(%start: !pointers, %by: !ints, %lo: i32, %hi: i32, %step: i32) {
  %r = scf.for %i = %lo to %hi step %step iter_args(%p = %start) -> !pointers : i32 {
    %b = tile_gpu.alloc : !buffer
    tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
    %x = tile_gpu.shared_load %b : !buffer -> !ints
    tile_gpu.free %b : !buffer
    %next = tile.addptr %p, %by : !pointers, !ints
    scf.yield %next : !pointers
  } {tile.num_stages = 2 : i32}
  tile.store %r, %by : !pointers
  return
}

// CHECK-LABEL: func @an_index_load_runs_ahead_masked
// CHECK: tile.load %{{.*}} mask
// CHECK: scf.for
// CHECK: tile.load %{{.*}} mask
func.func @an_index_load_runs_ahead_masked(%table: !tile.ptr<i32>, %base: !pointers, %lo: i32, %hi: i32, %step: i32) {
  scf.for %i = %lo to %hi step %step : i32 {
    %entry = tile.addptr %table, %i : !tile.ptr<i32>, i32
    %index = tile.load %entry : !tile.ptr<i32>
    %by = tile.splat %index : !ints
    %p = tile.addptr %base, %by : !pointers, !ints
    %b = tile_gpu.alloc : !buffer
    tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
    %x = tile_gpu.shared_load %b : !buffer -> !ints
    tile_gpu.free %b : !buffer
  } {tile.num_stages = 2 : i32}
  return
}

// Past the last iteration the divisor is zero, and LLVM may assume that no divisor is.
// CHECK-LABEL: func @a_missing_iteration_divides_by_one
// CHECK: %[[FIRST:.*]] = arith.select
// CHECK: arith.divsi %{{.*}}, %[[FIRST]]
// CHECK: scf.for
// CHECK: %[[LATER:.*]] = arith.select
// CHECK: arith.divsi %{{.*}}, %[[LATER]]
// CHECK: arith.remsi %{{.*}}, %arg3
func.func @a_missing_iteration_divides_by_one(%base: !pointers, %lo: i32, %hi: i32, %step: i32) {
  scf.for %i = %lo to %hi step %step : i32 {
    %left = arith.subi %hi, %i : i32
    %share = arith.divsi %hi, %left : i32
    %index = arith.remsi %share, %step : i32
    %by = tile.splat %index : !ints
    %p = tile.addptr %base, %by : !pointers, !ints
    %b = tile_gpu.alloc : !buffer
    tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
    %x = tile_gpu.shared_load %b : !buffer -> !ints
    tile_gpu.free %b : !buffer
  } {tile.num_stages = 2 : i32}
  return
}

// CHECK-LABEL: func @a_loop_may_count_in_index
// CHECK: tile_gpu.async_copy
// CHECK: scf.for
func.func @a_loop_may_count_in_index(%p: !pointers, %lo: index, %hi: index, %step: index) {
  scf.for %i = %lo to %hi step %step {
    %b = tile_gpu.alloc : !buffer
    tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
    tile_gpu.free %b : !buffer
  } {tile.num_stages = 3 : i32}
  return
}

// CHECK-LABEL: func @one_stage_changes_nothing
// CHECK-NEXT: scf.for
// CHECK-NEXT: tile_gpu.alloc :
func.func @one_stage_changes_nothing(%p: !pointers, %n: i32) {
  scf.for %i = %n to %n step %n : i32 {
    %b = tile_gpu.alloc : !buffer
    tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
    tile_gpu.free %b : !buffer
  } {tile.num_stages = 1 : i32}
  return
}

// CHECK-LABEL: func @a_copy_does_not_pass_a_store
// CHECK-NEXT: scf.for
func.func @a_copy_does_not_pass_a_store(%p: !pointers, %q: !pointers, %n: i32) {
  // expected-remark @below {{this loop is not pipelined: it has a store or barrier that its loads may not pass}}
  scf.for %i = %n to %n step %n : i32 {
    %b = tile_gpu.alloc : !buffer
    tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
    %x = tile_gpu.shared_load %b : !buffer -> !ints
    tile_gpu.free %b : !buffer
    tile.store %q, %x : !pointers
  } {tile.num_stages = 3 : i32}
  return
}

// CHECK-LABEL: func @a_pointer_chase_cannot_run_ahead
// CHECK-NEXT: scf.for
func.func @a_pointer_chase_cannot_run_ahead(%start: !pointers, %n: i32) {
  // expected-remark @below {{this loop is not pipelined: its addresses depend on its own results}}
  %r = scf.for %i = %n to %n step %n iter_args(%p = %start) -> !pointers : i32 {
    %b = tile_gpu.alloc : !buffer
    tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
    %x = tile_gpu.shared_load %b : !buffer -> !ints
    tile_gpu.free %b : !buffer
    %next = tile.addptr %p, %x : !pointers, !ints
    scf.yield %next : !pointers
  } {tile.num_stages = 3 : i32}
  return
}
