// RUN: tile-opt %s --tile-gpu-set-target=target=sm_90a --tile-gpu-select-mma --tile-gpu-split-operands \
// RUN:   --tile-gpu-place-waits | FileCheck %s

!sums = tensor<64x64xf32>
!rows = tensor<64x256xf16>
!columns = tensor<256x64xf16>

// CHECK-LABEL: func @parts_need_no_wait_for_their_registers
// CHECK:      scf.for
// CHECK-NEXT:   arith.mulf
// CHECK-NEXT:   tile_gpu.mma {{.*}} {parts = 4 : i32}
// CHECK-NEXT:   scf.yield
func.func @parts_need_no_wait_for_their_registers(%a: !rows, %b: !columns, %c: !sums, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> !sums : i32 {
    %x = arith.mulf %a, %a : !rows
    %d = tile.dot %x, %b, %acc : !rows, !columns -> !sums
    scf.yield %d : !sums
  }
  return
}

// CHECK-LABEL: func @a_loop_that_reads_its_sum
// CHECK-NOT: parts
func.func @a_loop_that_reads_its_sum(%a: !rows, %b: !columns, %c: !sums, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> !sums : i32 {
    %x = arith.mulf %a, %a : !rows
    %d = tile.dot %x, %b, %acc : !rows, !columns -> !sums
    %e = arith.mulf %d, %d : !sums
    scf.yield %e : !sums
  }
  return
}

// CHECK-LABEL: func @one_step
// CHECK-NOT: parts
func.func @one_step(%a: tensor<64x16xf16>, %b: tensor<16x64xf16>, %c: !sums, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> !sums : i32 {
    %x = arith.mulf %a, %a : tensor<64x16xf16>
    %d = tile.dot %x, %b, %acc : tensor<64x16xf16>, tensor<16x64xf16> -> !sums
    scf.yield %d : !sums
  }
  return
}
