// RUN: tile-opt %s --tile-gpu-set-target=target=sm_90a --tile-gpu-select-mma \
// RUN:   | FileCheck %s --check-prefixes=CHECK,HOPPER --implicit-check-not=tile.dot
// RUN: tile-opt %s --tile-gpu-set-target=target=sm_80 --tile-gpu-select-mma \
// RUN:   | FileCheck %s --check-prefixes=CHECK,AMPERE --implicit-check-not=tile_gpu.alloc
// RUN: tile-opt %s --tile-gpu-set-target=num-warps=2 --tile-gpu-select-mma | not grep wgmma

!halves = tensor<64x64xf16>
!sums = tensor<64x64xf32>

// HOPPER: #[[PADDED:.*]] = #tile_gpu.shared<80x80,

// CHECK-LABEL: func @a_computed_left_operand_stays_in_registers
// HOPPER: tile_gpu.shared_store %arg1, %[[B:.*]] :
// HOPPER: tile_gpu.mma "wgmma.f32.f16.f16" layout #{{.*}}, %arg0, %[[B]], %arg2
// HOPPER: tile_gpu.free %[[B]]
// AMPERE: tile_gpu.mma "mma.f32.f16.f16" layout #{{.*}}, %arg0, %arg1, %arg2
func.func @a_computed_left_operand_stays_in_registers(%a: !halves, %b: !halves, %c: !sums) {
  %d = tile.dot %a, %b, %c : !halves, !halves -> !sums
  return
}

// CHECK-LABEL: func @a_transpose_is_a_view
// HOPPER-NOT: tile.permute
// HOPPER:     tile_gpu.shared_store %arg1, %[[B:.*]] :
// HOPPER-NOT: tile.permute
// HOPPER:     %[[VIEW:.*]] = tile_gpu.buffer_permute %[[B]] [1, 0]
// HOPPER:     tile_gpu.mma {{.*}} %[[VIEW]],
func.func @a_transpose_is_a_view(%a: !halves, %b: !halves, %c: !sums) {
  %t = tile.permute %b [1, 0] : !halves -> !halves
  %d = tile.dot %a, %t, %c : !halves, !halves -> !sums
  return
}

// CHECK-LABEL: func @invariant_operands_are_stored_once
// HOPPER-COUNT-2: tile_gpu.shared_store
// HOPPER-NEXT:    scf.for
// HOPPER-NEXT:      tile_gpu.mma
// HOPPER-NEXT:      tile_gpu.mma
// HOPPER-NEXT:    }
// HOPPER-COUNT-2: tile_gpu.free
func.func @invariant_operands_are_stored_once(%a: !halves, %b: !halves, %c: !sums, %n: i32) {
  scf.for %i = %n to %n step %n : i32 {
    %d = tile.dot %a, %b, %c : !halves, !halves -> !sums
    %e = tile.dot %a, %b, %d : !halves, !halves -> !sums
  }
  return
}

// CHECK-LABEL: func @a_ragged_depth_is_padded_to_whole_steps
// HOPPER: tile_gpu.shared_store %arg1, %{{.*}} : tensor<72x80xf16>, !tile_gpu.buffer<f16, #[[PADDED]]>
func.func @a_ragged_depth_is_padded_to_whole_steps(%a: tensor<192x72xf16>, %b: tensor<72x80xf16>,
                                                   %c: tensor<192x80xf32>) {
  %d = tile.dot %a, %b, %c : tensor<192x72xf16>, tensor<72x80xf16> -> tensor<192x80xf32>
  return
}

// CHECK-LABEL: func @few_rows_take_the_small_instruction
// CHECK-NEXT: tile_gpu.mma "mma.f32.f16.f16"
func.func @few_rows_take_the_small_instruction(%a: tensor<16x64xf16>, %b: !halves, %c: tensor<16x64xf32>) {
  %d = tile.dot %a, %b, %c : tensor<16x64xf16>, !halves -> tensor<16x64xf32>
  return
}

// CHECK-LABEL: func @only_tf32_rounds_its_inputs
// CHECK-COUNT-2: tile_gpu.alloc
// CHECK-COUNT-2: tile_gpu.shared_load
// CHECK-NEXT:    tile_gpu.mma layout
// CHECK:         tile_gpu.mma "{{(wg)?}}mma.f32.tf32.tf32"
func.func @only_tf32_rounds_its_inputs(%a: !sums) {
  %d = tile.dot %a, %a, %a precision ieee : !sums, !sums -> !sums
  %e = tile.dot %a, %a, %a precision tf32 : !sums, !sums -> !sums
  return
}

// CHECK-LABEL: func @missing_types_are_widened
// HOPPER:         tile_gpu.mma "wgmma.f32.e5m2.e5m2"
// AMPERE-COUNT-2: arith.extf {{.*}} to tensor<64x64xf16>
// AMPERE:         tile_gpu.mma "mma.f32.f16.f16"
func.func @missing_types_are_widened(%a: tensor<64x64xf8E5M2>, %b: tensor<64x64xf8E5M2>, %c: !sums) {
  %d = tile.dot %a, %b, %c : tensor<64x64xf8E5M2>, tensor<64x64xf8E5M2> -> !sums
  return
}

// CHECK-LABEL: func @a_half_accumulator_is_rounded_once
// CHECK: %[[C:.*]] = arith.extf %arg1
// CHECK: %[[D:.*]] = tile_gpu.mma {{.*}} %[[C]] :
// CHECK: arith.truncf %[[D]]
func.func @a_half_accumulator_is_rounded_once(%a: !halves, %c: !halves) {
  %d = tile.dot %a, %a, %c : !halves, !halves -> !halves
  return
}
