// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-gpu-to-llvm

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 2x1, offsets = [[1, 0]], order = [0, 1]>>
module attributes {tile_gpu.target = "gfx1250", tile_gpu.num_warps = 4} {
  func.func @by_columns(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
    %b = tile_gpu.alloc {manual, offset = 0} : !buffer
    // expected-error @below {{has the wrong buffer: TDM moves only a buffer in row-major order}}
    tile_gpu.box_copy %m[%i, %i], %b : !tile_gpu.tiled_map<2>, !buffer
    return
  }
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 1x2, offsets = [[0, 1]], order = [1, 0]>>
module attributes {tile_gpu.target = "gfx1250", tile_gpu.num_warps = 4} {
  func.func @padded_with_nan(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] {fills_nan} : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
    %b = tile_gpu.alloc {manual, offset = 0} : !buffer
    // expected-error @below {{needs a plain tiled descriptor that pads with zeros}}
    tile_gpu.box_copy %m[%i, %i], %b : !tile_gpu.tiled_map<2>, !buffer
    return
  }
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 1x2, offsets = [[0, 1]], order = [1, 0]>>
module attributes {tile_gpu.target = "gfx1250", tile_gpu.num_warps = 4} {
  func.func @combining(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
    %b = tile_gpu.alloc {manual, offset = 0} : !buffer
    // expected-error @below {{combines, which TDM cannot}}
    tile_gpu.tma_store %m[%i, %i], %b combines add : !tile_gpu.tiled_map<2>, !buffer
    return
  }
}

// -----

!buffer = !tile_gpu.buffer<f16, #tile_gpu.shared<8x8, atom = 1x2, offsets = [[0, 1]], order = [1, 0]>>
module attributes {tile_gpu.target = "gfx1250", tile_gpu.num_warps = 4} {
  func.func @a_huge_prefetch(%p: !tile.ptr<f16>, %i: i32, %s: i64) {
    %m = tile_gpu.make_map %p [%i, %i] [%s] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
    %b = tile_gpu.alloc {manual, offset = 0} : !buffer
    // expected-error @below {{has a box that is larger than any tile}}
    tile_gpu.box_prefetch %m[%i, %i] [4096, 4096] : !tile_gpu.tiled_map<2>
    return
  }
}
