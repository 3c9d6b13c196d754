// RUN: tile-opt %s --tile-gpu-place-waits | FileCheck %s --implicit-check-not=_wait

!pointers = tensor<64x!tile.ptr<i32>>
!ints = tensor<64xi32>
!buffer = !tile_gpu.buffer<i32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
#wide = #tile.access<axis = 0, run = 64, width = 4>
!square = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64, atom = 8x8,
    offsets = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], order = [0, 1]>>
!halves = tensor<64x64xf16>
!sums = tensor<64x64xf32>
#acc = #tile_gpu.layout<64x64, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = [[16, 0], [32, 0]]>

// CHECK-LABEL: func @neighbouring_copies_share_a_group
// CHECK:      tile_gpu.async_copy
// CHECK-NEXT: tile_gpu.async_copy
// CHECK-NEXT: tile_gpu.copy_commit
// CHECK-NEXT: tile_gpu.copy_wait pending 0
// CHECK-NEXT: tile_gpu.shared_load
func.func @neighbouring_copies_share_a_group(%p: !pointers) {
  %a = tile_gpu.alloc : !buffer
  %b = tile_gpu.alloc : !buffer
  tile_gpu.async_copy %p, %a {access = #wide} : !pointers, !buffer
  tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
  %x = tile_gpu.shared_load %a : !buffer -> !ints
  %y = tile_gpu.shared_load %b : !buffer -> !ints
  tile_gpu.free %a : !buffer
  tile_gpu.free %b : !buffer
  return
}

// CHECK-LABEL: func @a_ring_leaves_later_slots_in_flight
// CHECK:      scf.for
// CHECK:        tile_gpu.copy_wait pending 1
// CHECK-NEXT:   tile_gpu.shared_load
// CHECK:      tile_gpu.copy_wait pending 0
// CHECK-NEXT: tile_gpu.free
func.func @a_ring_leaves_later_slots_in_flight(%p: !pointers, %start: i32, %n: i32) {
  %ring = tile_gpu.alloc slots 3 : !buffer
  %first = tile_gpu.slot %ring[%start + 0] : !buffer
  %second = tile_gpu.slot %ring[%start + 1] : !buffer
  tile_gpu.async_copy %p, %first {access = #wide} : !pointers, !buffer
  tile_gpu.async_copy %p, %second {access = #wide} : !pointers, !buffer
  %r = scf.for %i = %n to %n step %n iter_args(%slot = %start) -> i32 : i32 {
    %now = tile_gpu.slot %ring[%slot + 0] : !buffer
    %later = tile_gpu.slot %ring[%slot + 2] : !buffer
    %x = tile_gpu.shared_load %now : !buffer -> !ints
    tile_gpu.async_copy %p, %later {access = #wide} : !pointers, !buffer
    %next = tile_gpu.next_slot %slot of 3
    scf.yield %next : i32
  }
  tile_gpu.free %ring : !buffer
  return
}

// CHECK-LABEL: func @a_copy_in_a_branch_may_not_have_run
// CHECK:      tile_gpu.copy_wait pending 0
// CHECK-NEXT: tile_gpu.shared_load
func.func @a_copy_in_a_branch_may_not_have_run(%p: !pointers, %c: i1) {
  %a = tile_gpu.alloc : !buffer
  %b = tile_gpu.alloc : !buffer
  tile_gpu.async_copy %p, %a {access = #wide} : !pointers, !buffer
  scf.if %c {
    tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
  }
  %x = tile_gpu.shared_load %a : !buffer -> !ints
  tile_gpu.free %a : !buffer
  tile_gpu.free %b : !buffer
  return
}

// CHECK-LABEL: func @a_store_waits_for_a_copy_that_it_may_alias
// CHECK:      tile_gpu.copy_wait pending 0
// CHECK-NEXT: tile.store
func.func @a_store_waits_for_a_copy_that_it_may_alias(%p: !pointers, %q: !pointers, %x: !ints) {
  %b = tile_gpu.alloc : !buffer
  tile_gpu.async_copy %p, %b {access = #wide} : !pointers, !buffer
  tile.store %q, %x : !pointers
  tile_gpu.free %b : !buffer
  return
}

// CHECK-LABEL: func @a_result_is_awaited_at_its_first_use
// CHECK:      %[[D:.*]] = tile_gpu.mma
// CHECK-NEXT: %[[E:.*]] = tile_gpu.mma {{.*}} %[[D]] :
// CHECK-NEXT: %[[F:.*]] = tile_gpu.mma
// CHECK-NEXT: %[[READY:.*]] = tile_gpu.mma_wait pending 1, %[[E]]
// CHECK-NEXT: arith.negf %[[READY]]
// CHECK-NEXT: tile_gpu.mma_wait pending 0, %[[F]]
func.func @a_result_is_awaited_at_its_first_use(%b: !square, %c: !sums) {
  %d = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %b, %b, %c : !square, !square -> !sums
  %e = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %b, %b, %d : !square, !square -> !sums
  %f = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %b, %b, %c : !square, !square -> !sums
  %g = arith.negf %e : !sums
  return
}

// CHECK-LABEL: func @an_accumulator_stays_in_flight_round_its_loop
// CHECK:      %[[R:.*]] = scf.for
// CHECK-NEXT:   tile_gpu.mma
// CHECK-NEXT:   scf.yield
// CHECK:      tile_gpu.mma_wait pending 0, %[[R]]
// CHECK:      arith.negf
func.func @an_accumulator_stays_in_flight_round_its_loop(%b: !square, %c: !sums, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> !sums : i32 {
    %d = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %b, %b, %acc : !square, !square -> !sums
    scf.yield %d : !sums
  }
  %g = arith.negf %r : !sums
  return
}

// CHECK-LABEL: func @an_operand_in_registers_is_not_rewritten_in_flight
// CHECK:      scf.for
// CHECK:        tile_gpu.mma_wait pending 0
// CHECK-NEXT:   arith.negf
// CHECK:      tile_gpu.mma_wait pending 0
func.func @an_operand_in_registers_is_not_rewritten_in_flight(%x: !halves, %b: !square, %c: !sums, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> !sums : i32 {
    %a = arith.negf %x : !halves
    %d = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %a, %b, %acc : !halves, !square -> !sums
    scf.yield %d : !sums
  }
  return
}

// CHECK-LABEL: func @a_buffer_is_not_rewritten_in_flight
// CHECK:      tile_gpu.mma_wait pending 0
// CHECK-NEXT: tile_gpu.shared_store
// CHECK:      tile_gpu.mma_wait pending 0
func.func @a_buffer_is_not_rewritten_in_flight(%x: !halves, %c: !sums) {
  %b = tile_gpu.alloc : !square
  %d = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %b, %b, %c : !square, !square -> !sums
  tile_gpu.shared_store %x, %b : !halves, !square
  tile_gpu.free %b : !square
  return
}
