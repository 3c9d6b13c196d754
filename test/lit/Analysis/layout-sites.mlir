// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-split-reductions
// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-expand-conversions
// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-to-llvm

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  // expected-error @below {{must have one block, scalar arguments and no results to be a kernel}}
  func.func @tile_argument(%x: tensor<4xf32>) {
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  // expected-error @below {{must have one block, scalar arguments and no results to be a kernel}}
  func.func private @no_body()
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @dynamic(%n: i32) {
    // expected-error @below {{has a tensor that is no tile}}
    %x = builtin.unrealized_conversion_cast %n : i32 to tensor<?xf32>
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @foreign_op(%n: i32) {
    // expected-error @below {{is not supported in a kernel}}
    %x = builtin.unrealized_conversion_cast %n : i32 to tensor<4xf32>
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @foreign_control_flow() {
    // expected-error @below {{is not supported in a kernel}}
    scf.execute_region {
      scf.yield
    }
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @costly_reshape() {
    %x = tile.arange 0 : tensor<6xi32>
    // expected-error @below {{moves elements; run --tile-expand-ops first}}
    %y = tile.reshape %x : tensor<6xi32> -> tensor<2x3xi32>
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @table() {
    // expected-error @below {{must have one value for the whole tile}}
    %x = arith.constant dense<[1, 2]> : tensor<2xi32>
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @no_layout() {
    // expected-error @below {{has a tile with no layout}}
    %x = tile.arange 0 : tensor<64xi32>
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @too_few_warps() {
    // expected-error @below {{has a layout for other threads than the program's}}
    %x = tile.arange 0 : tensor<64xi32, #tile_gpu.layout<64, lanes = [[1], [2], [4], [8], [16]], warps = [[32]]>>
    return
  }
}

// -----

!from = tensor<64xi32, #tile_gpu.layout<64, lanes = [[1], [2], [4], [8], [16]], warps = [[32]]>>
!to = tensor<64xi32, #tile_gpu.layout<64, lanes = [[2], [4], [8], [16], [32]], warps = [[1]]>>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @view_that_moves() {
    %x = tile.arange 0 : !from
    // expected-error @below {{has layouts that do not fit together}}
    %y = tile.permute %x [0] : !from -> !to
    return
  }
}

// -----

// expected-error @below {{the module names no target and warps; run --tile-gpu-set-target first}}
module {}

// -----

// expected-error @below {{sm_90a allows at most 32 warps}}
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 64} {}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  // expected-error @below {{must be inside a kernel}}
  %x = tile.arange 0 : tensor<64xi32>
}
