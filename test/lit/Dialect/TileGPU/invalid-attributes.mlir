// RUN: tile-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expected a shape of 1 to 2^30 elements}}
#bad = #tile_gpu.layout<65536x65536, lanes = [], warps = []>

// -----

// expected-error @below {{expected a shape of 1 to 2^30 elements}}
#bad = #tile_gpu.layout<4x0, lanes = [], warps = []>

// -----

// expected-error @below {{a step has one entry for each axis}}
#bad = #tile_gpu.layout<4x4, lanes = [[1]], warps = []>

// -----

// expected-error @below {{expected 'lanes'}}
#bad = #tile_gpu.layout<4, warps = [], lanes = []>

// -----

// expected-error @below {{too many steps}}
#bad = #tile_gpu.layout<4, lanes = [], warps = [[0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0], [0]]>

// -----

// expected-error @below {{this step leaves the shape}}
#bad = #tile_gpu.layout<6, lanes = [[8]], warps = []>

// -----

// expected-error @below {{this step leaves the shape}}
#bad = #tile_gpu.layout<6, lanes = [[-1]], warps = []>

// -----

// expected-error @below {{each step must be zero, or a power of two along one axis}}
#bad = #tile_gpu.layout<4x4, lanes = [[1, 1]], warps = []>

// -----

// expected-error @below {{that no other step takes}}
#bad = #tile_gpu.layout<4, lanes = [[1]], warps = [], ctas = [[1]]>

// -----

// expected-error @below {{the layout is for another shape}}
!bad = tensor<8xf32, #tile_gpu.layout<6, lanes = [], warps = []>>

// -----

// expected-error @below {{the atom must divide the shape}}
#bad = #tile_gpu.shared<6, atom = 4, offsets = [[1], [2]], order = [0]>

// -----

// expected-error @below {{the offsets reach each of its elements once}}
#bad = #tile_gpu.shared<8, atom = 4, offsets = [[3], [3]], order = [0]>

// -----

// expected-error @below {{the order name each axis once}}
#bad = #tile_gpu.shared<2x2, atom = 1x1, offsets = [], order = [0, 7]>

// -----

// expected-error @below {{a buffer holds numbers or pointers}}
!bad = !tile_gpu.buffer<index, #tile_gpu.shared<64, atom = 4, offsets = [[1], [2]], order = [0]>>

// -----

// expected-error @below {{unknown target "sm_1"}}
module attributes {tile_gpu.target = "sm_1"} {}

// -----

// expected-error @below {{the number of warps must be a power of two}}
module attributes {tile_gpu.num_warps = 3} {}

// -----

// expected-error @below {{unknown or malformed attribute}}
module attributes {tile_gpu.shared_bytes = -1} {}

// -----

// expected-error @below {{unknown or malformed attribute}}
module attributes {tile_gpu.colour = 1} {}
