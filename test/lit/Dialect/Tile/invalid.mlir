// RUN: tile-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{this file has format version 2, but this release of Tilewright reads up to version 1}}
module attributes {tile.version = 2} {}

// -----

// expected-error @below {{'tile.version' must be a positive integer}}
module attributes {tile.version = "1"} {}

// -----

func.func @version_off_module() {
  // expected-error @below {{'tile.version' belongs on a module}}
  tile.barrier {tile.version = 1}
  return
}

// -----

func.func @stages_off_loop() {
  // expected-error @below {{'tile.num_stages' belongs on an 'scf.for'}}
  tile.barrier {tile.num_stages = 1}
  return
}

// -----

func.func @negative_unroll(%n: i32) {
  // expected-error @below {{'tile.unroll' must be an integer that is not negative}}
  scf.for %i = %n to %n step %n : i32 {} {tile.unroll = -1}
  return
}

// -----

func.func @unknown_attribute() {
  // expected-error @below {{unknown attribute 'tile.fast'}}
  tile.barrier {tile.fast}
  return
}

// -----

// expected-error @below {{unknown argument attribute 'tile.small'}}
func.func private @unknown_promise(i32 {tile.small})

// -----

// expected-error @below {{'tile.divisibility' of argument 0 must be a power of two}}
func.func private @odd_divisibility(i32 {tile.divisibility = 12})

// -----

// expected-error @below {{cannot point to 'tensor<4xf32>'}}
func.func private @pointer_to_tile(!tile.ptr<tensor<4xf32>>)

// -----

func.func @fourth_grid_axis() {
  // expected-error @below {{whose maximum value is 2}}
  %r = tile.program_id 3
  return
}

// -----

func.func @tile_without_axes(%x: f32) {
  // expected-error @below {{a tensor with axes, each of a fixed positive extent}}
  %r = tile.splat %x : tensor<f32>
  return
}

// -----

func.func @empty_tile(%x: f32) {
  // expected-error @below {{a tensor with axes, each of a fixed positive extent}}
  %r = tile.splat %x : tensor<4x0xf32>
  return
}

// -----

func.func @dynamic_tile(%x: f32) {
  // expected-error @below {{a tensor with axes, each of a fixed positive extent}}
  %r = tile.splat %x : tensor<?xf32>
  return
}

// -----

func.func @arange_of_two_axes() {
  // expected-error @below {{gives a tile of one axis}}
  %r = tile.arange 0 : tensor<4x4xi32>
  return
}

// -----

func.func @arange_overflows() {
  // expected-error @below {{counts past the largest 32-bit integer}}
  %r = tile.arange 2147483645 : tensor<4xi32>
  return
}

// -----

