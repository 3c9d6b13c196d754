// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-prepare-explicit --tile-gpu-select-mma

// Twelve warps start with 168 registers each, and the other two groups ask for 512 of those 504.
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @budgets_hang() {
    // expected-error @below {{these budgets would hang: 12 warps start with 168 registers each}}
    tile_gpu.roles warps [4, 4] registers [256, 256] { tile_gpu.end_role }, { tile_gpu.end_role }, { tile_gpu.end_role }
    return
  }
}

// -----

// One warp's budget is that of its whole group of four.
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @a_group_shares_its_budget() {
    // expected-error @below {{which leaves 16 for the first role, and it needs 24 or more}}
    tile_gpu.roles warps [4, 1] registers [232, 256] { tile_gpu.end_role }, { tile_gpu.end_role }, { tile_gpu.end_role }
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @too_many_warps() {
    // expected-error @below {{there are 2 roles of 36 warps in all, but the limits are 15 and 32}}
    tile_gpu.roles warps [32] registers [24] { tile_gpu.end_role }, { tile_gpu.end_role }
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @roles_twice() {
    tile_gpu.roles warps [1] registers [40] { tile_gpu.end_role }, { tile_gpu.end_role }
    // expected-error @below {{a kernel can split into roles only once, and not inside a loop, a branch or a role}}
    tile_gpu.roles warps [1] registers [40] { tile_gpu.end_role }, { tile_gpu.end_role }
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @roles_in_a_branch(%c: i1) {
    scf.if %c {
      // expected-error @below {{a kernel can split into roles only once, and not inside a loop, a branch or a role}}
      tile_gpu.roles warps [1] registers [40] { tile_gpu.end_role }, { tile_gpu.end_role }
    }
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @role_takes_a_load(%p: !tile.ptr<i32>) {
    // expected-error @below {{a role on warps of its own cannot be given this value}}
    // expected-note @below {{compute it inside the role}}
    %x = tile.load %p : !tile.ptr<i32>
    tile_gpu.roles warps [1] registers [40] { tile_gpu.end_role }, {
      tile.store %p, %x : !tile.ptr<i32>
      tile_gpu.end_role
    }
    return
  }
}

// -----

!bar = !tile_gpu.buffer<i64, #tile_gpu.shared<1, atom = 1, offsets = [], order = [0]>>
module attributes {tile_gpu.target = "sm_80", tile_gpu.num_warps = 4} {
  func.func @no_engine(%bar: !bar) {
    // expected-error @below {{sm_80 has no tensor copy engine}}
    tile_gpu.mbarrier_init %bar count 1 : !bar
    return
  }
}

// -----

#one_warp = #tile_gpu.layout<32, lanes = [[1], [2], [4], [8], [16]], warps = []>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @layout_for_fewer_warps(%x: tensor<32xf32>) {
    // expected-error @below {{this has a layout for 1 warps in 1 CTAs, but runs on 4 in 1}}
    %y = tile_gpu.with_layout #one_warp, %x : tensor<32xf32>
    return
  }
}

// -----

#one_warp = #tile_gpu.layout<32, lanes = [[1], [2], [4], [8], [16]], warps = []>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 1, tile_gpu.num_ctas = 2} {
  func.func @layout_for_fewer_ctas(%x: tensor<32xf32>) {
    // expected-error @below {{this has a layout for 1 warps in 1 CTAs, but runs on 1 in 2}}
    %y = tile_gpu.with_layout #one_warp, %x : tensor<32xf32>
    return
  }
}

// -----

#one_warp = #tile_gpu.layout<32, lanes = [[1], [2], [4], [8], [16]], warps = []>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 1} {
  func.func @layout_for_another_role(%x: tensor<32xf32>) {
    tile_gpu.roles warps [2] registers [40] { tile_gpu.end_role }, {
      // expected-error @below {{but runs on 2 in 1}}
      %y = tile_gpu.with_layout #one_warp, %x : tensor<32xf32>
      tile_gpu.end_role
    }
    return
  }
}

// -----

!swizzled = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @mixed_elements(%a: tensor<64x64xbf16>, %b: !swizzled, %c: tensor<64x64xf32>) {
    // expected-error @below {{sm_90a has no asynchronous matrix instruction for these element types}}
    %d = tile_gpu.async_dot %a, %b, %c : tensor<64x64xbf16>, !swizzled -> tensor<64x64xf32>
    return
  }
}

// -----

!swizzled = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 2} {
  func.func @two_warps(%a: tensor<64x64xf16>, %b: !swizzled, %c: tensor<64x64xf32>) {
    // expected-error @below {{an asynchronous MMA needs 4 warps or more, and a matrix of 64 rows or more}}
    %d = tile_gpu.async_dot %a, %b, %c : tensor<64x64xf16>, !swizzled -> tensor<64x64xf32>
    return
  }
}

// -----

!swizzled = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @few_rows(%a: tensor<32x64xf16>, %b: !swizzled, %c: tensor<32x64xf32>) {
    // expected-error @below {{a matrix of 64 rows or more}}
    %d = tile_gpu.async_dot %a, %b, %c : tensor<32x64xf16>, !swizzled -> tensor<32x64xf32>
    return
  }
}

// -----

!swizzled = !tile_gpu.buffer<f16, #tile_gpu.shared<64x64,
    atom = 8x64, offsets = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 32], [1, 8], [2, 16], [4, 32]], order = [0, 1]>>
#by_columns = #tile_gpu.layout<64x64, lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = [[0, 16], [0, 32]]>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @warps_along_columns(%a: tensor<64x64xf16>, %b: !swizzled, %c: tensor<64x64xf32>) {
    // expected-error @below {{the accumulator's layout does not fit 'wgmma.f32.f16.f16'}}
    %d = tile_gpu.async_dot %a, %b, %c {tile_gpu.layout = #by_columns}
        : tensor<64x64xf16>, !swizzled -> tensor<64x64xf32>
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @too_many_roles() {
    // expected-error @below {{there are 16 roles of 19 warps in all, but the limits are 15 and 32}}
    tile_gpu.roles warps [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
        registers [24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24, 24]
        { tile_gpu.end_role }, { tile_gpu.end_role }, { tile_gpu.end_role }, { tile_gpu.end_role },
        { tile_gpu.end_role }, { tile_gpu.end_role }, { tile_gpu.end_role }, { tile_gpu.end_role },
        { tile_gpu.end_role }, { tile_gpu.end_role }, { tile_gpu.end_role }, { tile_gpu.end_role },
        { tile_gpu.end_role }, { tile_gpu.end_role }, { tile_gpu.end_role }, { tile_gpu.end_role }
    return
  }
}
