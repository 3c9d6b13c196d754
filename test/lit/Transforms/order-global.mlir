// RUN: tile-opt %s --tile-annotate-accesses --tile-gpu-set-target --tile-gpu-assign-layouts --tile-gpu-order-global \
// RUN:   | FileCheck %s --implicit-check-not=tile_gpu.barrier

!pointer = !tile.ptr<i32>
!pointers = tensor<128x!pointer>
!ints = tensor<128xi32>

// CHECK-LABEL: func @a_shifted_load_waits_for_the_store
// CHECK:      tile.store
// CHECK:      tile_gpu.barrier
// CHECK-NEXT: tile.load
func.func @a_shifted_load_waits_for_the_store(%base: !pointer) {
  %i = tile.arange 0 : !ints
  %j = tile.arange 1 : !ints
  %start = tile.splat %base : !pointers
  %p = tile.addptr %start, %i : !pointers, !ints
  %q = tile.addptr %start, %j : !pointers, !ints
  tile.store %p, %i : !pointers
  %x = tile.load %q : !pointers
  return
}

// CHECK-LABEL: func @other_arguments_are_not_ordered
func.func @other_arguments_are_not_ordered(%a: !pointer, %b: !pointer) {
  %i = tile.arange 0 : !ints
  %p = tile.splat %a : !pointers
  %q = tile.splat %b : !pointers
  tile.store %p, %i : !pointers
  %x = tile.load %q : !pointers
  return
}

// CHECK-LABEL: func @whole_blocks_in_place_are_free
func.func @whole_blocks_in_place_are_free(%base: !pointer, %n: i32) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 128 : i32
  %i = tile.arange 0 : !ints
  scf.for %at = %zero to %n step %step : i32 {
    %block = tile.addptr %base, %at : !pointer, i32
    %start = tile.splat %block : !pointers
    %p = tile.addptr %start, %i : !pointers, !ints
    %x = tile.load %p : !pointers
    tile.store %p, %x : !pointers
  }
  return
}

// CHECK-LABEL: func @overlapping_blocks_meet_across_iterations
// CHECK:      scf.for
// CHECK:      tile_gpu.barrier
// CHECK-NEXT: tile.load
func.func @overlapping_blocks_meet_across_iterations(%base: !pointer, %n: i32) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 64 : i32
  %i = tile.arange 0 : !ints
  scf.for %at = %zero to %n step %step : i32 {
    %block = tile.addptr %base, %at : !pointer, i32
    %start = tile.splat %block : !pointers
    %p = tile.addptr %start, %i : !pointers, !ints
    %x = tile.load %p : !pointers
    tile.store %p, %x : !pointers
  }
  return
}

// CHECK-LABEL: func @every_thread_reads_a_scalar_that_one_writes
// CHECK:      tile.load
// CHECK-NEXT: tile_gpu.barrier
// CHECK-NEXT: tile.store
// CHECK-NEXT: tile.store
func.func @every_thread_reads_a_scalar_that_one_writes(%p: !pointer) {
  %x = tile.load %p : !pointer
  tile.store %p, %x : !pointer
  tile.store %p, %x : !pointer
  return
}

// CHECK-LABEL: func @a_release_covers_every_threads_stores
// CHECK:      tile.atomic add relaxed
// CHECK-NEXT: tile_gpu.barrier
// CHECK-NEXT: tile.atomic add release
func.func @a_release_covers_every_threads_stores(%data: !pointer, %flag: !pointer, %one: i32) {
  %i = tile.arange 0 : !ints
  %p = tile.splat %data : !pointers
  tile.store %p, %i : !pointers
  %a = tile.atomic add relaxed gpu %flag, %one : !pointer
  %b = tile.atomic add release gpu %flag, %one : !pointer
  return
}
