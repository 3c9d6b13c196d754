// RUN: tile-opt %s --tile-gpu-set-target --tile-gpu-assign-layouts --tile-gpu-localize-reductions \
// RUN:   --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @rank_one
// CHECK:      %[[START:.*]] = tile.load
// CHECK:      %[[NEUTRAL:.*]] = arith.constant dense<-0.000000e+00>
// CHECK-NEXT: %[[LAST:.*]] = scf.for {{.*}} iter_args(%[[PARTIAL:[a-z0-9]*]] = %[[NEUTRAL]]) -> (tensor<128xf32
// CHECK:        %[[OWN:.*]] = tile_gpu.thread_reduce %{{.*}} axis 0
// CHECK:        %[[NEXT:.*]] = arith.addf %[[PARTIAL]], %[[OWN]]
// CHECK-NEXT:   scf.yield %[[NEXT]]
// CHECK:      tile.reduce %[[LAST]] axis 0
// CHECK:      arith.addf %{{.*}}, %{{.*}} :
func.func @rank_one(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %one: i32) {
  %p = tile.splat %x : tensor<1024x!tile.ptr<f32>>
  %start = tile.load %x : !tile.ptr<f32>
  %last = scf.for %i = %zero to %n step %one iter_args(%acc = %start) -> f32 : i32 {
    %v = tile.load %p : tensor<1024x!tile.ptr<f32>>
    %r = tile.reduce %v axis 0 : tensor<1024xf32> -> f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    }
    %next = arith.addf %acc, %r : f32
    scf.yield %next : f32
  }
  tile.store %x, %last : !tile.ptr<f32>
  return
}

// CHECK-LABEL: func @axis_zero
// CHECK:      %[[START:.*]] = tile.load
// CHECK:      %[[NEUTRAL:.*]] = arith.constant dense<-0.000000e+00>
// CHECK-NEXT: %[[LAST:.*]] = scf.for {{.*}} iter_args(%[[PARTIAL:[a-z0-9]*]] = %[[NEUTRAL]]) -> (tensor<4x32xf32
// CHECK:        %[[OWN:.*]] = tile_gpu.thread_reduce %{{.*}} axis 0
// CHECK:        %[[NEXT:.*]] = arith.addf %[[PARTIAL]], %[[OWN]]
// CHECK-NEXT:   scf.yield %[[NEXT]]
// CHECK:      tile.reduce %[[LAST]] axis 0
// CHECK:      arith.addf %{{.*}}, %{{.*}} :
func.func @axis_zero(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %one: i32) {
  %p = tile.splat %x : tensor<64x32x!tile.ptr<f32>>
  %q = tile.splat %x : tensor<32x!tile.ptr<f32>>
  %start = tile.load %q : tensor<32x!tile.ptr<f32>>
  %last = scf.for %i = %zero to %n step %one iter_args(%acc = %start) -> tensor<32xf32> : i32 {
    %v = tile.load %p : tensor<64x32x!tile.ptr<f32>>
    %r = tile.reduce %v axis 0 : tensor<64x32xf32> -> tensor<32xf32> {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    }
    %next = arith.addf %acc, %r : tensor<32xf32>
    scf.yield %next : tensor<32xf32>
  }
  tile.store %q, %last : tensor<32x!tile.ptr<f32>>
  return
}

// CHECK-LABEL: func @middle_axis
// CHECK:      %[[START:.*]] = tile.load
// CHECK:      %[[NEUTRAL:.*]] = arith.constant dense<-0.000000e+00>
// CHECK-NEXT: %[[LAST:.*]] = scf.for {{.*}} iter_args(%[[PARTIAL:[a-z0-9]*]] = %[[NEUTRAL]]) -> (tensor<2x16x8xf32
// CHECK:        %[[OWN:.*]] = tile_gpu.thread_reduce %{{.*}} axis 1
// CHECK:        %[[NEXT:.*]] = arith.addf %[[PARTIAL]], %[[OWN]]
// CHECK-NEXT:   scf.yield %[[NEXT]]
// CHECK:      tile.reduce %[[LAST]] axis 1
// CHECK:      arith.addf %{{.*}}, %{{.*}} :
func.func @middle_axis(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %one: i32) {
  %p = tile.splat %x : tensor<2x64x8x!tile.ptr<f32>>
  %q = tile.splat %x : tensor<2x8x!tile.ptr<f32>>
  %start = tile.load %q : tensor<2x8x!tile.ptr<f32>>
  %last = scf.for %i = %zero to %n step %one iter_args(%acc = %start) -> tensor<2x8xf32> : i32 {
    %v = tile.load %p : tensor<2x64x8x!tile.ptr<f32>>
    %r = tile.reduce %v axis 1 : tensor<2x64x8xf32> -> tensor<2x8xf32> {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    }
    %next = arith.addf %acc, %r : tensor<2x8xf32>
    scf.yield %next : tensor<2x8xf32>
  }
  tile.store %q, %last : tensor<2x8x!tile.ptr<f32>>
  return
}

