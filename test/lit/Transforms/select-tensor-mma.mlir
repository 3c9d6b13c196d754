// RUN: tile-opt %s --split-input-file --tile-gpu-set-target=target=sm_100a --tile-gpu-select-tensor-mma=scaled \
// RUN:   --tile-gpu-select-tensor-mma --verify-diagnostics | FileCheck %s
// RUN: grep -v @below %s | tile-opt --split-input-file --tile-gpu-set-target=target=sm_120a --tile-gpu-select-tensor-mma=scaled \
// RUN:   --tile-gpu-select-tensor-mma 2>&1 | FileCheck %s --check-prefix=NONE --implicit-check-not=remark --implicit-check-not=alloc

// NONE: tile.dot

// CHECK-LABEL: func @a_loaded_left_operand_passes_through_shared_memory
// CHECK-COUNT-2: tile_gpu.shared_store
// CHECK:      %[[SUMS:.*]] = tile_gpu.alloc : !tile_gpu.buffer<f32, {{.*}}, cells>
// CHECK-NEXT: tile_gpu.tensor_store %arg2, %[[SUMS]]
// CHECK-NEXT: tile_gpu.tensor_mma %{{.*}}, %{{.*}}, %[[SUMS]] :
// CHECK-NEXT: tile_gpu.tensor_load %[[SUMS]]
// CHECK-NOT:  tile.dot
func.func @a_loaded_left_operand_passes_through_shared_memory(
    %p: tensor<128x64x!tile.ptr<f16>>, %b: tensor<64x64xf16>, %c: tensor<128x64xf32>) {
  %a = tile.load %p {access = #tile.access<axis = 1, run = 64, width = 8>} : tensor<128x64x!tile.ptr<f16>>
  // expected-remark @below {{this product accumulates in tensor memory}}
  %d = tile.dot %a, %b, %c : tensor<128x64xf16>, tensor<64x64xf16> -> tensor<128x64xf32>
  return
}

// -----

// CHECK-LABEL: func @a_computed_left_operand_passes_through_tensor_memory
// CHECK: %[[A:.*]] = arith.truncf
// CHECK: %[[CELLS:.*]] = tile_gpu.alloc : !tile_gpu.buffer<f16, {{.*}}, packed>
// CHECK: tile_gpu.tensor_store %[[A]], %[[CELLS]]
// CHECK: tile_gpu.tensor_mma %[[CELLS]],
func.func @a_computed_left_operand_passes_through_tensor_memory(%b: tensor<64x64xf16>, %c: tensor<128x64xf32>) {
  %a = arith.truncf %c : tensor<128x64xf32> to tensor<128x64xf16>
  // expected-remark @below {{this product accumulates in tensor memory}}
  %d = tile.dot %a, %b, %c : tensor<128x64xf16>, tensor<64x64xf16> -> tensor<128x64xf32>
  return
}

// -----

// CHECK-LABEL: func @float16_is_summed_in_float32
// CHECK: %[[WIDE:.*]] = arith.extf %arg0
// CHECK: tile_gpu.tensor_store %[[WIDE]]
// CHECK: %[[SUM:.*]] = tile_gpu.tensor_load {{.*}} -> tensor<64x64xf32>
// CHECK: arith.truncf %[[SUM]]
func.func @float16_is_summed_in_float32(%x: tensor<64x64xf16>) {
  // expected-remark @below {{this product accumulates in tensor memory}}
  %d = tile.dot %x, %x, %x : tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf16>
  return
}

// -----

// CHECK-LABEL: func @reasons_to_decline
// CHECK-NOT: tile_gpu
// CHECK: return
func.func @reasons_to_decline(%small: tensor<32x32xf32>, %batch: tensor<2x64x64xf32>, %double: tensor<64x64xf64>,
                              %a: tensor<64x32xi8>, %b: tensor<32x64xi8>, %s: tensor<64x2xi8>, %c: tensor<64x64xf32>) {
  // expected-remark @below {{does not use tensor memory: it has at most 32 rows}}
  %0 = tile.dot %small, %small, %small : tensor<32x32xf32>, tensor<32x32xf32> -> tensor<32x32xf32>
  // expected-remark @below {{does not use tensor memory: it has a batch axis}}
  %1 = tile.dot %batch, %batch, %batch : tensor<2x64x64xf32>, tensor<2x64x64xf32> -> tensor<2x64x64xf32>
  // expected-remark @below {{does not use tensor memory: no instruction takes its types}}
  %2 = tile.dot %double, %double, %double : tensor<64x64xf64>, tensor<64x64xf64> -> tensor<64x64xf64>
  // expected-remark @below {{operands are decoded first: scales need more than 64 rows}}
  %3 = tile.dot_scaled e2m1 %a scale %s : tensor<64x2xi8>, e2m1 %b scale %s : tensor<64x2xi8>, %c
      : tensor<64x32xi8>, tensor<32x64xi8> -> tensor<64x64xf32>
  return
}

// -----

// CHECK-LABEL: func @scales_that_lie_in_chunks_are_stored_as_they_are
// CHECK-NOT: tile.permute
// CHECK: tile_gpu.shared_store %arg3, %[[ROWS:[0-9]+]]
// CHECK: tile_gpu.shared_store %arg2, %[[CHUNK:[0-9]+]]
// CHECK: %[[VIEW:.*]] = tile_gpu.buffer_cast %[[CHUNK]]
// CHECK: tile_gpu.tensor_mma {{.*}} scales({{.*}}, scales>) from(%[[VIEW]], %[[ROWS]] :
func.func @scales_that_lie_in_chunks_are_stored_as_they_are(
    %a: tensor<128x64xi8>, %b: tensor<64x128xi8>, %chunk: tensor<32x4x4xi8>, %t: tensor<128x4xi8>, %c: tensor<128x128xf32>) {
  %turned = tile.permute %chunk [1, 0, 2] : tensor<32x4x4xi8> -> tensor<4x32x4xi8>
  %s = tile.reshape %turned : tensor<4x32x4xi8> -> tensor<128x4xi8>
  // expected-remark @below {{this product accumulates in tensor memory}}
  %d = tile.dot_scaled e2m1 %a scale %s : tensor<128x4xi8>, e2m1 %b scale %t : tensor<128x4xi8>, %c
      : tensor<128x64xi8>, tensor<64x128xi8> -> tensor<128x128xf32>
  return
}
