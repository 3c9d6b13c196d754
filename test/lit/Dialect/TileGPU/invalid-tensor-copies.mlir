// RUN: tile-opt %s --split-input-file --verify-diagnostics

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!im2col = !tile_gpu.im2col_map<4>
func.func @im2col_without_offsets(%m: !im2col, %bar: !bar, %b: !buffer, %i: i32) {
  // expected-error @below {{needs offsets with an im2col map}}
  tile_gpu.tma_load %m[%i, %i, %i, %i], %bar, %b : !im2col, !bar, !buffer
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>
func.func @tiled_with_offsets(%m: !tiled, %bar: !bar, %b: !buffer, %i: i32, %o: i16) {
  // expected-error @below {{takes no offsets with a tiled map}}
  tile_gpu.tma_load %m[%i, %i] offsets [%o, %o], %bar, %b : !tiled, !bar, !buffer
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!im2col = !tile_gpu.im2col_map<4>
func.func @too_few_offsets(%m: !im2col, %bar: !bar, %b: !buffer, %i: i32, %o: i16) {
  // expected-error @below {{needs 2 offsets, but has 1}}
  tile_gpu.tma_load %m[%i, %i, %i, %i] offsets [%o], %bar, %b : !im2col, !bar, !buffer
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!im2col = !tile_gpu.im2col_map<4>
func.func @too_many_offsets(%m: !im2col, %bar: !bar, %b: !buffer, %i: i32, %o: i16) {
  // expected-error @below {{needs 2 offsets, but has 3}}
  tile_gpu.tma_load %m[%i, %i, %i, %i] offsets [%o, %o, %o], %bar, %b : !im2col, !bar, !buffer
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>
func.func @tiled_coordinates(%m: !tiled, %bar: !bar, %b: !buffer, %i: i32) {
  // expected-error @below {{needs 2 coordinates, but has 3}}
  tile_gpu.tma_load %m[%i, %i, %i], %bar, %b : !tiled, !bar, !buffer
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!im2col = !tile_gpu.im2col_map<4>
func.func @im2col_coordinates(%m: !im2col, %bar: !bar, %b: !buffer, %i: i32, %o: i16) {
  // expected-error @below {{needs 4 coordinates, but has 2}}
  tile_gpu.tma_load %m[%i, %i] offsets [%o, %o], %bar, %b : !im2col, !bar, !buffer
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
func.func @tiled_buffer_rank(%m: !tile_gpu.tiled_map<1>, %bar: !bar, %b: !buffer, %i: i32) {
  // expected-error @below {{needs a buffer of rank 1 to 1}}
  tile_gpu.tma_load %m[%i], %bar, %b : !tile_gpu.tiled_map<1>, !bar, !buffer
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!im2col = !tile_gpu.im2col_map<4>
func.func @im2col_buffer_rank(%m: !im2col, %bar: !bar, %b: !bar, %i: i32, %o: i16) {
  // expected-error @below {{needs a buffer of rank 2}}
  tile_gpu.tma_load %m[%i, %i, %i, %i] offsets [%o, %o], %bar, %b : !im2col, !bar, !bar
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
!floats = !tile_gpu.buffer<f32, #tile_gpu.shared<4x4, atom = 1x4, offsets = [[0, 1], [0, 2]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>
func.func @other_elements(%p: !tile.ptr<f16>, %i: i32, %s: i64, %bar: !bar, %b: !floats) {
  %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tiled
  // expected-error @below {{needs a buffer of 'f16'}}
  tile_gpu.tma_load %m[%i, %i], %bar, %b : !tiled, !bar, !floats
  return
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>
func.func @store_coordinates(%m: !tiled, %b: !buffer, %i: i32) {
  // expected-error @below {{needs 2 coordinates, but has 1}}
  tile_gpu.tma_store %m[%i], %b : !tiled, !buffer
  return
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!im2col = !tile_gpu.im2col_map<4>
func.func @im2col_store(%m: !im2col, %b: !buffer, %i: i32) {
  // expected-error @below {{must be tiled map}}
  tile_gpu.tma_store %m[%i, %i, %i, %i], %b : !im2col, !buffer
  return
}

// -----

!floats = !tile_gpu.buffer<f32, #tile_gpu.shared<4x4, atom = 1x4, offsets = [[0, 1], [0, 2]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>
func.func @float_maximum(%m: !tiled, %b: !floats, %i: i32) {
  // expected-error @below {{cannot combine 'f32' by smax}}
  tile_gpu.tma_store %m[%i, %i], %b combines smax : !tiled, !floats
  return
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>
func.func @half_bits(%m: !tiled, %b: !buffer, %i: i32) {
  // expected-error @below {{cannot combine 'f16' by xori}}
  tile_gpu.tma_store %m[%i, %i], %b combines xori : !tiled, !buffer
  return
}

// -----

!ints = !tile_gpu.buffer<i16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>
func.func @short_sum(%m: !tiled, %b: !ints, %i: i32) {
  // expected-error @below {{cannot combine 'i16' by add}}
  tile_gpu.tma_store %m[%i, %i], %b combines add : !tiled, !ints
  return
}

// -----

!tiled = !tile_gpu.tiled_map<2>
func.func @strides(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
  // expected-error @below {{needs 2 extents and 1 strides}}
  %m = tile_gpu.make_map %p [%i, %i] [%s, %s] : !tile.ptr<f16> -> !tiled
  return
}

// -----

!im2col = !tile_gpu.im2col_map<4>
func.func @no_corners(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
  // expected-error @below {{needs 2 each of lower corners, upper corners and steps}}
  %m = tile_gpu.make_map %p [%i, %i, %i, %i] [%s, %s, %s] : !tile.ptr<f16> -> !im2col
  return
}

// -----

// expected-error @+1 {{a tiled map has rank 1 to 5, not 6}}
func.func private @rank(!tile_gpu.tiled_map<6>)

// -----

// expected-error @+1 {{an im2col map has rank 3 to 5, not 2}}
func.func private @rank(!tile_gpu.im2col_map<2>)

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
func.func @no_mbarrier(%b: !buffer) {
  // expected-error @below {{must be buffer of one i64}}
  tile_gpu.mbarrier_init %b count 1 : !buffer
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
func.func @no_arrivals(%bar: !bar) {
  // expected-error @below {{attribute 'count' failed to satisfy constraint}}
  tile_gpu.mbarrier_init %bar count 0 : !bar
  return
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
func.func @too_many_bytes(%bar: !bar) {
  // expected-error @below {{maximum value is 1048575}}
  tile_gpu.mbarrier_expect %bar bytes 1048576 : !bar
  return
}
