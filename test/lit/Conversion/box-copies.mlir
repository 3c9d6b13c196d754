// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-set-target=num-warps=1 \
// RUN:   --tile-gpu-place-waits --tile-gpu-count-groups --tile-gpu-allocate-shared --tile-gpu-to-llvm | FileCheck %s

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>

// Two copies make one group, with one arrival, and the free waits for it.
// CHECK-LABEL: @both_modes(
// CHECK: mbarrier.init.shared::cta.b64
// CHECK: mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [{{.*}}], 8192;
// CHECK: cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
// CHECK-NOT: mbarrier.arrive
// CHECK: mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [{{.*}}], 8192;
// CHECK: cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes
// CHECK: mbarrier.arrive.shared::cta.b64
// CHECK: mbarrier.try_wait.parity
func.func @both_modes(%if: i1, %p: !tile.ptr<f16>, %i: i32, %s: i64, %tap: i16) {
  %tiled = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
  %walked = tile_gpu.make_map %p [%i, %i, %i] [%s, %s] {lower = array<i64: -1>, upper = array<i64: -1>, steps = array<i64: 1>}
      : !tile.ptr<f16> -> !tile_gpu.im2col_map<3>
  %a = tile_gpu.alloc : !buffer
  %b = tile_gpu.alloc : !buffer
  tile_gpu.box_copy %tiled[%i, %i], %a if %if : !tile_gpu.tiled_map<2>, !buffer
  tile_gpu.box_copy %walked[%i, %i, %i] offsets [%tap], %b : !tile_gpu.im2col_map<3>, !buffer
  tile_gpu.free %a : !buffer
  tile_gpu.free %b : !buffer
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
func.func @ring_of_three() {
  %ring = tile_gpu.alloc slots 3 : !bar
  // expected-error @below {{needs a ring whose size is a power of two}}
  tile_gpu.count_groups %ring : !bar
  tile_gpu.free %ring : !bar
  return
}

// -----

func.func @one_coordinate(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
  %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
  %all = tile.splat %p : tensor<8x8x!tile.ptr<f16>>
  // expected-error @below {{needs 2 coordinates, but has 1}}
  %q = tile_gpu.box_pointers %all, %m[%i] : tensor<8x8x!tile.ptr<f16>>, !tile_gpu.tiled_map<2>
  return
}
