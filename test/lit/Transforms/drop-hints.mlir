// RUN: tile-opt %s --tile-drop-hints | FileCheck %s

// CHECK-LABEL: func @hints_go_and_assumptions_stay
// CHECK-NEXT: tile.assume %arg1
// CHECK-NEXT: return %arg0
func.func @hints_go_and_assumptions_stay(%x: tensor<8xi32>, %c: i1) -> tensor<8xi32> {
  %0 = tile.hint multiple_of [8] %x : tensor<8xi32>
  %1 = tile.hint contiguous [8] %0 : tensor<8xi32>
  tile.assume %c
  return %1 : tensor<8xi32>
}
