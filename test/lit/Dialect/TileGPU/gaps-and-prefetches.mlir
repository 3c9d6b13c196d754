// RUN: tile-opt %s --split-input-file --verify-diagnostics --verify-roundtrip | FileCheck %s

!padded = !tile_gpu.buffer<f32, #tile_gpu.shared<8x16, atom = 1x2, offsets = [[0, 1]], order = [1, 0], gaps = 2 every 8>>
!turned = !tile_gpu.buffer<f32, #tile_gpu.shared<16x8, atom = 2x1, offsets = [[1, 0]], order = [0, 1], gaps = 2 every 8>>
!part = !tile_gpu.buffer<f32, #tile_gpu.shared<3x6, atom = 1x2, offsets = [[0, 1]], order = [1, 0], gaps = 2 every 8,
    within = 8x16>>

// CHECK-DAG: #tile_gpu.shared<8x16, {{.*}}, order = [1, 0], gaps = 2 every 8>
// CHECK-DAG: #tile_gpu.shared<16x8, {{.*}}, order = [0, 1], gaps = 2 every 8>
// CHECK-DAG: #tile_gpu.shared<3x6, {{.*}}, gaps = 2 every 8, within = 8x16>
// CHECK-LABEL: func @views_keep_the_gaps
func.func @views_keep_the_gaps(%b: !padded) {
  %turned = tile_gpu.buffer_permute %b [1, 0] : !padded -> !turned
  %part = tile_gpu.buffer_slice %b at [5, 10] : !padded -> !part
  return
}

// CHECK-LABEL: func @prefetches
// CHECK: tile_gpu.box_prefetch %{{[^ ]+}}[%{{[^ ]+}}, %{{[^ ]+}}] [64, 32] if %{{[^ ]+}} : !tile_gpu.tiled_map<2>
// CHECK: tile_gpu.box_prefetch %{{[^ ]+}}[%{{[^ ]+}}, %{{[^ ]+}}] [1, 7] : !tile_gpu.tiled_map<2>
func.func @prefetches(%m: !tile_gpu.tiled_map<2>, %i: i32, %if: i1) {
  tile_gpu.box_prefetch %m[%i, %i] [64, 32] if %if : !tile_gpu.tiled_map<2>
  tile_gpu.box_prefetch %m[%i, %i] [1, 7] : !tile_gpu.tiled_map<2>
  return
}

// -----

// expected-error @below {{gaps must be whole atoms if those are swizzled}}
#half_an_atom = #tile_gpu.shared<8x16, atom = 2x2, offsets = [[0, 1], [1, 1]], order = [1, 0], gaps = 2 every 8>

// -----

// expected-error @below {{come after each power of two of atoms}}
#every_three = #tile_gpu.shared<8x12, atom = 1x2, offsets = [[0, 1]], order = [1, 0], gaps = 2 every 6>

// -----

// expected-error @below {{that must divide any row whose length is no power of two}}
#ragged_rows = #tile_gpu.shared<8x12, atom = 1x2, offsets = [[0, 1]], order = [1, 0], gaps = 2 every 8>

// -----

// expected-error @below {{gaps must be whole atoms}}
#no_interval = #tile_gpu.shared<8x16, atom = 1x2, offsets = [[0, 1]], order = [1, 0], gaps = 2 every 0>

// -----

!padded = !tile_gpu.buffer<f32, #tile_gpu.shared<16, atom = 2, offsets = [[1]], order = [0], gaps = 2 every 8>>
!part = !tile_gpu.buffer<f32, #tile_gpu.shared<6, atom = 2, offsets = [[1]], order = [0], gaps = 2 every 8, within = 16>>
func.func @a_slice_across_a_gap(%b: !padded) {
  // expected-error @below {{must start right after a gap, or end before the next, along axis 0}}
  %part = tile_gpu.buffer_slice %b at [4] : !padded -> !part
  return
}

// -----

!padded = !tile_gpu.buffer<f32, #tile_gpu.shared<16, atom = 2, offsets = [[1]], order = [0], gaps = 2 every 8>>
!dense = !tile_gpu.buffer<f32, #tile_gpu.shared<8, atom = 2, offsets = [[1]], order = [0], within = 16>>
func.func @a_slice_without_the_gaps(%b: !padded) {
  // expected-error @below {{must keep the buffer's elements, atoms and strides}}
  %part = tile_gpu.buffer_slice %b at [8] : !padded -> !dense
  return
}

// -----

func.func @too_few_extents(%m: !tile_gpu.tiled_map<2>, %i: i32) {
  // expected-error @below {{needs 2 coordinates and as many positive extents}}
  tile_gpu.box_prefetch %m[%i, %i] [64] : !tile_gpu.tiled_map<2>
  return
}

// -----

func.func @an_empty_box(%m: !tile_gpu.tiled_map<1>, %i: i32) {
  // expected-error @below {{needs 1 coordinates and as many positive extents}}
  tile_gpu.box_prefetch %m[%i] [0] : !tile_gpu.tiled_map<1>
  return
}
