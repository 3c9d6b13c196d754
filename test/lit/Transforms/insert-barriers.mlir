// RUN: tile-opt %s --tile-gpu-set-target --tile-gpu-insert-barriers --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=tile_gpu.barrier --implicit-check-not=async_fence

!pointers = tensor<64x!tile.ptr<i32>>
!ints = tensor<64xi32>
!buffer = !tile_gpu.buffer<i32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
#wide = #tile.access<axis = 0, run = 64, width = 4>
!square = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64, atom = 8x8,
    offsets = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], order = [0, 1]>>
!halves = tensor<64x64xf16>
!sums = tensor<64x64xf32>
#acc = #tile_gpu.layout<64x64, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = [[16, 0], [32, 0]]>

// CHECK-LABEL: func @one_barrier_serves_two_reads
// CHECK:      tile_gpu.shared_store
// CHECK-NEXT: tile_gpu.barrier
func.func @one_barrier_serves_two_reads(%x: !ints, %b: !buffer) {
  tile_gpu.shared_store %x, %b : !ints, !buffer
  %y = tile_gpu.shared_load %b : !buffer -> !ints
  %z = tile_gpu.shared_load %b : !buffer -> !ints
  return
}

// CHECK-LABEL: func @the_users_barrier_counts
func.func @the_users_barrier_counts(%x: !ints, %b: !buffer) {
  tile_gpu.shared_store %x, %b : !ints, !buffer
  tile.barrier
  %y = tile_gpu.shared_load %b : !buffer -> !ints
  return
}

// CHECK-LABEL: func @buffers_meet_only_where_their_bytes_do
// CHECK:      tile_gpu.shared_store
// CHECK:      tile_gpu.barrier
// CHECK-NEXT: tile_gpu.shared_store
func.func @buffers_meet_only_where_their_bytes_do(%x: !ints) {
  %a = tile_gpu.alloc {offset = 256} : !buffer
  %y = tile_gpu.shared_load %a : !buffer -> !ints
  tile_gpu.free %a : !buffer
  %beside = tile_gpu.alloc {offset = 0} : !buffer
  tile_gpu.shared_store %x, %beside : !ints, !buffer
  tile_gpu.free %beside : !buffer
  %over = tile_gpu.alloc {offset = 496} : !buffer
  tile_gpu.shared_store %x, %over : !ints, !buffer
  tile_gpu.free %over : !buffer
  return
}

// CHECK-LABEL: func @the_next_iteration_conflicts_too
// CHECK:      scf.for
// CHECK-NEXT: tile_gpu.barrier
// CHECK-NEXT: tile_gpu.shared_store
// CHECK-NEXT: tile_gpu.barrier
func.func @the_next_iteration_conflicts_too(%x: !ints, %b: !buffer, %n: i32) {
  scf.for %i = %n to %n step %n : i32 {
    tile_gpu.shared_store %x, %b : !ints, !buffer
    %y = tile_gpu.shared_load %b : !buffer -> !ints
  }
  return
}

// CHECK-LABEL: func @a_while_loop_conflicts_with_itself
// CHECK:      tile_gpu.barrier
// CHECK-NEXT: tile_gpu.shared_load
// CHECK:      tile_gpu.barrier
// CHECK-NEXT: tile_gpu.shared_store
func.func @a_while_loop_conflicts_with_itself(%x: !ints, %b: !buffer, %c: i1) {
  scf.while : () -> () {
    %y = tile_gpu.shared_load %b : !buffer -> !ints
    scf.condition(%c)
  } do {
    tile_gpu.shared_store %x, %b : !ints, !buffer
    scf.yield
  }
  return
}

// CHECK-LABEL: func @an_earlier_write_is_settled_outside_the_loop
// CHECK:      tile_gpu.barrier
// CHECK-NEXT: scf.for
func.func @an_earlier_write_is_settled_outside_the_loop(%x: !ints, %b: !buffer, %n: i32) {
  tile_gpu.shared_store %x, %b : !ints, !buffer
  scf.for %i = %n to %n step %n : i32 {
    %y = tile_gpu.shared_load %b : !buffer -> !ints
  }
  return
}

// CHECK-LABEL: func @a_barrier_that_may_be_skipped_does_not_count
// CHECK:      tile_gpu.barrier
// CHECK-NEXT: tile_gpu.shared_load
func.func @a_barrier_that_may_be_skipped_does_not_count(%x: !ints, %b: !buffer, %c: i1) {
  tile_gpu.shared_store %x, %b : !ints, !buffer
  scf.if %c {
    tile.barrier
  }
  %y = tile_gpu.shared_load %b : !buffer -> !ints
  return
}

// CHECK-LABEL: func @slots_differ_only_under_one_index
// CHECK:      tile_gpu.shared_load
// CHECK-NEXT: tile_gpu.barrier
func.func @slots_differ_only_under_one_index(%x: !ints, %i: i32, %j: i32) {
  %ring = tile_gpu.alloc slots 2 {offset = 0} : !buffer
  %a = tile_gpu.slot %ring[%i + 0] : !buffer
  %b = tile_gpu.slot %ring[%i + 1] : !buffer
  %any = tile_gpu.slot %ring[%j + 1] : !buffer
  tile_gpu.shared_store %x, %a : !ints, !buffer
  %y = tile_gpu.shared_load %b : !buffer -> !ints
  %z = tile_gpu.shared_load %any : !buffer -> !ints
  tile_gpu.free %ring : !buffer
  return
}

// CHECK-LABEL: func @a_copy_counts_from_its_wait
// CHECK:      tile_gpu.copy_wait
// CHECK-NEXT: tile_gpu.barrier
func.func @a_copy_counts_from_its_wait(%p: !pointers, %b: !buffer) {
  tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
  tile_gpu.copy_commit
  tile.barrier
  tile_gpu.copy_wait pending 0
  %y = tile_gpu.shared_load %b : !buffer -> !ints
  return
}

// CHECK-LABEL: func @a_fence_hands_a_write_to_the_matrix_unit
// CHECK:      tile_gpu.shared_store
// CHECK-NEXT: tile_gpu.async_fence
// CHECK-NEXT: tile_gpu.barrier
// CHECK-NEXT: tile_gpu.mma
func.func @a_fence_hands_a_write_to_the_matrix_unit(%x: !halves, %c: !sums) {
  %b = tile_gpu.alloc {offset = 0} : !square
  tile_gpu.shared_store %x, %b : !halves, !square
  %d = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %b, %b, %c : !square, !square -> !sums
  %e = tile_gpu.mma_wait pending 0, %d : !sums
  tile_gpu.free %b : !square
  return
}

// -----

!buffer = !tile_gpu.buffer<i32, #tile_gpu.shared<4, atom = 1, offsets = [], order = [0]>>

func.func @not_allocated() {
  // expected-error @below {{has no offset; run --tile-gpu-allocate-shared first}}
  %b = tile_gpu.alloc : !buffer
  tile_gpu.free %b : !buffer
  return
}