func.func @broadcast_adds_axis(%x: tensor<4xf32>) {
  // expected-error @below {{cannot change the rank from 1 to 2}}
  %r = tile.broadcast %x : tensor<4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @broadcast_stretches(%x: tensor<1x2xf32>) {
  // expected-error @below {{cannot stretch axis 1 from 2 to 4}}
  %r = tile.broadcast %x : tensor<1x2xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @reshape_grows(%x: tensor<6xf32>) {
  // expected-error @below {{cannot turn 6 elements into 8}}
  %r = tile.reshape %x : tensor<6xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @permute_repeats_axis(%x: tensor<4x4xf32>) {
  // expected-error @below {{order must name each of the 2 axes once}}
  %r = tile.permute %x [0, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @permute_to_wrong_shape(%x: tensor<2x4xf32>) {
  // expected-error @below {{gives the shape [4, 2], not [2, 4]}}
  %r = tile.permute %x [1, 0] : tensor<2x4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @one_offset_for_a_tile(%p: tensor<8x!tile.ptr<f32>>, %i: i32) {
  // expected-error @below {{needs one offset for each pointer}}
  %r = tile.addptr %p, %i : tensor<8x!tile.ptr<f32>>, i32
  return
}

// -----

func.func @load_through_integers(%p: tensor<8xi32>) {
  // expected-error @below {{'pointer' must be pointer or tile}}
  %r = tile.load %p : tensor<8xi32>
  return
}

// -----

func.func @load_of_booleans(%p: !tile.ptr<i1>) {
  // expected-error @below {{booleans are stored as 'i8'}}
  %r = tile.load %p : !tile.ptr<i1>
  return
}

// -----

func.func @other_without_mask(%p: !tile.ptr<f32>, %x: f32) {
  // expected-error @below {{takes 'other' only with a mask}}
  %r = tile.load %p other %x : !tile.ptr<f32>
  return
}

// -----

func.func @load_writes_back(%p: !tile.ptr<f32>) {
  // expected-error @below {{does not take the cache modifier 'wb'}}
  %r = tile.load %p cache wb : !tile.ptr<f32>
  return
}

// -----

func.func @store_caches_all(%p: !tile.ptr<f32>, %x: f32) {
  // expected-error @below {{does not take the cache modifier 'ca'}}
  tile.store %p, %x cache ca : !tile.ptr<f32>
  return
}

// -----

func.func @access_off_the_tile(%p: tensor<8x!tile.ptr<f32>>) {
  // expected-error @below {{has no axis 1}}
  %r = tile.load %p {access = #tile.access<axis = 1, run = 8, width = 4>} : tensor<8x!tile.ptr<f32>>
  return
}

// -----

func.func @vector_past_the_extent(%p: tensor<6x!tile.ptr<f32>>) {
  // expected-error @below {{cannot split an extent of 6 into vectors of 4}}
  %r = tile.load %p {access = #tile.access<axis = 0, run = 8, width = 4>} : tensor<6x!tile.ptr<f32>>
  return
}

// -----

func.func @odd_run(%p: tensor<8x!tile.ptr<f32>>) {
  // expected-error @below {{run and width must be powers of two}}
  %r = tile.load %p {access = #tile.access<axis = 0, run = 6, width = 2>} : tensor<8x!tile.ptr<f32>>
  return
}

// -----

func.func @vector_past_the_run(%p: tensor<8x!tile.ptr<f32>>) {
  // expected-error @below {{a vector of 4 elements does not fit a run of 2}}
  %r = tile.load %p {access = #tile.access<axis = 0, run = 2, width = 4>} : tensor<8x!tile.ptr<f32>>
  return
}

// -----

func.func @dot_of_vectors(%a: tensor<4xf16>, %b: tensor<4xf16>, %c: tensor<4xf32>) {
  // expected-error @below {{operands must all have rank 2 or all have rank 3}}
  %r = tile.dot %a, %b, %c : tensor<4xf16>, tensor<4xf16> -> tensor<4xf32>
  return
}

// -----

func.func @dot_batches_differ(%a: tensor<2x4x4xf16>, %b: tensor<3x4x4xf16>, %c: tensor<2x4x4xf32>) {
  // expected-error @below {{operands have batches of 2, 3 and 2}}
  %r = tile.dot %a, %b, %c : tensor<2x4x4xf16>, tensor<3x4x4xf16> -> tensor<2x4x4xf32>
  return
}

// -----

func.func @dot_depths_differ(%a: tensor<4x8xf16>, %b: tensor<16x4xf16>, %c: tensor<4x4xf32>) {
  // expected-error @below {{multiplies 8 columns by 16 rows}}
  %r = tile.dot %a, %b, %c : tensor<4x8xf16>, tensor<16x4xf16> -> tensor<4x4xf32>
  return
}

// -----

func.func @dot_into_wrong_shape(%a: tensor<4x8xf16>, %b: tensor<8x2xf16>, %c: tensor<4x4xf32>) {
  // expected-error @below {{adds a 4x2 product to a 4x4 accumulator}}
  %r = tile.dot %a, %b, %c : tensor<4x8xf16>, tensor<8x2xf16> -> tensor<4x4xf32>
  return
}

// -----

func.func @dot_of_mixed_types(%a: tensor<4x4xf16>, %b: tensor<4x4xbf16>, %c: tensor<4x4xf32>) {
  // expected-error @below {{cannot multiply 'f16' by 'bf16'}}
  %r = tile.dot %a, %b, %c : tensor<4x4xf16>, tensor<4x4xbf16> -> tensor<4x4xf32>
  return
}

// -----

func.func @dot_into_wrong_type(%a: tensor<4x4xbf16>, %b: tensor<4x4xbf16>, %c: tensor<4x4xf16>) {
  // expected-error @below {{cannot accumulate products of 'bf16' in 'f16'}}
  %r = tile.dot %a, %b, %c : tensor<4x4xbf16>, tensor<4x4xbf16> -> tensor<4x4xf16>
  return
}

// -----

func.func @reduce_off_the_tile(%x: tensor<4x8xf32>) {
  // expected-error @below {{has no axis 2}}
  %r = tile.reduce %x axis 2 : tensor<4x8xf32> -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @scan_off_the_tile(%x: tensor<4x8xf32>) {
  // expected-error @below {{has no axis -1}}
  %r = tile.scan %x axis -1 : tensor<4x8xf32> -> tensor<4x8xf32> {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @reduce_drops_a_source(%x: tensor<4x8xf32>) {
  // expected-error @below {{gives one result for each source}}
  %r = tile.reduce %x, %x axis 1 : tensor<4x8xf32>, tensor<4x8xf32> -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @reduce_changes_type(%x: tensor<4x8xf32>) {
  // expected-error @below {{cannot turn elements of 'f32' into 'f16'}}
  %r = tile.reduce %x axis 1 : tensor<4x8xf32> -> tensor<4xf16> {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @reduce_to_wrong_shape(%x: tensor<4x8xf32>) {
  // expected-error @below {{gives the shape [4], not [8]}}
  %r = tile.reduce %x axis 1 : tensor<4x8xf32> -> tensor<8xf32> {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @combiner_of_one_argument(%x: tensor<4x8xf32>) {
  // expected-error @below {{combiner must take ('f32') twice}}
  %r = tile.reduce %x axis 1 : tensor<4x8xf32> -> tensor<4xf32> {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

func.func @combiner_yields_two(%x: tensor<4x8xf32>) {
  // expected-error @below {{combiner must end in a 'tile.yield' of ('f32')}}
  %r = tile.reduce %x axis 1 : tensor<4x8xf32> -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a, %b : f32, f32
  }
  return
}

// -----

func.func @combiner_with_effects(%x: tensor<4x8xf32>) {
  %r = tile.reduce %x axis 1 : tensor<4x8xf32> -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    // expected-error @below {{has side effects, which a combiner may not}}
    tile.barrier
    tile.yield %a : f32
  }
  return
}

// -----

func.func @hint_misses_an_axis(%x: tensor<4x8xi32>) {
  // expected-error @below {{needs 2 values, but has 1}}
  %r = tile.hint contiguous [8] %x : tensor<4x8xi32>
  return
}

// -----

func.func @hint_of_zero(%x: i32) {
  // expected-error @below {{values must be positive}}
  %r = tile.hint multiple_of [0] %x : i32
  return
}
