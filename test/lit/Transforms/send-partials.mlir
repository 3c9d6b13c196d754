// RUN: tile-opt %s --tile-gpu-set-target=num-ctas=2 --tile-gpu-split-reductions --tile-gpu-send-partials | FileCheck %s
// RUN: tile-opt %s --tile-gpu-set-target=num-ctas=2 --tile-gpu-split-reductions --tile-gpu-send-partials \
// RUN:   --tile-gpu-expand-conversions --tile-gpu-allocate-shared --tile-gpu-insert-barriers --tile-gpu-to-llvm \
// RUN:   | FileCheck %s --check-prefix=LLVM

#row = #tile_gpu.layout<192, lanes = [[1], [2], [4], [8], [16]], warps = [[32], [64]], ctas = [[128]]>
!row = tensor<192xi32, #row>
!short = tensor<192xi16, #row>
!pointers = tensor<192x!tile.ptr<i32>, #row>

// Two warps hold only holes, and send them all the same: 2 x 8 words in all.
// CHECK-LABEL: func @two_reductions_share_an_mbarrier
// CHECK:      tile_gpu.mbarrier_init %[[BAR:.*]] count 1
// CHECK:      tile_gpu.cluster_arrive
// CHECK:      tile.load
// CHECK:      tile_gpu.cluster_wait
// CHECK-NEXT: tile_gpu.mbarrier_expect %[[BAR]] bytes 64
// CHECK:      tile_gpu.shared_send %{{.*}}, %[[FIRST:[0-9]+]], %[[BAR]]
// CHECK-NEXT: tile_gpu.shared_send %{{.*}}, %[[SECOND:[0-9]+]], %[[BAR]]
// CHECK-NEXT: tile_gpu.mbarrier_wait %[[BAR]]
// CHECK:      tile_gpu.shared_load %[[FIRST]]
// CHECK:      tile_gpu.shared_load %[[SECOND]]

// LLVM-LABEL:   llvm.func ptx_kernelcc @two_reductions_share_an_mbarrier
// LLVM:         barrier.cluster.arrive.relaxed
// LLVM:         ld.global
// LLVM:         barrier.cluster.wait
// LLVM-COUNT-2: st.async.shared::cluster.mbarrier::complete_tx::bytes.b32
// LLVM-NOT:     barrier.c
// LLVM:         llvm.return
func.func @two_reductions_share_an_mbarrier(%base: !tile.ptr<i32>) {
  %p = tile.splat %base : !pointers
  %x = tile.load %p : !pointers
  %high = tile.reduce %x axis 0 : !row -> i32 {
  ^bb0(%a: i32, %b: i32):
    %c = arith.maxsi %a, %b : i32
    tile.yield %c : i32
  }
  %low = tile.reduce %x axis 0 : !row -> i32 {
  ^bb0(%a: i32, %b: i32):
    %c = arith.minsi %a, %b : i32
    tile.yield %c : i32
  }
  return
}

// The wait comes before anything that may need a barrier of the cluster.
// CHECK-LABEL: func @after_a_store
// CHECK:      tile_gpu.cluster_wait
// CHECK-NEXT: tile_gpu.mbarrier_expect
// CHECK-NEXT: tile.store
// CHECK:      tile_gpu.shared_send
func.func @after_a_store(%base: !tile.ptr<i32>, %n: i32) {
  %x = tile.arange 0 : !row
  tile.store %base, %n : !tile.ptr<i32>
  %r = tile.reduce %x axis 0 : !row -> i32 {
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    tile.yield %c : i32
  }
  return
}

// CHECK-LABEL: func @not_in_a_loop_nor_of_narrow_elements
// CHECK-NOT: tile_gpu.shared_send
func.func @not_in_a_loop_nor_of_narrow_elements(%n: i32) {
  %x = tile.arange 0 : !row
  scf.for %i = %n to %n step %n : i32 {
    %r = tile.reduce %x axis 0 : !row -> i32 {
    ^bb0(%a: i32, %b: i32):
      %c = arith.addi %a, %b : i32
      tile.yield %c : i32
    }
  }
  %y = arith.trunci %x : !row to !short
  %r = tile.reduce %y axis 0 : !short -> i16 {
  ^bb0(%a: i16, %b: i16):
    %c = arith.addi %a, %b : i16
    tile.yield %c : i16
  }
  return
}
