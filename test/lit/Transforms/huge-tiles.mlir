// RUN: tile-opt %s --verify-diagnostics --tile-gpu-set-target --tile-gpu-select-mma
// RUN: tile-opt %s --verify-diagnostics --tile-gpu-set-target --tile-gpu-copy-async

!halves = tensor<1048576x1048576xf16>
!sums = tensor<1048576x1048576xf32>
func.func @more_points_than_a_box_holds(%a: !halves, %c: !sums) {
  // expected-error @below {{has a tensor that is no tile}}
  %d = tile.dot %a, %a, %c : !halves, !halves -> !sums
  return
}
