// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-to-llvm

!tile = tensor<64xi32, #tile_gpu.layout<64, lanes = [[1], [2], [4], [8], [16]], warps = [[32]]>>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @conversion_left() {
    %x = tile.arange 0 : !tile
    // expected-error @below {{'tile_gpu.convert' cannot be lowered to a thread's code}}
    %y = tile_gpu.convert %x : !tile -> !tile
    return
  }
}

// -----

!buffer = !tile_gpu.buffer<f32, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @not_allocated() {
    %b = tile_gpu.alloc : !buffer
    // expected-error @below {{ends a buffer that has no offset}}
    tile_gpu.free %b : !buffer
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @vector() {
    // expected-error @below {{has a result that no thread can hold}}
    %x = arith.constant dense<0> : vector<4xi32>
    return
  }
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>
!pointers = tensor<64x!tile.ptr<f16>, #tile_gpu.layout<64, lanes = [[1], [2], [4], [8], [16]], warps = [[32]]>>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @narrow_copy(%p: !tile.ptr<f16>) {
    %ps = tile.splat %p : !pointers
    %b = tile_gpu.alloc {offset = 0} : !buffer
    // expected-error @below {{has vectors too narrow for this GPU to copy}}
    tile_gpu.async_copy %ps, %b {access = #tile.access<axis = 0, run = 1, width = 1>} : !pointers, !buffer
    tile_gpu.free %b : !buffer
    return
  }
}

// -----

#acc = #tile_gpu.layout<64x8, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = [[16, 0], [32, 0]]>
!lhs = !tile_gpu.buffer<f16, #tile_gpu.shared<64x16, atom = 8x8, offsets = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], order = [0, 1]>>
!rhs = !tile_gpu.buffer<f16, #tile_gpu.shared<16x8, atom = 8x8, offsets = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], order = [0, 1]>>
module attributes {tile_gpu.target = "sm_80", tile_gpu.num_warps = 4} {
  func.func @wgmma_on_ampere() {
    %a = tile_gpu.alloc {offset = 0} : !lhs
    %b = tile_gpu.alloc {offset = 2048} : !rhs
    %c = arith.constant dense<0.0> : tensor<64x8xf32, #acc>
    // expected-error @below {{names an instruction that this GPU lacks}}
    %d = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %a, %b, %c : !lhs, !rhs -> tensor<64x8xf32, #acc>
    tile_gpu.free %a : !lhs
    tile_gpu.free %b : !rhs
    return
  }
}
