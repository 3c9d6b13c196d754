// RUN: tile-opt %s --tile-gpu-set-target --tile-gpu-split-reductions | FileCheck %s --implicit-check-not=tile_gpu.warp_

// The fourth warp holds only holes.
!row = tensor<96xi32, #tile_gpu.layout<96, lanes = [[1], [2], [4], [8], [16]], warps = [[32], [64]]>>
!long = tensor<256xi32, #tile_gpu.layout<256, lanes = [[1], [2], [4], [8], [16]], warps = [[32], [64]]>>
!copied = tensor<96xi32, #tile_gpu.layout<96, lanes = [[1], [2], [4], [8], [16]], warps = [[0], [0]]>>

// CHECK-LABEL: func @each_live_warp_gives_one_partial
// CHECK: %[[PARTS:.*]] = tile_gpu.warp_reduce %{{.*}} axis 0 : {{.*}} -> tensor<3xi32,
// CHECK:   arith.maxsi
// CHECK: %[[ALL:.*]] = tile_gpu.convert %[[PARTS]]
// CHECK: tile.reduce %[[ALL]] axis 0
// CHECK:   arith.maxsi
func.func @each_live_warp_gives_one_partial() {
  %x = tile.arange 0 : !row
  %r = tile.reduce %x axis 0 : !row -> i32 {
  ^bb0(%a: i32, %b: i32):
    %c = arith.maxsi %a, %b : i32
    tile.yield %c : i32
  }
  return
}

// CHECK-LABEL: func @a_scan_has_a_total_for_each_chunk
// CHECK: %[[LOCAL:.*]]:2 = tile_gpu.warp_scan %{{.*}} axis 0 reverse : {{.*}}, tensor<8xi32,
// CHECK: %[[ALL:.*]] = tile_gpu.convert %[[LOCAL]]#1
// CHECK: %[[CARRIES:.*]] = tile.scan %[[ALL]] axis 0 reverse
// CHECK: %[[R:.*]] = tile_gpu.scan_carry %[[LOCAL]]#0, %[[CARRIES]] axis 0 reverse
// CHECK: arith.muli %[[R]]
func.func @a_scan_has_a_total_for_each_chunk() {
  %x = tile.arange 0 : !long
  %r = tile.scan %x axis 0 reverse : !long -> !long {
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    tile.yield %c : i32
  }
  %y = arith.muli %r, %r : !long
  return
}

// CHECK-LABEL: func @a_fold_inside_a_warp_stays
// CHECK-NEXT: tile.arange
// CHECK-NEXT: tile.reduce
func.func @a_fold_inside_a_warp_stays() {
  %x = tile.arange 0 : !copied
  %r = tile.reduce %x axis 0 : !copied -> i32 {
  ^bb0(%a: i32, %b: i32):
    tile.yield %a : i32
  }
  return
}
