// RUN: tile-opt %S/../Compiler/Inputs/matmul.mlir --tile-annotate-accesses --tile-narrow-pointers --tile-simplify \
// RUN:   | FileCheck %s --check-prefix=MATMUL
// RUN: tile-opt %s --tile-annotate-accesses --tile-narrow-pointers | FileCheck %s --implicit-check-not=tile_gpu.near

// MATMUL-DAG:     within($0, 1879048190)
// MATMUL-DAG:     within($1, 1879048190)
// MATMUL:         scf.for {{.*}} -> (tensor<64x64xf32>, i64, i64)
// MATMUL-COUNT-2: tile.load {{.*}}tile_gpu.near

!pointers = tensor<16x16x!tile.ptr<f16>>
!halves = tensor<16x16xf16>
!sums = tensor<16x16xf32>

// CHECK-LABEL: func @pointers_from_memory_or_from_two_arrays_stay_wide
func.func @pointers_from_memory_or_from_two_arrays_stay_wide(
    %table: !tile.ptr<i64>, %a: !tile.ptr<f16>, %b: !tile.ptr<f16>, %which: i1, %n: i32, %c: !sums) {
  scf.for %i = %n to %n step %n : i32 {
    %address = tile.load %table : !tile.ptr<i64>
    %loaded = tile.ptr_cast %address : i64 -> !tile.ptr<f16>
    %either = arith.select %which, %a, %b : !tile.ptr<f16>
    %p = tile.splat %loaded : !pointers
    %q = tile.splat %either : !pointers
    %x = tile.load %p : !pointers
    %y = tile.load %q : !pointers
    %d = tile.dot %x, %y, %c : !halves, !halves -> !sums
  }
  return
}
