// The pass compares an access with at most 1024 earlier ones, and then makes do with a barrier.

// RUN: echo 'func.func @loads(%%p: !tile.ptr<i32>) {' > %t
// RUN: seq -f '%%%%x%%g = tile.load %%%%p : !tile.ptr<i32>' 1025 >> %t
// RUN: echo 'return }' >> %t
// RUN: tile-opt %t --tile-gpu-set-target --tile-gpu-order-global | FileCheck %s --implicit-check-not=tile_gpu.barrier

// CHECK-COUNT-1024: tile.load
// CHECK-NEXT: tile_gpu.barrier
// CHECK-NEXT: tile.load
