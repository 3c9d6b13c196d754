// RUN: tile-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func @views_of_a_constant
// CHECK-NEXT: arith.constant dense<7> : tensor<2x4xi32>
// CHECK-NEXT: return
func.func @views_of_a_constant() -> tensor<2x4xi32> {
  %c = arith.constant 7 : i32
  %s = tile.splat %c : tensor<4xi32>
  %r = tile.reshape %s : tensor<4xi32> -> tensor<4x1xi32>
  %b = tile.broadcast %r : tensor<4x1xi32> -> tensor<4x2xi32>
  %p = tile.permute %b [1, 0] : tensor<4x2xi32> -> tensor<2x4xi32>
  return %p : tensor<2x4xi32>
}

// CHECK-LABEL: func @views_of_a_splat
// CHECK-NEXT: tile.splat %arg0 : tensor<2x4xf32>
// CHECK-NEXT: return
func.func @views_of_a_splat(%x: f32) -> tensor<2x4xf32> {
  %s = tile.splat %x : tensor<4xf32>
  %r = tile.reshape %s : tensor<4xf32> -> tensor<4x1xf32>
  %b = tile.broadcast %r : tensor<4x1xf32> -> tensor<4x2xf32>
  %p = tile.permute %b [1, 0] : tensor<4x2xf32> -> tensor<2x4xf32>
  return %p : tensor<2x4xf32>
}

// CHECK-LABEL: func @chains_of_views
// CHECK-NEXT: tile.reshape %arg0 : tensor<6xf32> -> tensor<1x6x1xf32>
// CHECK-NEXT: tile.broadcast %{{.*}} : tensor<1x6x1xf32> -> tensor<2x6x4xf32>
// CHECK-NEXT: tile.permute %{{.*}} [2, 1, 0] : tensor<2x6x4xf32> -> tensor<4x6x2xf32>
// CHECK-NEXT: return
func.func @chains_of_views(%x: tensor<6xf32>) -> tensor<4x6x2xf32> {
  %0 = tile.reshape %x : tensor<6xf32> -> tensor<6x1xf32>
  %1 = tile.reshape %0 : tensor<6x1xf32> -> tensor<1x6x1xf32>
  %2 = tile.broadcast %1 : tensor<1x6x1xf32> -> tensor<2x6x1xf32>
  %3 = tile.broadcast %2 : tensor<2x6x1xf32> -> tensor<2x6x4xf32>
  %4 = tile.permute %3 [1, 2, 0] : tensor<2x6x4xf32> -> tensor<6x4x2xf32>
  %5 = tile.permute %4 [1, 0, 2] : tensor<6x4x2xf32> -> tensor<4x6x2xf32>
  return %5 : tensor<4x6x2xf32>
}

// CHECK-LABEL: func @only_two_transposes_cancel
// CHECK-NEXT: %[[ONCE:.*]] = tile.permute %arg0 [1, 0]
// CHECK-NEXT: return %[[ONCE]], %arg0
func.func @only_two_transposes_cancel(%x: tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4x4xf32>) {
  %0 = tile.permute %x [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  %1 = tile.permute %0 [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  return %0, %1 : tensor<4x4xf32>, tensor<4x4xf32>
}

// CHECK-LABEL: func @encodings_stay
// CHECK-NEXT: arith.constant dense<1> : tensor<4x1xi32, "b">
// CHECK-NEXT: tile.reshape %arg0 : tensor<4xi32, "a"> -> tensor<4xi32, "b">
func.func @encodings_stay(%x: tensor<4xi32, "a">) -> (tensor<4x1xi32, "b">, tensor<4xi32, "b">) {
  %c = arith.constant dense<1> : tensor<4xi32, "a">
  %0 = tile.reshape %c : tensor<4xi32, "a"> -> tensor<4x1xi32, "b">
  %1 = tile.reshape %x : tensor<4xi32, "a"> -> tensor<4xi32, "b">
  return %0, %1 : tensor<4x1xi32, "b">, tensor<4xi32, "b">
}

// CHECK-LABEL: func @pointers_that_stay_put
// CHECK-NEXT: return %arg0
func.func @pointers_that_stay_put(%p: !tile.ptr<f32>) -> !tile.ptr<f32> {
  %zero = arith.constant 0 : i32
  %0 = tile.addptr %p, %zero : !tile.ptr<f32>, i32
  %1 = tile.ptr_cast %0 : !tile.ptr<f32> -> i64
  %2 = tile.ptr_cast %1 : i64 -> !tile.ptr<f32>
  return %2 : !tile.ptr<f32>
}

// CHECK-LABEL: func @true_masks_go
// CHECK-NEXT: %[[X:.*]] = tile.load %arg0 :
// CHECK-NEXT: tile.store %arg0, %[[X]] :
func.func @true_masks_go(%p: tensor<4x!tile.ptr<f32>>, %v: tensor<4xf32>) {
  %m = arith.constant dense<true> : tensor<4xi1>
  %x = tile.load %p mask %m other %v : tensor<4x!tile.ptr<f32>>
  tile.store %p, %x mask %m : tensor<4x!tile.ptr<f32>>
  return
}

// CHECK-LABEL: func @false_masks_remove_the_access
// CHECK-NEXT: %[[ZERO:.*]] = arith.constant 0.0
// CHECK-NEXT: return %arg1, %[[ZERO]]
func.func @false_masks_remove_the_access(%p: !tile.ptr<f32>, %v: f32) -> (f32, f32) {
  %m = arith.constant false
  %x = tile.load %p mask %m other %v : !tile.ptr<f32>
  %y = tile.load %p mask %m : !tile.ptr<f32>
  tile.store %p, %v mask %m : !tile.ptr<f32>
  return %x, %y : f32, f32
}

// CHECK-LABEL: func @positive_zero_is_the_default
// CHECK: tile.load %arg0 mask %arg1 :
// CHECK: tile.load %arg0 mask %arg1 other
func.func @positive_zero_is_the_default(%p: !tile.ptr<f32>, %m: i1) -> (f32, f32) {
  %plus = arith.constant 0.0 : f32
  %minus = arith.constant -0.0 : f32
  %x = tile.load %p mask %m other %plus : !tile.ptr<f32>
  %y = tile.load %p mask %m other %minus : !tile.ptr<f32>
  return %x, %y : f32, f32
}

// CHECK-LABEL: func @only_volatile_loads_outlive_their_uses
// CHECK-NEXT: tile.load %arg0 volatile
// CHECK-NEXT: return
func.func @only_volatile_loads_outlive_their_uses(%p: !tile.ptr<f32>) {
  %x = tile.load %p : !tile.ptr<f32>
  %y = tile.load %p volatile : !tile.ptr<f32>
  return
}
