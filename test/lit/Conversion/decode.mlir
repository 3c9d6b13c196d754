// RUN: tile-opt %s --tile-gpu-set-target=num-warps=1 --tile-gpu-to-llvm | FileCheck %s

// Each thread has a row of 32 values, which is 16 pairs.
#values = #tile_gpu.layout<32x32, lanes = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], warps = []>
!nibbles = tensor<32x16xi8, #tile_gpu.layout<32x16, lanes = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], warps = []>>
!scales = tensor<32x1xi8, #tile_gpu.layout<32x1, lanes = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], warps = []>>

// CHECK-LABEL: @a_pair_of_e2m1_takes_one_product(
// CHECK-COUNT-16: llvm.fmul {{.*}} : vector<2xbf16>
// CHECK-NOT:      llvm.fmul
func.func @a_pair_of_e2m1_takes_one_product(%byte: i8) {
  %x = tile.splat %byte : !nibbles
  %y = tile.decode e2m1 %x : !nibbles -> tensor<32x32xbf16, #values>
  return
}

// The maximum makes code 0 more than zero, and the fma makes code 255 a NaN.
// CHECK-LABEL: @a_scale_takes_another(
// CHECK:          llvm.intr.maxnum
// CHECK:          llvm.intr.fma
// CHECK-COUNT-32: llvm.fmul {{.*}} : vector<2xbf16>
// CHECK-NOT:      llvm.fmul
func.func @a_scale_takes_another(%byte: i8, %code: i8) {
  %x = tile.splat %byte : !nibbles
  %s = tile.splat %code : !scales
  %y = tile.decode e2m1 %x scale %s : !scales : !nibbles -> tensor<32x32xbf16, #values>
  return
}

// CHECK-LABEL: @fast_math_makes_no_nan(
// CHECK:     llvm.intr.maxnum
// CHECK-NOT: llvm.intr.fma
func.func @fast_math_makes_no_nan(%byte: i8, %code: i8) {
  %x = tile.splat %byte : !nibbles
  %s = tile.splat %code : !scales
  %y = tile.decode e2m1 %x scale %s : !scales {fast_math} : !nibbles -> tensor<32x32xbf16, #values>
  return
}

// CHECK-LABEL: @e4m3_is_converted_by_pairs(
// CHECK-COUNT-16: e4m3x2
// CHECK-NOT:      llvm.fmul
func.func @e4m3_is_converted_by_pairs(%byte: i8) {
  %x = tile.splat %byte : tensor<32x32xi8, #values>
  %y = tile.decode e4m3 %x : tensor<32x32xi8, #values> -> tensor<32x32xf16, #values>
  return
}

// CHECK-LABEL: @float16_is_scaled_in_float32(
// CHECK-COUNT-32: llvm.fmul {{.*}} : f32
func.func @float16_is_scaled_in_float32(%half: f16, %code: i8) {
  %x = tile.splat %half : tensor<32x32xf16, #values>
  %s = tile.splat %code : !scales
  %y = tile.decode fp16 %x scale %s : !scales : tensor<32x32xf16, #values> -> tensor<32x32xf16, #values>
  return
}
