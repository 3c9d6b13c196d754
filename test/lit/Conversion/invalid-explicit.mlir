// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-to-llvm

!narrow = !tile_gpu.buffer<f16, #tile_gpu.shared<4x4, atom = 1x4, offsets = [[0, 1], [0, 2]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @rows_of_eight_bytes(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tiled
    %b = tile_gpu.alloc {manual, offset = 0} : !narrow
    // expected-error @below {{the copy engine cannot move this buffer}}
    tile_gpu.tma_store %m[%i, %i], %b : !tiled, !narrow
    return
  }
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @slots_of_64_bytes(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tiled
    %ring = tile_gpu.alloc slots 2 {manual, offset = 0} : !buffer
    %b = tile_gpu.slot %ring[%i + 0] : !buffer
    // expected-error @below {{slots must start at multiples of 128 bytes}}
    tile_gpu.tma_store %m[%i, %i], %b : !tiled, !buffer
    return
  }
}

// -----

!ints = !tile_gpu.buffer<i16, #tile_gpu.shared<4x8, atom = 1x8, offsets = [[0, 1], [0, 2], [0, 4]], order = [1, 0]>>
!tiled = !tile_gpu.tiled_map<2>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @integers_padded_with_nan(%p: !tile.ptr<i16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] {fills_nan} : !tile.ptr<i16> -> !tiled
    %b = tile_gpu.alloc {manual, offset = 0} : !ints
    // expected-error @below {{is padded with NaN, which needs a float type}}
    tile_gpu.tma_store %m[%i, %i], %b : !tiled, !ints
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @role_not_prepared(%p: !tile.ptr<i32>, %i: i32) {
    // expected-error @below {{is used by another role; run --tile-gpu-prepare-explicit first}}
    %x = arith.addi %i, %i : i32
    tile_gpu.roles warps [1] registers [40] { tile_gpu.end_role }, {
      tile.store %p, %x : !tile.ptr<i32>
      tile_gpu.end_role
    }
    return
  }
}

// -----

module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4, tile_gpu.num_ctas = 2} {
  func.func @cluster_barrier_in_a_role() {
    tile_gpu.roles warps [1] registers [40] {
      // expected-error @below {{with roles only mbarriers can order the CTAs}}
      tile_gpu.cluster_barrier shared
      tile_gpu.end_role
    }, { tile_gpu.end_role }
    return
  }
}
