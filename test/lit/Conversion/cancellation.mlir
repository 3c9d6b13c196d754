// RUN: tile-opt %s --tile-gpu-set-target=target=sm_100a --tile-gpu-to-llvm \
// RUN:   | FileCheck %s --implicit-check-not=multicast
// RUN: tile-opt %s --tile-gpu-set-target="target=sm_120a num-ctas=2" --tile-gpu-to-llvm \
// RUN:   | FileCheck %s --check-prefix=CLUSTER
// RUN: not tile-opt %s --tile-gpu-set-target=target=sm_90a --tile-gpu-prepare-explicit 2>&1 \
// RUN:   | FileCheck %s --check-prefix=HOPPER

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!answer = !tile_gpu.buffer<i64, #tile_gpu.shared<2, atom = 2, offsets = [[1]], order = [0]>>

// The ids are read only where there is a program.
// CHECK: elect.sync
// CHECK: clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128
// CHECK: fence.proxy.async
// CHECK: query_cancel.is_canceled.pred.b128 $0,
// CHECK-COUNT-3: @$0 clusterlaunchcontrol.query_cancel.get_first_ctaid

// CLUSTER: clusterlaunchcontrol.try_cancel{{.*}}.multicast::cluster::all.b128
// CLUSTER: get_first_ctaid::x
// CLUSTER: llvm.udiv

// HOPPER: error: {{.*}}sm_90a
func.func @take_over() {
  %bar = tile_gpu.alloc {manual, offset = 0} : !bar
  %answer = tile_gpu.alloc {manual, offset = 16} : !answer
  tile_gpu.try_cancel %answer, %bar : !answer, !bar
  %got, %x, %y, %z = tile_gpu.read_cancelled %answer : !answer
  return
}
