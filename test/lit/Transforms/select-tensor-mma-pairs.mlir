// RUN: tile-opt %s --split-input-file --tile-gpu-set-target="target=sm_100a num-ctas=2" --tile-gpu-select-tensor-mma \
// RUN:   --verify-diagnostics --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: func @a_pair_shares_out_rows_and_the_right_operand
// CHECK: tile_gpu.tensor_mma {{.*}} {pair} :
// CHECK-SAME: shared<256x32, {{[^>]*}} ctas = {{\[}}[128, 0]]>
// CHECK-SAME: shared<32x64, {{[^>]*}} ctas = {{\[}}[0, 32]]>
// CHECK-SAME: shared<256x64, {{[^>]*}} ctas = {{\[}}[128, 0]]>, cells>
func.func @a_pair_shares_out_rows_and_the_right_operand(%a: tensor<256x32xf16>, %b: tensor<32x64xf16>, %c: tensor<256x64xf32>) {
  // expected-remark @below {{a pair of CTAs makes this product in tensor memory}}
  %d = tile.dot %a, %b, %c : tensor<256x32xf16>, tensor<32x64xf16> -> tensor<256x64xf32>
  return
}

// -----

// CHECK-LABEL: func @one_product_that_cannot_be_split_keeps_all_from_pairing
// CHECK-COUNT-2: tile_gpu.tensor_mma %{{[0-9]+}}, %{{[0-9]+}}, %{{[0-9]+}} :
func.func @one_product_that_cannot_be_split_keeps_all_from_pairing(
    %a: tensor<256x32xf16>, %b: tensor<32x64xf16>, %c: tensor<256x64xf32>, %x: tensor<128x32xf16>, %y: tensor<128x64xf32>) {
  // expected-remark @below {{this product accumulates in tensor memory}}
  %d = tile.dot %a, %b, %c : tensor<256x32xf16>, tensor<32x64xf16> -> tensor<256x64xf32>
  // expected-remark @below {{this product accumulates in tensor memory}}
  %e = tile.dot %x, %b, %y : tensor<128x32xf16>, tensor<32x64xf16> -> tensor<128x64xf32>
  return
}
