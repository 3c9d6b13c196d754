// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-prepare-explicit

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 1x2, offsets = [[0, 1]], order = [1, 0]>>
module attributes {tile_gpu.target = "gfx950", tile_gpu.num_warps = 4} {
  func.func @no_mover_to_load(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
    %b = tile_gpu.alloc {manual, offset = 0} : !buffer
    // expected-error @below {{gfx950 has no tensor data mover (TDM)}}
    tile_gpu.box_copy %m[%i, %i], %b : !tile_gpu.tiled_map<2>, !buffer
    return
  }
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 1x2, offsets = [[0, 1]], order = [1, 0]>>
module attributes {tile_gpu.target = "sm_90a", tile_gpu.num_warps = 4} {
  func.func @no_mover_to_prefetch(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
    %b = tile_gpu.alloc {manual, offset = 0} : !buffer
    // expected-error @below {{sm_90a has no tensor data mover (TDM)}}
    tile_gpu.box_prefetch %m[%i, %i] [8, 8] : !tile_gpu.tiled_map<2>
    return
  }
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 1x2, offsets = [[0, 1]], order = [1, 0]>>
module attributes {tile_gpu.target = "gfx942", tile_gpu.num_warps = 4} {
  func.func @no_mover_to_store(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
    %b = tile_gpu.alloc {manual, offset = 0} : !buffer
    // expected-error @below {{gfx942 has no tensor copy engine}}
    tile_gpu.tma_store %m[%i, %i], %b : !tile_gpu.tiled_map<2>, !buffer
    return
  }
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 2x1, offsets = [[1, 0]], order = [0, 1]>>
module attributes {tile_gpu.target = "gfx1250", tile_gpu.num_warps = 4} {
  func.func @by_columns(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
    %b = tile_gpu.alloc {manual, offset = 0} : !buffer
    // expected-error @below {{TDM moves only a buffer in row-major order}}
    tile_gpu.box_copy %m[%i, %i], %b : !tile_gpu.tiled_map<2>, !buffer
    return
  }
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 1x2, offsets = [[0, 1]], order = [1, 0], gaps = 2 every 8>>
module attributes {tile_gpu.target = "gfx1250", tile_gpu.num_warps = 4} {
  func.func @only_the_least_gap(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
    %b = tile_gpu.alloc {manual, offset = 0} : !buffer
    // expected-error @below {{TDM pads by 8 to 512 bytes}}
    tile_gpu.box_copy %m[%i, %i], %b : !tile_gpu.tiled_map<2>, !buffer
    return
  }
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 1x2, offsets = [[0, 1]], order = [1, 0], gaps = 4 every 16>>
module attributes {tile_gpu.target = "gfx1250", tile_gpu.num_warps = 4} {
  func.func @a_gap_for_two_rows(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
    %b = tile_gpu.alloc {manual, offset = 0} : !buffer
    // expected-error @below {{only if each row is followed by its one gap}}
    tile_gpu.tma_store %m[%i, %i], %b : !tile_gpu.tiled_map<2>, !buffer
    return
  }
}
