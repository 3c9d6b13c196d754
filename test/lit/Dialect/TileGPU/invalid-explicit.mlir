// RUN: tile-opt %s --split-input-file --verify-diagnostics

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!half = !tile_gpu.buffer<f16, #tile_gpu.shared<2x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0], within = 4x8>>
func.func @slice_rank(%b: !buffer) {
  // expected-error @below {{needs an origin and a result of the buffer's rank}}
  %v = tile_gpu.buffer_slice %b at [0] : !buffer -> !half
  return
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!half = !tile_gpu.buffer<f16, #tile_gpu.shared<2x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0], within = 4x8>>
func.func @slice_past_the_end(%b: !buffer) {
  // expected-error @below {{leaves the buffer along axis 0}}
  %v = tile_gpu.buffer_slice %b at [3, 0] : !buffer -> !half
  return
}

// -----

!part = !tile_gpu.buffer<f16, #tile_gpu.shared<8x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1], within = 64x64>>
!swizzled = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>
func.func @slice_inside_an_atom(%b: !swizzled) {
  // expected-error @below {{must start at a multiple of 8 along axis 0}}
  %v = tile_gpu.buffer_slice %b at [4, 0] : !swizzled -> !part
  return
}

// -----

!half = !tile_gpu.buffer<f16, #tile_gpu.shared<2x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0], within = 4x8>>
!split = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0], ctas = [[2, 0]]>>
func.func @slice_across_ctas(%b: !split) {
  // expected-error @below {{cannot cut an axis that CTAs share out}}
  %v = tile_gpu.buffer_slice %b at [0, 0] : !split -> !half
  return
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!small = !tile_gpu.buffer<f16, #tile_gpu.shared<2x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
func.func @slice_forgets_its_parent(%b: !buffer) {
  // expected-error @below {{must keep the buffer's elements, atoms and strides}}
  %v = tile_gpu.buffer_slice %b at [2, 0] : !buffer -> !small
  return
}

// -----

!half = !tile_gpu.buffer<f16, #tile_gpu.shared<2x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0], within = 4x8>>
!small = !tile_gpu.buffer<f16, #tile_gpu.shared<2x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
func.func @cast_of_a_slice(%b: !half) {
  // expected-error @below {{cannot take or give a slice}}
  %v = tile_gpu.buffer_cast %b : !half -> !small
  return
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!small = !tile_gpu.buffer<f16, #tile_gpu.shared<2x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
func.func @cast_grows(%b: !small) {
  // expected-error @below {{needs 64 bytes aligned to 16, but has 32 aligned to 16}}
  %v = tile_gpu.buffer_cast %b : !small -> !buffer
  return
}

// -----

!half = !tile_gpu.buffer<f16, #tile_gpu.shared<2x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0], within = 4x8>>
!small = !tile_gpu.buffer<f16, #tile_gpu.shared<2x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
func.func @slab_of_a_slice(%b: !half, %i: i32) {
  // expected-error @below {{cannot cut a slice}}
  %v = "tile_gpu.slab"(%b, %i) : (!half, i32) -> !small
  return
}

// -----

// expected-error @+1 {{the atom must divide the shape}}
#larger_than_its_parent = #tile_gpu.shared<8, atom = 1, offsets = [], order = [0], within = 4>

// -----

func.func @named_layout() {
  // expected-error @below {{expected a layout, not 1}}
  %x = tile.arange 0 {tile_gpu.layout = 1} : tensor<32xi32>
  return
}

// -----

#acc = #tile_gpu.layout<16x8, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = []>
func.func @manual_but_synchronous(%a: tensor<16x16xf16>, %b: tensor<16x8xf16>, %c: tensor<16x8xf32>) {
  // expected-error @below {{can be manual, or drop its accumulator, only if it is asynchronous}}
  %d = tile_gpu.mma "mma.f32.f16.f16" layout #acc, %a, %b, %c {manual}
      : tensor<16x16xf16>, tensor<16x8xf16> -> tensor<16x8xf32>
  return
}

// -----

func.func @role_without_warps() {
  // expected-error @below {{needs warps and registers for each role but the first}}
  tile_gpu.roles warps [1] registers [40] { tile_gpu.end_role }, { tile_gpu.end_role }, { tile_gpu.end_role }
  return
}

// -----

func.func @three_warps() {
  // expected-error @below {{gives a role 3 warps, which is no power of two up to 32}}
  tile_gpu.roles warps [3] registers [40] { tile_gpu.end_role }, { tile_gpu.end_role }
  return
}

// -----

func.func @odd_registers() {
  // expected-error @below {{gives a role 44 registers, which is no multiple of 8 from 24 to 256}}
  tile_gpu.roles warps [1] registers [44] { tile_gpu.end_role }, { tile_gpu.end_role }
  return
}

// -----

func.func @second_role_yields(%i: i32) {
  // expected-error @below {{needs each role to end, and only the first to yield its results}}
  tile_gpu.roles warps [1] registers [40] { tile_gpu.end_role }, { tile_gpu.end_role %i : i32 }
  return
}
