// RUN: tile-opt %s --split-input-file --verify-diagnostics

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @never_freed() {
  // expected-error @below {{needs a 'tile_gpu.free' in its block}}
  %b = tile_gpu.alloc : !buffer
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @freed_in_a_branch(%c: i1) {
  // expected-error @below {{needs a 'tile_gpu.free' in its block}}
  %b = tile_gpu.alloc : !buffer
  scf.if %c {
    tile_gpu.free %b : !buffer
  }
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @freed_twice() {
  // expected-error @below {{before its free}}
  %b = tile_gpu.alloc : !buffer
  tile_gpu.free %b : !buffer
  tile_gpu.free %b : !buffer
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @view_used_after_the_free(%i: i32) {
  // expected-error @below {{may be used only by 'tile_gpu' ops before its free}}
  %b = tile_gpu.alloc : !buffer
  %s = tile_gpu.slot %b[%i + 0] : !buffer
  tile_gpu.free %b : !buffer
  %x = tile_gpu.shared_load %s : !buffer -> tensor<64xf32>
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @buffer_escapes(%c: i1) {
  // expected-error @below {{may be used only by 'tile_gpu' ops}}
  %b = tile_gpu.alloc : !buffer
  %s = arith.select %c, %b, %b : !buffer
  tile_gpu.free %b : !buffer
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @misaligned() {
  // expected-error @below {{needs an offset that is a multiple of 16}}
  %b = tile_gpu.alloc {offset = 8} : !buffer
  tile_gpu.free %b : !buffer
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @free_of_an_argument(%b: !buffer) {
  // expected-error @below {{takes the result of a 'tile_gpu.alloc'}}
  tile_gpu.free %b : !buffer
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @slot_of_an_argument(%b: !buffer, %i: i32) {
  // expected-error @below {{takes the result of a 'tile_gpu.alloc'}}
  %s = tile_gpu.slot %b[%i + 0] : !buffer
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @slot_past_the_ring(%i: i32) {
  %b = tile_gpu.alloc slots 2 : !buffer
  // expected-error @below {{looks past the ring's 2 slots}}
  %s = tile_gpu.slot %b[%i + 2] : !buffer
  tile_gpu.free %b : !buffer
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @permute_of_no_axis(%b: !buffer) {
  // expected-error @below {{must name each axis once}}
  %t = tile_gpu.buffer_permute %b [1] : !buffer -> !buffer
  return
}

// -----

!square = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 8x8, offsets = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], order = [0, 1]>>
func.func @permute_keeps_its_type(%b: !square) {
  // expected-error @below {{must give the permuted buffer}}
  %t = tile_gpu.buffer_permute %b [1, 0] : !square -> !square
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
!mbarrier = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
func.func @a_send_with_no_cluster(%b: !buffer, %bar: !mbarrier, %x: tensor<64xf32>) {
  // expected-error @below {{needs a tile that is laid out over a cluster}}
  tile_gpu.shared_send %x, %b, %bar : tensor<64xf32>, !buffer, !mbarrier
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @other_elements(%b: !buffer, %x: tensor<64xf16>) {
  // expected-error @below {{needs a buffer of 'f16'}}
  tile_gpu.shared_store %x, %b : tensor<64xf16>, !buffer
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @gather_of_other_elements(%b: !buffer, %i: tensor<8xi32>) {
  // expected-error @below {{needs a buffer of 'f16'}}
  %x = tile_gpu.shared_gather %b[%i] : !buffer, tensor<8xi32> -> tensor<8xf16>
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @other_rank(%b: !buffer) {
  // expected-error @below {{needs a buffer and an origin of the tile's rank}}
  %x = tile_gpu.shared_load %b at [0, 0] : !buffer -> tensor<64xf32>
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @misaligned_window(%b: !buffer) {
  // expected-error @below {{has a window that is misaligned, or leaves the tile's power-of-two box, along axis 0}}
  %x = tile_gpu.shared_load %b at [32] : !buffer -> tensor<128xf32>
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
func.func @window_past_the_box(%b: !buffer) {
  // expected-error @below {{has a window that is misaligned, or leaves the tile's power-of-two box, along axis 0}}
  %x = tile_gpu.shared_load %b at [128] : !buffer -> tensor<128xf32>
  return
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
!pointers = tensor<64x!tile.ptr<f32>>
func.func @access_on_no_axis(%b: !buffer, %p: !pointers) {
  // expected-error @below {{has an access that does not fit its shape}}
  tile_gpu.async_copy %p, %b {access = #tile.access<axis = 1, run = 4, width = 4>} : !pointers, !buffer
  return
}

// -----

func.func @fold_with_no_layout(%x: tensor<64xf32>) {
  // expected-error @below {{needs tiles with a layout, and one of their axes}}
  %r = tile_gpu.warp_reduce %x axis 0 : tensor<64xf32> -> tensor<2xf32> {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}

// -----

!tile = tensor<64xf32, #tile_gpu.layout<64, lanes = [[1], [2], [4], [8], [16]], warps = [[32]]>>
!parts = tensor<2xf32, #tile_gpu.layout<2, lanes = [[0], [0], [0], [0], [0]], warps = [[1]]>>
func.func @scan_with_no_totals(%x: !tile) {
  // expected-error @below {{has types that do not follow from its first source}}
  %r = tile_gpu.warp_scan %x axis 0 : !tile -> !tile {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}

// -----

!tile = tensor<64xf32, #tile_gpu.layout<64, lanes = [[1], [2], [4], [8], [16]], warps = [[32]]>>
!parts = tensor<2xf32, #tile_gpu.layout<2, lanes = [[0], [0], [0], [0], [0]], warps = [[1]]>>
func.func @totals_not_gathered(%x: !tile, %t: !parts) {
  // expected-error @below {{has types that do not follow from its first source}}
  %r = tile_gpu.scan_carry %x, %t axis 0 : !tile, !parts -> !tile {
  ^bb0(%a: f32, %b: f32):
    tile.yield %a : f32
  }
  return
}

// -----

!tile = tensor<64xf32, #tile_gpu.layout<64, lanes = [[1], [2], [4], [8], [16]], warps = [[32]]>>
!parts = tensor<2xf32, #tile_gpu.layout<2, lanes = [[0], [0], [0], [0], [0]], warps = [[1]]>>
func.func @other_combiner(%x: !tile) {
  // expected-error @below {{needs a combiner of its sources' elements}}
  %r = tile_gpu.warp_reduce %x axis 0 : !tile -> !parts {
  ^bb0(%a: i32, %b: i32):
    tile.yield %a : i32
  }
  return
}

// -----

#acc = #tile_gpu.layout<16x8, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = []>
func.func @unknown_instruction(%a: tensor<16x16xf16>, %b: tensor<16x8xf16>, %c: tensor<16x8xf32>) {
  // expected-error @below {{names an unknown instruction}}
  %d = tile_gpu.mma "magic" layout #acc, %a, %b, %c : tensor<16x16xf16>, tensor<16x8xf16> -> tensor<16x8xf32>
  return
}

// -----

#acc = #tile_gpu.layout<64x8, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = [[16, 0], [32, 0]]>
func.func @registers_for_wgmma(%a: tensor<64x16xf16>, %b: tensor<16x8xf16>, %c: tensor<64x8xf32>) {
  // expected-error @below {{takes buffers if, and only if, it is asynchronous}}
  %d = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %a, %b, %c : tensor<64x16xf16>, tensor<16x8xf16> -> tensor<64x8xf32>
  return
}

// -----

#acc = #tile_gpu.layout<16x8, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = []>
func.func @depths_differ(%a: tensor<16x32xf16>, %b: tensor<16x8xf16>, %c: tensor<16x8xf32>) {
  // expected-error @below {{has shapes that do not make a matrix product}}
  %d = tile_gpu.mma "mma.f32.f16.f16" layout #acc, %a, %b, %c : tensor<16x32xf16>, tensor<16x8xf16> -> tensor<16x8xf32>
  return
}

// -----

#acc = #tile_gpu.layout<16x8, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = []>
func.func @halves_with_no_instruction(%a: tensor<16x16xf16>, %b: tensor<16x8xf16>, %c: tensor<16x8xf32>) {
  // expected-error @below {{with no instruction needs one 32- or 64-bit type}}
  %d = tile_gpu.mma layout #acc, %a, %b, %c : tensor<16x16xf16>, tensor<16x8xf16> -> tensor<16x8xf32>
  return
}

// -----

#acc = #tile_gpu.layout<16x8, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = []>
func.func @other_inputs(%a: tensor<16x16xbf16>, %b: tensor<16x8xbf16>, %c: tensor<16x8xf32>) {
  // expected-error @below {{has element types that its instruction does not take}}
  %d = tile_gpu.mma "mma.f32.f16.f16" layout #acc, %a, %b, %c : tensor<16x16xbf16>, tensor<16x8xbf16> -> tensor<16x8xf32>
  return
}

// -----

#acc = #tile_gpu.layout<16x8, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = []>
func.func @too_shallow(%a: tensor<16x8xf16>, %b: tensor<8x8xf16>, %c: tensor<16x8xf32>) {
  // expected-error @below {{has a layout or depth that its instruction cannot give}}
  %d = tile_gpu.mma "mma.f32.f16.f16" layout #acc, %a, %b, %c : tensor<16x8xf16>, tensor<8x8xf16> -> tensor<16x8xf32>
  return
}

// -----

#acc = #tile_gpu.layout<64x8, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = [[16, 0], [32, 0]]>
!rhs = !tile_gpu.buffer<f16, #tile_gpu.shared<16x8, atom = 1x1, offsets = [], order = [0, 1]>>
func.func @no_swizzle_of_the_unit(%a: tensor<64x16xf16>, %b: !rhs, %c: tensor<64x8xf32>) {
  // expected-error @below {{cannot read operand 1 in its layout}}
  %d = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %a, %b, %c : tensor<64x16xf16>, !rhs -> tensor<64x8xf32>
  return
}

// -----

#acc = #tile_gpu.layout<64x8, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = [[16, 0], [32, 0]]>
!rhs = !tile_gpu.buffer<f16, #tile_gpu.shared<24x8, atom = 8x8, offsets = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], order = [0, 1]>>
func.func @unpadded_depth(%a: tensor<64x24xf16>, %b: !rhs, %c: tensor<64x8xf32>) {
  // expected-error @below {{reads past the end of operand 1}}
  %d = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %a, %b, %c : tensor<64x24xf16>, !rhs -> tensor<64x8xf32>
  return
}
