// RUN: tile-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: tile.dot_scaled bf16 %arg0, e2m1 %arg1 scale %arg2 : tensor<16x2xi8>, %arg3 {fast_math} : tensor<32x64xbf16>, tensor<32x16xi8> -> tensor<32x16xf32>
// CHECK: tile.decode e2m1 %arg4 scale %arg2 : tensor<16x2xi8> : tensor<16x32xi8> -> tensor<16x64xbf16>
func.func @round_trip(%a: tensor<32x64xbf16>, %b: tensor<32x16xi8>, %s: tensor<16x2xi8>, %c: tensor<32x16xf32>, %t: tensor<16x32xi8>) {
  %d = tile.dot_scaled bf16 %a, e2m1 %b scale %s : tensor<16x2xi8>, %c {fast_math}
      : tensor<32x64xbf16>, tensor<32x16xi8> -> tensor<32x16xf32>
  %x = tile.decode e2m1 %t scale %s : tensor<16x2xi8> : tensor<16x32xi8> -> tensor<16x64xbf16>
  return
}

// -----

func.func @depths(%a: tensor<32x32xi8>, %c: tensor<32x32xf32>) {
  // expected-error @below {{multiplies 64 columns by 32 rows}}
  %d = tile.dot_scaled e2m1 %a, e4m3 %a, %c : tensor<32x32xi8>, tensor<32x32xi8> -> tensor<32x32xf32>
  return
}

// -----

func.func @elements(%a: tensor<32x32xi8>, %c: tensor<32x32xf32>) {
  // expected-error @below {{cannot read 'i8' as bf16}}
  %d = tile.dot_scaled e4m3 %a, bf16 %a, %c : tensor<32x32xi8>, tensor<32x32xi8> -> tensor<32x32xf32>
  return
}

// -----

func.func @scales(%a: tensor<32x32xi8>, %s: tensor<2x32xi8>, %c: tensor<32x32xf32>) {
  // expected-error @below {{needs scales of the shape [32, 2], not [2, 32]}}
  %d = tile.dot_scaled e2m1 %a, e2m1 %a scale %s : tensor<2x32xi8>, %c : tensor<32x32xi8>, tensor<32x32xi8> -> tensor<32x32xf32>
  return
}

// -----

func.func @blocks(%a: tensor<8x24xi8>, %s: tensor<8x1xf8E4M3FN>) {
  // expected-error @below {{cannot cut 24 values into blocks of 16}}
  %x = tile.decode e5m2 %a scale %s : tensor<8x1xf8E4M3FN> : tensor<8x24xi8> -> tensor<8x24xf16>
  return
}

// -----

func.func @result(%a: tensor<8x24xi8>) {
  // expected-error @below {{gives the shape [8, 48], not [8, 24]}}
  %x = tile.decode e2m1 %a : tensor<8x24xi8> -> tensor<8x24xf16>
  return
}
