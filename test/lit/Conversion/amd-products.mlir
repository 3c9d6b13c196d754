// RUN: tile-opt %s --target=gfx942 --num-warps=1 --tile-pipeline --tile-gpu-pipeline \
// RUN:   --tile-lowering-pipeline | FileCheck %s --check-prefixes=CHECK,GFX942
// RUN: tile-opt %s --target=gfx950 --num-warps=1 --tile-pipeline --tile-gpu-pipeline \
// RUN:   --tile-lowering-pipeline | FileCheck %s --check-prefixes=CHECK,GFX950
// RUN: tile-opt %s --target=gfx1250 --num-warps=1 --tile-pipeline --tile-gpu-pipeline \
// RUN:   --tile-lowering-pipeline | FileCheck %s --check-prefixes=CHECK,GFX1250

// CHECK-LABEL: @bfloat16(
// GFX942:  llvm.amdgcn.mfma.f32.32x32x8bf16.1k
// GFX950:  llvm.amdgcn.mfma.f32.32x32x16.bf16
// GFX1250: llvm.amdgcn.wmma.f32.16x16x32.bf16
func.func @bfloat16(%x: bf16, %out: !tile.ptr<f32>) {
  %a = tile.splat %x : tensor<32x128xbf16>
  %b = tile.splat %x : tensor<128x32xbf16>
  %c = arith.constant dense<1.0> : tensor<32x32xf32>
  %d = tile.dot %a, %b, %c : tensor<32x128xbf16>, tensor<128x32xbf16> -> tensor<32x32xf32>
  %p = tile.splat %out : tensor<32x32x!tile.ptr<f32>>
  tile.store %p, %d : tensor<32x32x!tile.ptr<f32>>
  return
}

// CHECK-LABEL: @integers(
// GFX942:  llvm.amdgcn.mfma.i32.16x16x32.i8
// GFX950:  llvm.amdgcn.mfma.i32.16x16x64.i8
// GFX1250: llvm.amdgcn.wmma.i32.16x16x64.iu8
func.func @integers(%x: i8, %out: !tile.ptr<i32>) {
  %a = tile.splat %x : tensor<32x128xi8>
  %b = tile.splat %x : tensor<128x32xi8>
  %c = arith.constant dense<1> : tensor<32x32xi32>
  %d = tile.dot %a, %b, %c : tensor<32x128xi8>, tensor<128x32xi8> -> tensor<32x32xi32>
  %p = tile.splat %out : tensor<32x32x!tile.ptr<i32>>
  tile.store %p, %d : tensor<32x32x!tile.ptr<i32>>
  return
}

// CHECK-LABEL: @tf32_is_exact_where_the_chip_lacks_it(
// GFX942:  llvm.amdgcn.mfma.f32.16x16x8.xf32
// GFX950:  llvm.amdgcn.mfma.f32.32x32x2f32
// GFX1250: llvm.amdgcn.wmma.f32.16x16x4.f32
func.func @tf32_is_exact_where_the_chip_lacks_it(%x: f32, %out: !tile.ptr<f32>) {
  %a = tile.splat %x : tensor<32x16xf32>
  %b = tile.splat %x : tensor<16x32xf32>
  %c = arith.constant dense<1.0> : tensor<32x32xf32>
  %d = tile.dot %a, %b, %c precision tf32 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
  %p = tile.splat %out : tensor<32x32x!tile.ptr<f32>>
  tile.store %p, %d : tensor<32x32x!tile.ptr<f32>>
  return
}

// CHECK-LABEL: @ocp_is_widened_on_gfx942(
// GFX942:  llvm.amdgcn.mfma.f32.32x32x8f16
// GFX950:  llvm.amdgcn.mfma.scale.f32.32x32x64.f8f6f4
// GFX1250: llvm.amdgcn.wmma.f32.16x16x128.fp8.fp8
func.func @ocp_is_widened_on_gfx942(%x: f8E4M3FN, %out: !tile.ptr<f32>) {
  %a = tile.splat %x : tensor<32x128xf8E4M3FN>
  %b = tile.splat %x : tensor<128x32xf8E4M3FN>
  %c = arith.constant dense<1.0> : tensor<32x32xf32>
  %d = tile.dot %a, %b, %c : tensor<32x128xf8E4M3FN>, tensor<128x32xf8E4M3FN> -> tensor<32x32xf32>
  %p = tile.splat %out : tensor<32x32x!tile.ptr<f32>>
  tile.store %p, %d : tensor<32x32x!tile.ptr<f32>>
  return
}

// CHECK-LABEL: @fnuz_is_widened_on_the_others(
// GFX942:  llvm.amdgcn.mfma.f32.32x32x16.fp8.fp8
// GFX950:  llvm.amdgcn.mfma.f32.32x32x16.f16
// GFX1250: llvm.amdgcn.wmma.f32.16x16x32.f16
func.func @fnuz_is_widened_on_the_others(%x: f8E4M3FNUZ, %out: !tile.ptr<f32>) {
  %a = tile.splat %x : tensor<32x128xf8E4M3FNUZ>
  %b = tile.splat %x : tensor<128x32xf8E4M3FNUZ>
  %c = arith.constant dense<1.0> : tensor<32x32xf32>
  %d = tile.dot %a, %b, %c : tensor<32x128xf8E4M3FNUZ>, tensor<128x32xf8E4M3FNUZ> -> tensor<32x32xf32>
  %p = tile.splat %out : tensor<32x32x!tile.ptr<f32>>
  tile.store %p, %d : tensor<32x32x!tile.ptr<f32>>
  return
}

// CHECK-LABEL: @scales(
// GFX942:  llvm.amdgcn.mfma.f32.32x32x8bf16.1k
// GFX950:  llvm.amdgcn.mfma.scale.f32.32x32x64.f8f6f4
// GFX1250: llvm.amdgcn.wmma.scale.f32.16x16x128.f8f6f4
func.func @scales(%x: i8, %out: !tile.ptr<f32>) {
  %a = tile.splat %x : tensor<32x128xi8>
  %b = tile.splat %x : tensor<64x32xi8>
  %s = tile.splat %x : tensor<32x4xi8>
  %c = arith.constant dense<1.0> : tensor<32x32xf32>
  %d = tile.dot_scaled e4m3 %a scale %s : tensor<32x4xi8>, e2m1 %b scale %s : tensor<32x4xi8>, %c
       : tensor<32x128xi8>, tensor<64x32xi8> -> tensor<32x32xf32>
  %p = tile.splat %out : tensor<32x32x!tile.ptr<f32>>
  tile.store %p, %d : tensor<32x32x!tile.ptr<f32>>
  return
}
