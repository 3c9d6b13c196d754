// RUN: tile-opt %s --verify-roundtrip | FileCheck %s

#one = #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>
!bar = !tile_gpu.buffer<i64, #one>
!note = !tile_gpu.buffer<i32, #one>
!answer = !tile_gpu.buffer<i64, #tile_gpu.shared<2, atom = 2, offsets = [[1]], order = [0]>>
!lhs = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16, atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!rhs = !tile_gpu.buffer<f16, #tile_gpu.shared<16x16, atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
#cells = #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>
!sums = !tile_gpu.buffer<f32, #cells, cells>
!packed = !tile_gpu.buffer<f16, #cells, packed>

// CHECK-LABEL: func @places
// CHECK-SAME: , pair>, {{.*}}, cells>, {{.*}}, packed>
func.func @places(%pair: !tile_gpu.buffer<i64, #one, pair>, %sums: !sums, %packed: !packed) {
  return
}

// CHECK-LABEL: func @loads_and_stores
// CHECK: %[[X:.*]] = tile_gpu.tensor_load %arg0 : {{.*}} -> tensor<128x16xf32>
// CHECK: tile_gpu.tensor_store %[[X]], %arg0 :
// CHECK: tile_gpu.tensor_store %[[X]], %arg0 if %arg1 :
func.func @loads_and_stores(%sums: !sums, %if: i1) {
  %x = tile_gpu.tensor_load %sums : !sums -> tensor<128x16xf32>
  tile_gpu.tensor_store %x, %sums : tensor<128x16xf32>, !sums
  tile_gpu.tensor_store %x, %sums if %if : tensor<128x16xf32>, !sums
  return
}

// CHECK-LABEL: func @products
// CHECK: tile_gpu.tensor_copy %arg0, %arg2 :
// CHECK: tile_gpu.tensor_mma %arg0, %arg1, %arg3 :
// CHECK: tile_gpu.tensor_mma %arg2, %arg1, %arg3 accumulates %arg5 if %arg6 {manual}
// CHECK: tile_gpu.tensor_commit %arg4 if %arg6 {copying = array<i32: 2>, pair}
func.func @products(%a: !lhs, %b: !rhs, %packed: !packed, %sums: !sums, %bar: !bar, %more: i1, %if: i1) {
  tile_gpu.tensor_copy %a, %packed : !lhs, !packed
  tile_gpu.tensor_mma %a, %b, %sums : !lhs, !rhs, !sums
  tile_gpu.tensor_mma %packed, %b, %sums accumulates %more if %if {manual} : !packed, !rhs, !sums
  tile_gpu.tensor_commit %bar if %if {copying = array<i32: 2>, pair} : !bar
  return
}

!left = !tile_gpu.buffer<i8, #tile_gpu.shared<128x64,
    atom = 8x32, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [1, 0], [2, 0], [4, 16]], order = [0, 1]>>
!right = !tile_gpu.buffer<i8, #tile_gpu.shared<64x16,
    atom = 32x8, offsets = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [0, 1], [0, 2], [16, 4]], order = [1, 0]>>
!chunk = !tile_gpu.buffer<i8, #tile_gpu.shared<128x4,
    atom = 128x4, offsets = [[0, 1], [0, 2], [32, 0], [64, 0], [1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], order = [1, 0]>>
!scales = !tile_gpu.buffer<i8, #tile_gpu.shared<128x4, atom = 1x1, offsets = [], order = [1, 0]>, scales>

// CHECK-LABEL: func @scaled
// CHECK: tile_gpu.tensor_copy %arg3, %arg4 : {{.*}}, scales>
// CHECK: tile_gpu.tensor_mma %arg0, %arg1, %arg2 scales(%arg4, %arg5 : {{.*}}) from(%arg3, %arg3 :
func.func @scaled(%a: !left, %b: !right, %sums: !sums, %chunk: !chunk, %s: !scales, %t: !scales) {
  tile_gpu.tensor_copy %chunk, %s : !chunk, !scales
  tile_gpu.tensor_mma %a, %b, %sums scales(%s, %t : !scales, !scales) from(%chunk, %chunk : !chunk, !chunk)
      : !left, !right, !sums
  return
}

// CHECK-LABEL: func @bookkeeping
// CHECK: tile_gpu.hold_tensor_memory %0 {pair}
// CHECK: tile_gpu.count_products %1
func.func @bookkeeping() {
  %note = tile_gpu.alloc : !note
  %ring = tile_gpu.alloc slots 4 : !bar
  tile_gpu.hold_tensor_memory %note {pair} : !note
  tile_gpu.count_products %ring : !bar
  tile_gpu.free %ring : !bar
  tile_gpu.free %note : !note
  return
}

// CHECK-LABEL: func @cancellation
// CHECK: tile_gpu.try_cancel %arg0, %arg1
// CHECK: %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} = tile_gpu.read_cancelled %arg0
func.func @cancellation(%answer: !answer, %bar: !bar) {
  tile_gpu.try_cancel %answer, %bar : !answer, !bar
  %got, %x, %y, %z = tile_gpu.read_cancelled %answer : !answer
  return
}
