// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-hold-tensor-memory \
// RUN:   | FileCheck %s --implicit-check-not=hold_tensor_memory --implicit-check-not=count_products

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!lhs = !tile_gpu.buffer<f16, #tile_gpu.shared<128x16, atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!rhs = !tile_gpu.buffer<f16, #tile_gpu.shared<16x16, atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<128x16, atom = 1x1, offsets = [], order = [1, 0]>, cells>

// CHECK-LABEL: func @shared_memory_alone
func.func @shared_memory_alone() {
  %a = tile_gpu.alloc {manual} : !lhs
  return
}

// CHECK-LABEL: func @the_compiler_waits
// CHECK-NEXT: %[[NOTE:.*]] = tile_gpu.alloc : !tile_gpu.buffer<i32
// CHECK-NEXT: tile_gpu.hold_tensor_memory %[[NOTE]] :
// CHECK-NEXT: %[[RING:.*]] = tile_gpu.alloc slots 4
// CHECK-NEXT: tile_gpu.count_products %[[RING]]
// CHECK: tile_gpu.free %[[NOTE]]
// CHECK-NEXT: return
func.func @the_compiler_waits(%a: !lhs, %b: !rhs) {
  %sums = tile_gpu.alloc {manual} : !sums
  tile_gpu.tensor_mma %a, %b, %sums : !lhs, !rhs, !sums
  return
}

// CHECK-LABEL: func @the_user_waits
// CHECK: tile_gpu.hold_tensor_memory
func.func @the_user_waits(%a: !lhs, %b: !rhs) {
  %sums = tile_gpu.alloc {manual} : !sums
  tile_gpu.tensor_mma %a, %b, %sums {manual} : !lhs, !rhs, !sums
  return
}

// CHECK-LABEL: func @another_role_counts_for_itself
// CHECK: tile_gpu.hold_tensor_memory
// CHECK: }, {
// CHECK-NEXT: tile_gpu.count_products
func.func @another_role_counts_for_itself(%a: !lhs, %b: !rhs) {
  %sums = tile_gpu.alloc {manual} : !sums
  tile_gpu.roles warps [1] registers [40] { tile_gpu.end_role }, {
    tile_gpu.tensor_mma %a, %b, %sums : !lhs, !rhs, !sums
    tile_gpu.end_role
  }
  return
}

!top = !tile_gpu.buffer<f16, #tile_gpu.shared<256x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1], ctas = [[128, 0]]>>
!left = !tile_gpu.buffer<f16, #tile_gpu.shared<16x32,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1], ctas = [[0, 16]]>>
!both = !tile_gpu.buffer<f32, #tile_gpu.shared<256x32, atom = 1x1, offsets = [], order = [1, 0], ctas = [[128, 0]]>, cells>

// CHECK-LABEL: func @a_pair_commits_as_one
// CHECK: tile_gpu.hold_tensor_memory %{{.*}} {pair}
// CHECK: tile_gpu.tensor_commit %arg2 {pair}
func.func @a_pair_commits_as_one(%a: !top, %b: !left, %bar: !bar) {
  %sums = tile_gpu.alloc {manual} : !both
  tile_gpu.tensor_mma %a, %b, %sums {manual, pair} : !top, !left, !both
  tile_gpu.tensor_commit %bar : !bar
  return
}

// -----

!lhs = !tile_gpu.buffer<f16, #tile_gpu.shared<256x16,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1], ctas = [[128, 0]]>>
!half = !tile_gpu.buffer<f16, #tile_gpu.shared<16x32,
    atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1], ctas = [[0, 16]]>>
!whole = !tile_gpu.buffer<f16, #tile_gpu.shared<16x32, atom = 8x16, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0], [2, 0], [4, 8]], order = [0, 1]>>
!sums = !tile_gpu.buffer<f32, #tile_gpu.shared<256x32, atom = 1x1, offsets = [], order = [1, 0], ctas = [[128, 0]]>, cells>

func.func @in_pairs_and_alone(%a: !lhs, %half: !half, %whole: !whole, %sums: !sums) {
  tile_gpu.tensor_mma %a, %half, %sums {pair} : !lhs, !half, !sums
  // expected-error @below {{pairs of CTAs make either all of a kernel's products in tensor memory, or none}}
  tile_gpu.tensor_mma %a, %whole, %sums : !lhs, !whole, !sums
  return
}
