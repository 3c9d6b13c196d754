// RUN: tile-opt %s --tile-expand-ops --cse | FileCheck %s

// The small products see finite halves only; infinities are in the last one.
// CHECK-LABEL: func @three_passes
// CHECK:     %[[A_ROUNDED:.*]] = arith.bitcast %{{.*}} : tensor<4x8xi32> to tensor<4x8xf32>
// CHECK:     %[[A_FINITE:.*]] = arith.cmpi ne
// CHECK:     %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<4x8xf32>
// CHECK:     %[[A_REST:.*]] = arith.subf %arg0, %[[A_ROUNDED]]
// CHECK:     %[[A_HIGH:.*]] = arith.select %{{.*}}, %[[A_REST]], %[[A_ROUNDED]]
// CHECK:     %[[A_SAFE:.*]] = arith.select %[[A_FINITE]], %[[A_ROUNDED]], %[[ZERO]]
// CHECK:     %[[A_LOW:.*]] = arith.select %[[A_FINITE]], %[[A_REST]], %[[ZERO]]
// CHECK:     arith.subf %arg1
// CHECK:     %[[B_HIGH:.*]] = arith.select
// CHECK:     %[[B_SAFE:.*]] = arith.select
// CHECK:     %[[B_LOW:.*]] = arith.select
// CHECK:     %[[ONE:.*]] = tile.dot %[[A_LOW]], %[[B_SAFE]], %{{.*}} precision tf32 :
// CHECK:     %[[TWO:.*]] = tile.dot %[[A_SAFE]], %[[B_LOW]], %[[ONE]] precision tf32 :
// CHECK:     %[[THREE:.*]] = tile.dot %[[A_HIGH]], %[[B_HIGH]], %[[TWO]] precision tf32 :
// CHECK:     arith.addf %[[THREE]], %arg2
func.func @three_passes(%a: tensor<4x8xf32>, %b: tensor<8x2xf32>, %c: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %d = tile.dot %a, %b, %c precision tf32x3 : tensor<4x8xf32>, tensor<8x2xf32> -> tensor<4x2xf32>
  return %d : tensor<4x2xf32>
}

// CHECK-LABEL: func @precision_means_nothing_for_halves
// CHECK-NEXT: tile.dot %arg0, %arg0, %arg1 :
// CHECK-NEXT: return
func.func @precision_means_nothing_for_halves(%a: tensor<4x4xf16>, %c: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %d = tile.dot %a, %a, %c precision tf32x3 : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf32>
  return %d : tensor<4x4xf32>
}

// CHECK-LABEL: func @ragged_inner_axis_moves_elements
// CHECK-DAG: %[[COLUMN:.*]] = tile.arange 0 : tensor<10xi32>
// CHECK-DAG: %[[ROW:.*]] = tile.arange 0 : tensor<6xi32>
// CHECK-DAG: %[[PITCH:.*]] = arith.constant dense<10> : tensor<6xi32>
// CHECK:     arith.muli %[[ROW]], %[[PITCH]]
// CHECK:     %[[AT:.*]] = arith.addi
// CHECK:     tile.remap %arg0[%[[AT]]] : tensor<60xf32>, tensor<6x10xi32> -> tensor<6x10xf32>
func.func @ragged_inner_axis_moves_elements(%x: tensor<60xf32>) -> tensor<6x10xf32> {
  %y = tile.reshape %x : tensor<60xf32> -> tensor<6x10xf32>
  return %y : tensor<6x10xf32>
}

// CHECK-LABEL: func @free_reshapes_stay
// CHECK-NOT: tile.remap
// CHECK:     return
func.func @free_reshapes_stay(%x: tensor<6x8x5xf32>, %s: f32)
    -> (tensor<1x12x4x1x5xf32>, tensor<6x8x5xf32>, tensor<6x10xf32>) {
  %bits = tile.reshape %x : tensor<6x8x5xf32> -> tensor<1x12x4x1x5xf32>
  %there = tile.reshape %x : tensor<6x8x5xf32> -> tensor<240xf32>
  %back = tile.reshape %there : tensor<240xf32> -> tensor<6x8x5xf32>
  %same = tile.splat %s : tensor<60xf32>
  %still = tile.reshape %same : tensor<60xf32> -> tensor<6x10xf32>
  return %bits, %back, %still : tensor<1x12x4x1x5xf32>, tensor<6x8x5xf32>, tensor<6x10xf32>
}
