// RUN: tile-opt %S/../Compiler/Inputs/attention.mlir --emit=tile_gpu --num-stages=8 2>&1 | FileCheck %s
// RUN: tile-opt %S/../Compiler/Inputs/attention.mlir --emit=tile_gpu --num-stages=8 --disable=overlap 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PLAIN --implicit-check-not="against the second"

// CHECK: remark: the work between this loop's two products runs against the second
// CHECK: tile_gpu.roles
// CHECK: scf.if
// CHECK:   tile_gpu.mma "wgmma
// CHECK:   arith.truncf
// CHECK:   scf.for
// CHECK:     %[[SCORES:.*]] = tile_gpu.mma "wgmma
// CHECK-NOT: tile_gpu.mma_wait
// CHECK:     %[[SUM:.*]] = tile_gpu.mma "wgmma
// CHECK:     %[[READY:.*]] = tile_gpu.mma_wait pending 1, %[[SCORES]]
// CHECK:     arith.mulf %[[READY]], %[[READY]]
// CHECK:     tile_gpu.mma_wait pending 0, %[[SUM]]
// CHECK:     scf.yield
// CHECK:   tile_gpu.mma "wgmma

// PLAIN: tile_gpu.roles
// PLAIN: %[[SCORES:.*]] = tile_gpu.mma "wgmma
// PLAIN-NEXT: tile_gpu.mma_wait pending 0, %[[SCORES]]
