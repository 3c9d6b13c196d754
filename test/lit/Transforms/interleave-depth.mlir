// RUN: tile-opt %s --tile-gpu-set-target --tile-gpu-interleave-depth --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=interleaved

// CHECK-LABEL: func @both_operands_take_the_same_order
// CHECK:      %[[ROWS:.*]] = tile.permute %arg1 [1, 0]
// CHECK-NEXT: tile.reshape %[[ROWS]] : {{.*}} -> tensor<16x3x4x4x2x4xbf16>
// CHECK-NEXT: tile.permute %{{.*}} [0, 1, 3, 5, 2, 4]
// CHECK-NEXT: tile.reshape %{{.*}} {tile_gpu.interleaved, tile_gpu.layout
// CHECK-NEXT: %[[THIN:.*]] = tile.permute %{{.*}} [1, 0]
// CHECK:      %[[VALUES:.*]] = tile.decode e2m1 %arg0 {tile_gpu.interleaved}
// CHECK-NEXT: tile.reshape %[[VALUES]] : {{.*}} -> tensor<128x3x4x4x2x4xbf16>
// CHECK-NEXT: tile.permute %{{.*}} [0, 1, 3, 5, 2, 4]
// CHECK-NEXT: %[[WEIGHTS:.*]] = tile.reshape
// CHECK-NEXT: tile.dot %[[WEIGHTS]], %[[THIN]]
func.func @both_operands_take_the_same_order(%w: tensor<128x192xi8>, %x: tensor<384x16xbf16>, %c: tensor<128x16xf32>) {
  %v = tile.decode e2m1 %w : tensor<128x192xi8> -> tensor<128x384xbf16>
  // expected-remark @below {{this product takes K in another order}}
  %d = tile.dot %v, %x, %c : tensor<128x384xbf16>, tensor<384x16xbf16> -> tensor<128x16xf32>
  return
}

// CHECK-LABEL: func @not_thin
func.func @not_thin(%w: tensor<128x64xi8>, %x: tensor<128x32xbf16>, %c: tensor<128x32xf32>) {
  %v = tile.decode e2m1 %w : tensor<128x64xi8> -> tensor<128x128xbf16>
  %d = tile.dot %v, %x, %c : tensor<128x128xbf16>, tensor<128x32xbf16> -> tensor<128x32xf32>
  return
}

// CHECK-LABEL: func @runs_too_short
func.func @runs_too_short(%w: tensor<128x48xi8>, %x: tensor<96x16xbf16>, %c: tensor<128x16xf32>) {
  %v = tile.decode e2m1 %w : tensor<128x48xi8> -> tensor<128x96xbf16>
  %d = tile.dot %v, %x, %c : tensor<128x96xbf16>, tensor<96x16xbf16> -> tensor<128x16xf32>
  return
}
