// RUN: tile-opt %s --tile-gpu-set-target=target=sm_90a --tile-gpu-select-scaled \
// RUN:   | FileCheck %s --check-prefixes=CHECK,DECODED --implicit-check-not=tile.dot_scaled
// RUN: tile-opt %s --tile-gpu-set-target=target=sm_120a --tile-gpu-select-scaled \
// RUN:   | FileCheck %s --check-prefixes=CHECK,NATIVE --implicit-check-not=tile.dot_scaled

!sums = tensor<64x64xf32>
!bytes = tensor<64x64xi8>
!rows = tensor<64x32xi8>
!columns = tensor<32x64xi8>
!e8m0 = tensor<64x2xi8>
!e4m3 = tensor<64x4xf8E4M3FN>

// CHECK-LABEL: func @mixed_operands
// DECODED: %[[A:.*]] = tile.decode e4m3 %arg0 scale %arg2 {{.*}} -> tensor<64x64xbf16>
// DECODED: %[[T:.*]] = tile.permute %arg1 [1, 0]
// DECODED: %[[B:.*]] = tile.decode e2m1 %[[T]] scale %arg2 {{.*}} -> tensor<64x64xbf16>
// DECODED: %[[BACK:.*]] = tile.permute %[[B]] [1, 0]
// DECODED: tile.dot %[[A]], %[[BACK]], %arg3
// NATIVE:  tile_gpu.mma "mma.f32.e4m3.e2m1.ue8m0" {{.*}} %arg0, %arg1, %arg3 scales(%arg2, %arg2 :
func.func @mixed_operands(%a: !bytes, %b: !columns, %s: !e8m0, %c: !sums) {
  %d = tile.dot_scaled e4m3 %a scale %s : !e8m0, e2m1 %b scale %s : !e8m0, %c : !bytes, !columns -> !sums
  return
}

// CHECK-LABEL: func @a_missing_scale_is_one
// DECODED: tile.decode e2m1 %arg0 :
// NATIVE:  %[[ONE:.*]] = arith.constant dense<56> : tensor<64x4xi8>
// NATIVE:  tile_gpu.mma "mma.f32.e2m1.e2m1.ue4m3" {{.*}} scales(%[[ONE]], %arg2 :
func.func @a_missing_scale_is_one(%a: !rows, %b: !columns, %s: !e4m3, %c: !sums) {
  %d = tile.dot_scaled e2m1 %a, e2m1 %b scale %s : !e4m3, %c : !rows, !columns -> !sums
  return
}

// CHECK-LABEL: func @unlike_scales_have_no_instruction
// CHECK-COUNT-2: tile.decode e2m1
func.func @unlike_scales_have_no_instruction(%a: !rows, %b: !columns, %s: !e8m0, %t: !e4m3, %c: !sums) {
  %d = tile.dot_scaled e2m1 %a scale %s : !e8m0, e2m1 %b scale %t : !e4m3, %c : !rows, !columns -> !sums
  return
}

// CHECK-LABEL: func @a_float16_operand_sets_the_type
// CHECK: tile.decode e2m1 {{.*}} -> tensor<64x64xf16>
// CHECK: tile.dot %arg0,
func.func @a_float16_operand_sets_the_type(%a: tensor<64x64xf16>, %b: !columns, %s: !e8m0, %c: !sums) {
  %d = tile.dot_scaled fp16 %a, e2m1 %b scale %s : !e8m0, %c : tensor<64x64xf16>, !columns -> !sums
  return
}

// CHECK-LABEL: func @the_two_16_bit_floats_meet_in_tf32
// CHECK: tile.dot {{.*}} precision tf32
func.func @the_two_16_bit_floats_meet_in_tf32(%a: tensor<64x64xf16>, %b: tensor<64x64xi16>, %c: !sums) {
  %d = tile.dot_scaled fp16 %a, bf16 %b, %c : tensor<64x64xf16>, tensor<64x64xi16> -> !sums
  return
}