// CHECK-LABEL: func @holes
// CHECK:      %[[START:.*]] = tile.load
// CHECK:      %[[NEUTRAL:.*]] = arith.constant dense<-0.000000e+00>
// CHECK-NEXT: %[[LAST:.*]] = scf.for {{.*}} iter_args(%[[PARTIAL:[a-z0-9]*]] = %[[NEUTRAL]]) -> (tensor<128xf32
// CHECK:        %[[OWN:.*]] = tile_gpu.thread_reduce %{{.*}} axis 0
// CHECK:        %[[NEXT:.*]] = arith.addf %[[PARTIAL]], %[[OWN]]
// CHECK-NEXT:   scf.yield %[[NEXT]]
// CHECK:      tile.reduce %[[LAST]] axis 0
// CHECK:      arith.addf %{{.*}}, %{{.*}} :
func.func @holes(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %one: i32) {
  %p = tile.splat %x : tensor<1000x!tile.ptr<f32>>
  %start = tile.load %x : !tile.ptr<f32>
  %last = scf.for %i = %zero to %n step %one iter_args(%acc = %start) -> f32 : i32 {
    %v = tile.load %p : tensor<1000x!tile.ptr<f32>>
    %r = tile.reduce %v axis 0 : tensor<1000xf32> -> f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    }
    %next = arith.addf %acc, %r : f32
    scf.yield %next : f32
  }
  tile.store %x, %last : !tile.ptr<f32>
  return
}

// CHECK-LABEL: func @accumulator_is_read
// CHECK-NOT: thread_reduce
func.func @accumulator_is_read(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %one: i32) {
  %p = tile.splat %x : tensor<1024x!tile.ptr<f32>>
  %start = tile.load %x : !tile.ptr<f32>
  %last = scf.for %i = %zero to %n step %one iter_args(%acc = %start) -> f32 : i32 {
    %v = tile.load %p : tensor<1024x!tile.ptr<f32>>
    // expected-remark @below {{its accumulator has another reader}}
    %r = tile.reduce %v axis 0 : tensor<1024xf32> -> f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    }
    tile.store %x, %acc : !tile.ptr<f32>
    %next = arith.addf %acc, %r : f32
    scf.yield %next : f32
  }
  tile.store %x, %last : !tile.ptr<f32>
  return
}

// CHECK-LABEL: func @new_accumulator_is_read
// CHECK-NOT: thread_reduce
func.func @new_accumulator_is_read(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %one: i32) {
  %p = tile.splat %x : tensor<1024x!tile.ptr<f32>>
  %start = tile.load %x : !tile.ptr<f32>
  %last = scf.for %i = %zero to %n step %one iter_args(%acc = %start) -> f32 : i32 {
    %v = tile.load %p : tensor<1024x!tile.ptr<f32>>
    // expected-remark @below {{its accumulator has another reader}}
    %r = tile.reduce %v axis 0 : tensor<1024xf32> -> f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    }
    %next = arith.addf %acc, %r : f32
    tile.store %x, %next : !tile.ptr<f32>
    scf.yield %next : f32
  }
  tile.store %x, %last : !tile.ptr<f32>
  return
}

// CHECK-LABEL: func @result_is_read
// CHECK-NOT: thread_reduce
func.func @result_is_read(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %one: i32) {
  %p = tile.splat %x : tensor<1024x!tile.ptr<f32>>
  %start = tile.load %x : !tile.ptr<f32>
  %last = scf.for %i = %zero to %n step %one iter_args(%acc = %start) -> f32 : i32 {
    %v = tile.load %p : tensor<1024x!tile.ptr<f32>>
    // expected-remark @below {{its result has another reader}}
    %r = tile.reduce %v axis 0 : tensor<1024xf32> -> f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    }
    tile.store %x, %r : !tile.ptr<f32>
    %next = arith.addf %acc, %r : f32
    scf.yield %next : f32
  }
  tile.store %x, %last : !tile.ptr<f32>
  return
}

// CHECK-LABEL: func @other_operator
// CHECK-NOT: thread_reduce
func.func @other_operator(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %one: i32) {
  %p = tile.splat %x : tensor<1024x!tile.ptr<f32>>
  %start = tile.load %x : !tile.ptr<f32>
  %last = scf.for %i = %zero to %n step %one iter_args(%acc = %start) -> f32 : i32 {
    %v = tile.load %p : tensor<1024x!tile.ptr<f32>>
    // expected-remark @below {{operator is not the reduction's}}
    %r = tile.reduce %v axis 0 : tensor<1024xf32> -> f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    }
    %next = arith.maxnumf %acc, %r : f32
    scf.yield %next : f32
  }
  tile.store %x, %last : !tile.ptr<f32>
  return
}

// CHECK-LABEL: func @unknown_combiner
// CHECK-NOT: thread_reduce
func.func @unknown_combiner(%x: !tile.ptr<f32>, %zero: i32, %n: i32, %one: i32) {
  %p = tile.splat %x : tensor<1024x!tile.ptr<f32>>
  %start = tile.load %x : !tile.ptr<f32>
  %last = scf.for %i = %zero to %n step %one iter_args(%acc = %start) -> f32 : i32 {
    %v = tile.load %p : tensor<1024x!tile.ptr<f32>>
    // expected-remark @below {{no known neutral value}}
    %r = tile.reduce %v axis 0 : tensor<1024xf32> -> f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      %d = math.absf %c : f32
      tile.yield %d : f32
    }
    %next = arith.addf %acc, %r : f32
    scf.yield %next : f32
  }
  tile.store %x, %last : !tile.ptr<f32>
  return
}
