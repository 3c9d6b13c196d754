// RUN: tile-opt %s --tile-gpu-set-target=target=sm_90a --tile-gpu-swap-operands --verify-diagnostics | FileCheck %s
// RUN: tile-opt %s --tile-gpu-set-target=target=sm_80 --tile-gpu-swap-operands | not grep tile.permute
// RUN: tile-opt %s --tile-gpu-set-target=num-warps=2 --tile-gpu-swap-operands | not grep tile.permute
// RUN: tile-opt %s --tile-gpu-set-target=num-ctas=2 --tile-gpu-swap-operands 2>&1 | FileCheck %s --check-prefix=CLUSTER

// CLUSTER: is not computed transposed: it runs on a cluster

// CHECK-LABEL: func @thin
// CHECK:      %[[START:.*]] = tile.permute %arg2 [1, 0]
// CHECK:      scf.for {{.*}} iter_args(%[[ACC:.*]] = %[[START]])
// CHECK:        %[[D:.*]] = tile.dot %{{.*}}, %{{.*}}, %[[ACC]] : tensor<64x64xf16>, tensor<64x16xf16> -> tensor<64x16xf32>
// CHECK-NEXT:   scf.yield %[[D]]
func.func @thin(%p: tensor<16x64x!tile.ptr<f16>>, %q: tensor<64x64x!tile.ptr<f16>>, %c: tensor<16x64xf32>, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> tensor<16x64xf32> : i32 {
    %a = tile.load %p : tensor<16x64x!tile.ptr<f16>>
    %b = tile.load %q {access = #tile.access<axis = 0, run = 8, width = 8>} : tensor<64x64x!tile.ptr<f16>>
    // expected-remark @below {{is computed transposed: it has too few rows}}
    %d = tile.dot %a, %b, %acc : tensor<16x64xf16>, tensor<64x64xf16> -> tensor<16x64xf32>
    scf.yield %d : tensor<16x64xf32>
  } {tile.num_stages = 3 : i32}
  return
}

// CHECK-LABEL: func @computed
// CHECK: tile.dot {{.*}} -> tensor<64x128xf32>
func.func @computed(%p: tensor<128x64x!tile.ptr<f16>>, %q: tensor<64x64x!tile.ptr<f16>>, %c: tensor<128x64xf32>, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> tensor<128x64xf32> : i32 {
    %a = tile.load %p : tensor<128x64x!tile.ptr<f16>>
    %b = tile.load %q {access = #tile.access<axis = 0, run = 8, width = 8>} : tensor<64x64x!tile.ptr<f16>>
    %x = arith.mulf %b, %b : tensor<64x64xf16>
    // expected-remark @below {{is computed transposed: its right operand can stay}}
    %d = tile.dot %a, %x, %acc : tensor<128x64xf16>, tensor<64x64xf16> -> tensor<128x64xf32>
    scf.yield %d : tensor<128x64xf32>
  } {tile.num_stages = 3 : i32}
  return
}

// CHECK-LABEL: func @large
// CHECK-NOT: tile.permute
func.func @large(%p: tensor<64x64x!tile.ptr<f16>>, %q: tensor<64x64x!tile.ptr<f16>>, %c: tensor<64x64xf32>, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> tensor<64x64xf32> : i32 {
    %a = tile.load %p : tensor<64x64x!tile.ptr<f16>>
    %b = tile.load %q {access = #tile.access<axis = 0, run = 8, width = 8>} : tensor<64x64x!tile.ptr<f16>>
    %d = tile.dot %a, %b, %acc : tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf32>
    scf.yield %d : tensor<64x64xf32>
  } {tile.num_stages = 3 : i32}
  return
}

// CHECK-LABEL: func @narrow
// CHECK-NOT: tile.permute
func.func @narrow(%p: tensor<16x64x!tile.ptr<f16>>, %q: tensor<64x32x!tile.ptr<f16>>, %c: tensor<16x32xf32>, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> tensor<16x32xf32> : i32 {
    %a = tile.load %p : tensor<16x64x!tile.ptr<f16>>
    %b = tile.load %q {access = #tile.access<axis = 0, run = 8, width = 8>} : tensor<64x32x!tile.ptr<f16>>
    %d = tile.dot %a, %b, %acc : tensor<16x64xf16>, tensor<64x32xf16> -> tensor<16x32xf32>
    scf.yield %d : tensor<16x32xf32>
  } {tile.num_stages = 3 : i32}
  return
}

// CHECK-LABEL: func @both_computed
// CHECK-NOT: tile.permute
func.func @both_computed(%p: tensor<64x64x!tile.ptr<f16>>, %q: tensor<64x64x!tile.ptr<f16>>, %c: tensor<64x64xf32>, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> tensor<64x64xf32> : i32 {
    %a = tile.load %p : tensor<64x64x!tile.ptr<f16>>
    %b = tile.load %q {access = #tile.access<axis = 0, run = 8, width = 8>} : tensor<64x64x!tile.ptr<f16>>
    %x = arith.mulf %a, %a : tensor<64x64xf16>
    %y = arith.mulf %b, %b : tensor<64x64xf16>
    %d = tile.dot %x, %y, %acc : tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf32>
    scf.yield %d : tensor<64x64xf32>
  } {tile.num_stages = 3 : i32}
  return
}

// CHECK-LABEL: func @chained
// CHECK-NOT: tile.permute
func.func @chained(%p: tensor<16x64x!tile.ptr<f16>>, %q: tensor<64x64x!tile.ptr<f16>>, %c: tensor<16x64xf32>, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> tensor<16x64xf32> : i32 {
    %a = tile.load %p : tensor<16x64x!tile.ptr<f16>>
    %b = tile.load %q {access = #tile.access<axis = 0, run = 8, width = 8>} : tensor<64x64x!tile.ptr<f16>>
    %x = arith.truncf %acc : tensor<16x64xf32> to tensor<16x64xf16>
    %y = arith.mulf %b, %b : tensor<64x64xf16>
    // expected-remark @below {{is not computed transposed: one product of its loop feeds another}}
    %d = tile.dot %x, %y, %acc : tensor<16x64xf16>, tensor<64x64xf16> -> tensor<16x64xf32>
    scf.yield %d : tensor<16x64xf32>
  } {tile.num_stages = 3 : i32}
  return
}

// CHECK-LABEL: func @unlike_dots
// CHECK-NOT: tile.permute
func.func @unlike_dots(%p: tensor<64x64x!tile.ptr<f16>>, %q: tensor<64x64x!tile.ptr<f16>>, %c: tensor<64x64xf32>, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> tensor<64x64xf32> : i32 {
    %a = tile.load %p : tensor<64x64x!tile.ptr<f16>>
    %b = tile.load %q {access = #tile.access<axis = 0, run = 8, width = 8>} : tensor<64x64x!tile.ptr<f16>>
    %x = arith.mulf %b, %b : tensor<64x64xf16>
    // expected-remark @below {{is not computed transposed: another dot of its loop would not gain}}
    %d = tile.dot %a, %x, %acc : tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf32>
    %e = tile.dot %a, %b, %d : tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf32>
    scf.yield %e : tensor<64x64xf32>
  } {tile.num_stages = 3 : i32}
  return
}

// CHECK-LABEL: func @float8
// CHECK-NOT: tile.permute
func.func @float8(%p: tensor<16x64x!tile.ptr<f8E5M2>>, %q: tensor<64x64x!tile.ptr<f8E5M2>>, %c: tensor<16x64xf32>, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> tensor<16x64xf32> : i32 {
    %a = tile.load %p : tensor<16x64x!tile.ptr<f8E5M2>>
    %b = tile.load %q {access = #tile.access<axis = 0, run = 8, width = 8>} : tensor<64x64x!tile.ptr<f8E5M2>>
    // expected-remark @below {{is not computed transposed: wgmma sums 8-bit floats with fewer bits}}
    %d = tile.dot %a, %b, %acc : tensor<16x64xf8E5M2>, tensor<64x64xf8E5M2> -> tensor<16x64xf32>
    scf.yield %d : tensor<16x64xf32>
  } {tile.num_stages = 3 : i32}
  return
}

// CHECK-LABEL: func @across_k
// CHECK-NOT: tile.permute
func.func @across_k(%p: tensor<16x64x!tile.ptr<f32>>, %q: tensor<64x64x!tile.ptr<f32>>, %c: tensor<16x64xf32>, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> tensor<16x64xf32> : i32 {
    %a = tile.load %p : tensor<16x64x!tile.ptr<f32>>
    %b = tile.load %q {access = #tile.access<axis = 1, run = 8, width = 8>} : tensor<64x64x!tile.ptr<f32>>
    // expected-remark @below {{is not computed transposed: wgmma needs operands of this type to be contiguous along K}}
    %d = tile.dot %a, %b, %acc precision tf32 : tensor<16x64xf32>, tensor<64x64xf32> -> tensor<16x64xf32>
    scf.yield %d : tensor<16x64xf32>
  } {tile.num_stages = 3 : i32}
  return
}

// CHECK-LABEL: func @full
// CHECK-NOT: tile.permute
func.func @full(%p: tensor<16x256x!tile.ptr<f16>>, %q: tensor<256x256x!tile.ptr<f16>>, %c: tensor<16x256xf32>, %n: i32) {
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %c) -> tensor<16x256xf32> : i32 {
    %a = tile.load %p : tensor<16x256x!tile.ptr<f16>>
    %b = tile.load %q {access = #tile.access<axis = 0, run = 8, width = 8>} : tensor<256x256x!tile.ptr<f16>>
    // expected-remark @below {{is not computed transposed: one more stage in shared memory would leave too few loads}}
    %d = tile.dot %a, %b, %acc : tensor<16x256xf16>, tensor<256x256xf16> -> tensor<16x256xf32>
    scf.yield %d : tensor<16x256xf32>
  } {tile.num_stages = 2 : i32}
  return
}
