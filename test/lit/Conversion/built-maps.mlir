// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-set-target=num-warps=1 \
// RUN:   --tile-gpu-build-maps --tile-gpu-allocate-shared --tile-gpu-to-llvm | FileCheck %s

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!buffer = !tile_gpu.buffer<bf16, #tile_gpu.shared<32x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>

// The kernel takes scratch memory in place of a map. Dimensions count from the innermost.
// CHECK-LABEL: @built(%arg0: !llvm.ptr<1>, %arg1: i32, %arg2: i64, %arg3: i64)
// CHECK: tensormap.replace.tile.global_address.shared::cta.b1024.b64
// CHECK-SAME: rank.shared::cta.b1024.b32 [$1 + 0], 1;
// CHECK-SAME: box_dim.shared::cta.b1024.b32 [$1 + 0], 0, 64;
// CHECK-SAME: global_stride.shared::cta.b1024.b64 [$1 + 0], 0, $
// CHECK-SAME: box_dim.shared::cta.b1024.b32 [$1 + 0], 1, 32;
// CHECK-SAME: elemtype.shared::cta.b1024.b32 [$1 + 0], 10;
// CHECK-SAME: swizzle_mode.shared::cta.b1024.b32 [$1 + 0], 3;
// CHECK: tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned
// CHECK: fence.proxy.tensormap::generic.acquire.gpu
// CHECK: cp.async.bulk.tensor.2d
// CHECK: trap;
func.func @built(%p: !tile.ptr<bf16>, %n: i32, %s: i64) {
  %id = tile.program_id 0
  %bar = tile_gpu.alloc : !bar
  %b = tile_gpu.alloc : !buffer
  %m = tile_gpu.make_map %p [%id, %n] [%s] : !tile.ptr<bf16> -> !tile_gpu.tiled_map<2>
  tile_gpu.tma_load %m[%n, %n], %bar, %b : !tile_gpu.tiled_map<2>, !bar, !buffer
  tile_gpu.free %b : !buffer
  tile_gpu.free %bar : !bar
  return
}

// -----

!small = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
func.func @small_staging(%p: !tile.ptr<f16>, %n: i32, %b: !small) {
  %m = tile_gpu.make_map %p [%n] [] : !tile.ptr<f16> -> !tile_gpu.tiled_map<1>
  // expected-error @below {{needs a buffer of 128 bytes, aligned to its size}}
  tile_gpu.build_map %m, %b : !tile_gpu.tiled_map<1>, !small
  return
}

// -----

!small = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
func.func @given_map(%m: !tile_gpu.tiled_map<1>, %b: !small) {
  // expected-error @below {{needs the result of a 'tile_gpu.make_map'}}
  tile_gpu.build_map %m, %b : !tile_gpu.tiled_map<1>, !small
  return
}
