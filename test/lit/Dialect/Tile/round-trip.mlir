// RUN: tile-opt %s --verify-roundtrip | FileCheck %s

// CHECK: module attributes {tile.version = 1 : i64}
module attributes {tile.version = 1} {

// CHECK-LABEL: func @memory
// CHECK: tile.load %{{.*}} mask %{{.*}} other %{{.*}} cache cg evict last volatile : tensor<176x!tile.ptr<f32>>
// CHECK: tile.store %{{.*}} mask %{{.*}} cache cs {access = #tile.access<axis = 0, run = 256, width = 4>}
func.func @memory(%base: !tile.ptr<i32> {tile.divisibility = 16}, %m: tensor<176xi1>, %v: tensor<176xf32>) {
  %i = tile.arange -3 : tensor<176xi32>
  %j = tile.hint contiguous [16] %i : tensor<176xi32>
  %cast = tile.ptr_cast %base : !tile.ptr<i32> -> !tile.ptr<f32>
  %all = tile.splat %cast : tensor<176x!tile.ptr<f32>>
  %p = tile.addptr %all, %j : tensor<176x!tile.ptr<f32>>, tensor<176xi32>
  %x = tile.load %p mask %m other %v cache cg evict last volatile : tensor<176x!tile.ptr<f32>>
  tile.barrier
  tile.store %p, %x mask %m cache cs {access = #tile.access<axis = 0, run = 256, width = 4>} : tensor<176x!tile.ptr<f32>>
  return
}

// CHECK-LABEL: func @products_and_folds
// CHECK: tile.dot %{{.*}} : tensor<2x4x8xf8E5M2>, tensor<2x8x6xf8E4M3FN> -> tensor<2x4x6xf16>
// CHECK: tile.reduce %{{.*}} axis 0 : tensor<6xf32>, tensor<6xi32> -> f32, i32
// CHECK: tile.scan %{{.*}} axis 0 reverse : tensor<6xf32> -> tensor<6xf32>
func.func @products_and_folds(%a: tensor<2x4x8xf8E5M2>, %b: tensor<2x8x6xf8E4M3FN>, %c: tensor<2x4x6xf16>,
                              %x: tensor<6xf32>, %i: tensor<6xi32>) {
  %d = tile.dot %a, %b, %c : tensor<2x4x8xf8E5M2>, tensor<2x8x6xf8E4M3FN> -> tensor<2x4x6xf16>
  %r:2 = tile.reduce %x, %i axis 0 : tensor<6xf32>, tensor<6xi32> -> f32, i32 {
  ^bb0(%x0: f32, %i0: i32, %x1: f32, %i1: i32):
    tile.yield %x0, %i1 : f32, i32
  }
  %s = tile.scan %x axis 0 reverse : tensor<6xf32> -> tensor<6xf32> {
  ^bb0(%x0: f32, %x1: f32):
    tile.yield %x1 : f32
  }
  return
}

// CHECK-LABEL: func @encodings_pass_through
// CHECK: tile.load %{{.*}} mask %{{.*}} : tensor<8x!tile.ptr<f32>, "a">
// CHECK: tile.reshape %{{.*}} : tensor<8xf32, "a"> -> tensor<8x1xf32, "b">
func.func @encodings_pass_through(%p: tensor<8x!tile.ptr<f32>, "a">, %m: tensor<8xi1, "a">) {
  %x = tile.load %p mask %m : tensor<8x!tile.ptr<f32>, "a">
  %y = tile.reshape %x : tensor<8xf32, "a"> -> tensor<8x1xf32, "b">
  return
}

}
