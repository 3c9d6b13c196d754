// RUN: tile-opt %s --verify-roundtrip --mlir-print-local-scope | FileCheck %s

#row = #tile_gpu.layout<48, lanes = [[1], [2], [4], [8], [16]], warps = [[32]]>
#other = #tile_gpu.layout<48, lanes = [[0], [2]], warps = [], ctas = [[16]]>
!tile = tensor<48xf32, #row>
!pointers = tensor<48x!tile.ptr<f32>, #row>
!parts = tensor<2xf32, #tile_gpu.layout<2, lanes = [[0], [0], [0], [0], [0]], warps = [[1]]>>
!totals = tensor<2xf32, #tile_gpu.layout<2, lanes = [[0], [0], [0], [0], [0]], warps = [[0]]>>
!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<32, atom = 4, offsets = [[1], [3]], order = [0]>>
!tall = !tile_gpu.buffer<f16, #tile_gpu.shared<6x4, atom = 2x2, offsets = [[0, 1], [1, 1]], order = [0, 1]>>
!wide = !tile_gpu.buffer<f16, #tile_gpu.shared<4x6, atom = 2x2, offsets = [[1, 0], [1, 1]], order = [1, 0]>>
#acc = #tile_gpu.layout<16x8, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = []>
!sums = tensor<16x8xf32>

// CHECK-LABEL: func @buffers
// CHECK: tile_gpu.convert {{.*}} -> tensor<48xf32, #tile_gpu.layout<48, lanes = {{\[}}[0], [2]], warps = [], ctas = {{\[}}[16]]>>
// CHECK: tile_gpu.alloc slots 3 : !tile_gpu.buffer<f32, #tile_gpu.shared<32, atom = 4, offsets = {{\[}}[1], [3]], order = [0]>>
// CHECK: tile_gpu.next_slot %{{.*}} of 3
// CHECK: tile_gpu.slot %{{.*}}[%{{.*}} + 2]
// CHECK: tile_gpu.async_copy %{{.*}} mask %{{.*}} {access = #tile.access<axis = 0, run = 4, width = 1>}
// CHECK: tile_gpu.copy_commit
// CHECK: tile_gpu.copy_wait pending 1
// CHECK: tile_gpu.shared_store %{{.*}} at [32]
// CHECK: tile_gpu.async_fence
// CHECK: tile_gpu.barrier
// CHECK: tile_gpu.shared_load %{{.*}} at [32] rest %
// CHECK: tile_gpu.shared_gather %{{.*}}[%{{.*}}]
// CHECK: tile_gpu.free
// CHECK: tile_gpu.buffer_permute %{{.*}} [1, 0]
func.func @buffers(%x: !tile, %p: !pointers, %m: tensor<48xi1, #row>, %at: tensor<8xi32>, %i: i32, %tall: !tall) {
  %y = tile_gpu.convert %x : !tile -> tensor<48xf32, #other>
  %ring = tile_gpu.alloc slots 3 : !buffer
  %j = tile_gpu.next_slot %i of 3
  %b = tile_gpu.slot %ring[%j + 2] : !buffer
  tile_gpu.async_copy %p, %b mask %m {access = #tile.access<axis = 0, run = 4, width = 1>} : !pointers, !buffer
  tile_gpu.copy_commit
  tile_gpu.copy_wait pending 1
  tile_gpu.shared_store %x, %b at [32] : !tile, !buffer
  tile_gpu.async_fence
  tile_gpu.barrier
  %z = tile_gpu.shared_load %b at [32] rest %x : !buffer -> !tile
  %g = tile_gpu.shared_gather %b[%at] : !buffer, tensor<8xi32> -> tensor<8xf32>
  tile_gpu.free %ring : !buffer
  %wide = tile_gpu.buffer_permute %tall [1, 0] : !tall -> !wide
  return
}

// CHECK-LABEL: func @products
// CHECK: tile_gpu.mma layout #tile_gpu.layout<16x8,
// CHECK: tile_gpu.mma "mma.f32.tf32.tf32" layout
// CHECK: tile_gpu.mma_wait pending 1{{$}}
// CHECK: tile_gpu.mma_wait pending 0, %{{.*}}, %{{.*}} : tensor<16x8xf32>, tensor<16x8xf32>
func.func @products(%a: !sums, %b: tensor<8x8xf32>) {
  %c = tile_gpu.mma layout #acc, %a, %b, %a : !sums, tensor<8x8xf32> -> !sums
  %d = tile_gpu.mma "mma.f32.tf32.tf32" layout #acc, %a, %b, %c : !sums, tensor<8x8xf32> -> !sums
  tile_gpu.mma_wait pending 1
  %r:2 = tile_gpu.mma_wait pending 0, %c, %d : !sums, !sums
  return
}

// CHECK-LABEL: func @folds
// CHECK: tile_gpu.warp_reduce %{{.*}} axis 0 :
// CHECK: tile_gpu.warp_scan %{{.*}} axis 0 reverse :
// CHECK: tile_gpu.scan_carry %{{.*}}, %{{.*}} axis 0 :
func.func @folds(%x: !tile, %totals: !totals) {
  %r = tile_gpu.warp_reduce %x axis 0 : !tile -> !parts {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  %s:2 = tile_gpu.warp_scan %x axis 0 reverse : !tile -> !tile, !parts {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  %t = tile_gpu.scan_carry %x, %totals axis 0 : !tile, !totals -> !tile {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}
