// RUN: sed s/DEPTH/60/g %s | tile-opt --tile-gpu-set-target --tile-gpu-select-mma --tile-gpu-split-depth | FileCheck %s
// RUN: sed s/DEPTH/32/g %s | tile-opt --tile-gpu-set-target --tile-gpu-select-mma --tile-gpu-split-depth \
// RUN:   | FileCheck %s --check-prefix=SHORT

// Each thread has 32 sums. A depth of 60 is padded to 8 slabs.
// CHECK:      %[[EIGHT:.*]] = arith.constant 8 : i32
// CHECK:      scf.for %[[I:.*]] = %{{.*}} to %[[EIGHT]]
// CHECK-NEXT:   tile_gpu.slab %{{.*}}[%[[I]]]
// CHECK-NEXT:   tile_gpu.shared_load {{.*}} -> tensor<64x8xf32>
// CHECK-NEXT:   tile_gpu.slab %{{.*}}[%[[I]]]
// CHECK-NEXT:   tile_gpu.shared_load {{.*}} -> tensor<8x64xf32>
// CHECK-NEXT:   tile_gpu.mma layout

// SHORT-NOT:  scf.for
// SHORT:      tile_gpu.shared_load {{.*}} -> tensor<64x32xf32>
// SHORT-NEXT: tile_gpu.shared_load {{.*}} -> tensor<32x64xf32>
// SHORT-NEXT: tile_gpu.mma layout
func.func @product(%a: tensor<64xDEPTHxf32>, %b: tensor<DEPTHx64xf32>, %c: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %d = tile.dot %a, %b, %c : tensor<64xDEPTHxf32>, tensor<DEPTHx64xf32> -> tensor<64x64xf32>
  return %d : tensor<64x64xf32>
}
