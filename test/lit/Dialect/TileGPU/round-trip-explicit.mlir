// RUN: tile-opt %s --verify-roundtrip | FileCheck %s

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!swizzled = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>
!half = !tile_gpu.buffer<f16, #tile_gpu.shared<2x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0], within = 4x8>>
!floats = !tile_gpu.buffer<f32, #tile_gpu.shared<4x4, atom = 1x4, offsets = [[0, 1], [0, 2]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>
!im2col = !tile_gpu.im2col_map<4>
#one_warp = #tile_gpu.layout<32, lanes = [[1], [2], [4], [8], [16]], warps = []>

// CHECK: #tile_gpu.shared<2x8, {{.*}}, within = 4x8>

// CHECK-LABEL: func @views
// CHECK: tile_gpu.with_layout #layout{{[0-9]*}}, %{{[^ ]+}}
// CHECK: tile_gpu.buffer_slice %{{[^ ]+}} at [2, 0]
// CHECK: tile_gpu.buffer_cast %{{[^ ]+}}
// CHECK: tile_gpu.async_dot %{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}} if %{{[^ ]+}}
func.func @views(%x: tensor<32xf32>, %b: !buffer, %s: !swizzled, %c: tensor<64x64xf32>, %if: i1) {
  %y = tile_gpu.with_layout #one_warp, %x : tensor<32xf32>
  %half = tile_gpu.buffer_slice %b at [2, 0] : !buffer -> !half
  %cast = tile_gpu.buffer_cast %b : !buffer -> !floats
  %d = tile_gpu.async_dot %s, %s, %c if %if : !swizzled, !swizzled -> tensor<64x64xf32>
  return
}

// CHECK-LABEL: func @mbarriers
// CHECK: tile_gpu.alloc {manual}
// CHECK: tile_gpu.mbarrier_init %{{[^ ]+}} count 2
// CHECK: tile_gpu.mbarrier_expect %{{[^ ]+}} bytes 4096 if %{{[^ ]+}}
// CHECK: tile_gpu.mbarrier_arrive %{{[^ ]+}} count 1 if %{{[^ ]+}} {each_cta, each_warp}
// CHECK: tile_gpu.mbarrier_track_copies %{{[^ ]+}}
// CHECK: tile_gpu.mbarrier_wait %{{[^ ]+}}, %{{[^ ]+}} if %{{[^ ]+}}
// CHECK: tile_gpu.mbarrier_invalidate %{{[^ ]+}}
func.func @mbarriers(%i: i32, %if: i1) {
  %bar = tile_gpu.alloc {manual} : !bar
  tile_gpu.mbarrier_init %bar count 2 : !bar
  tile_gpu.mbarrier_expect %bar bytes 4096 if %if : !bar
  tile_gpu.mbarrier_arrive %bar count 1 if %if {each_cta, each_warp} : !bar
  tile_gpu.mbarrier_track_copies %bar : !bar
  tile_gpu.mbarrier_wait %bar, %i if %if : !bar
  tile_gpu.mbarrier_invalidate %bar : !bar
  return
}

// CHECK-LABEL: func @copies
// CHECK: tile_gpu.make_map %{{[^ ]+}} [%{{[^ ]+}}, %{{[^ ]+}}] [%{{[^ ]+}}] {fills_nan}
// CHECK: tile_gpu.make_map %{{[^ ]+}} [%{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}}] [%{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}}] {lower = array<i64: -1, -2>, steps = array<i64: 1, 2>, upper = array<i64: 0, -1>}
// CHECK: tile_gpu.tma_load %{{[^ ]+}}[%{{[^ ]+}}, %{{[^ ]+}}], %{{[^ ]+}}, %{{[^ ]+}}
// CHECK: tile_gpu.tma_load %{{[^ ]+}}[%{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}}] offsets [%{{[^ ]+}}, %{{[^ ]+}}], %{{[^ ]+}}, %{{[^ ]+}} if %{{[^ ]+}} {multicast}
// CHECK: tile_gpu.tma_store %{{[^ ]+}}[%{{[^ ]+}}, %{{[^ ]+}}], %{{[^ ]+}} combines add if %{{[^ ]+}}
// CHECK: tile_gpu.tma_store_wait pending 1 {written}
func.func @copies(%p: !tile.ptr<f16>, %i: i32, %s: i64, %o: i16, %if: i1, %bar: !bar, %b: !buffer) {
  %m = tile_gpu.make_map %p [%i, %i] [%s] {fills_nan} : !tile.ptr<f16> -> !tiled
  %w = tile_gpu.make_map %p [%i, %i, %i, %i] [%s, %s, %s] {lower = array<i64: -1, -2>, steps = array<i64: 1, 2>, upper = array<i64: 0, -1>}
      : !tile.ptr<f16> -> !im2col
  tile_gpu.tma_load %m[%i, %i], %bar, %b : !tiled, !bar, !buffer
  tile_gpu.tma_load %w[%i, %i, %i, %i] offsets [%o, %o], %bar, %b if %if {multicast} : !im2col, !bar, !buffer
  tile_gpu.tma_store %m[%i, %i], %b combines add if %if : !tiled, !buffer
  tile_gpu.tma_store_wait pending 1 {written}
  return
}

// CHECK-LABEL: func @roles
// CHECK:      = tile_gpu.roles warps [4, 1] registers [232, 40] -> i32 {
// CHECK-NEXT:   tile_gpu.end_role %arg0 : i32
// CHECK-COUNT-2: }, {
func.func @roles(%i: i32) {
  %r = tile_gpu.roles warps [4, 1] registers [232, 40] -> i32
      { tile_gpu.end_role %i : i32 }, { tile_gpu.end_role }, { tile_gpu.end_role }
  return
}
