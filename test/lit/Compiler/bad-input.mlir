// RUN: split-file %s %t
// RUN: not tile-opt %t/good --emit=ptx --target=sm_1 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: not tile-opt %t/good --emit=ptx --num-warps=3 2>&1 | FileCheck %s --check-prefix=WARPS
// RUN: not tile-opt %t/good --emit=ptx --num-warps=64 2>&1 | FileCheck %s --check-prefix=WARPS
// RUN: not tile-opt %t/good --emit=ptx --num-stages=-1 2>&1 | FileCheck %s --check-prefix=STAGES
// RUN: not tile-opt %t/good --emit=ptx --maxnreg=-1 2>&1 | FileCheck %s --check-prefix=REGISTERS
// RUN: not tile-opt %t/good --emit=sass 2>&1 | FileCheck %s --check-prefix=EMIT
// RUN: not tile-opt %t/good --emit=cubin 2>&1 | FileCheck %s --check-prefix=CUBIN
// RUN: not tile-opt %t/absent --emit=ptx 2>&1 | FileCheck %s --check-prefix=ABSENT
// RUN: not tile-opt %t/cut-short --emit=ptx 2>&1 | FileCheck %t/cut-short
// RUN: not tile-opt %t/newer --emit=ptx 2>&1 | FileCheck %t/newer
// RUN: not tile-opt %t/no-kernel --emit=ptx 2>&1 | FileCheck %t/no-kernel
// RUN: not tile-opt %t/two-kernels --emit=ptx 2>&1 | FileCheck %t/two-kernels
// RUN: not tile-opt %t/stray-op --emit=ptx 2>&1 | FileCheck %t/stray-op
// RUN: not tile-opt %t/no-body --emit=ptx 2>&1 | FileCheck %t/no-body
// RUN: not tile-opt %t/result --emit=ptx 2>&1 | FileCheck %t/result
// RUN: not tile-opt %t/tile-parameter --emit=ptx 2>&1 | FileCheck %t/tile-parameter
// RUN: not tile-opt %t/call --emit=ptx 2>&1 | FileCheck %t/call
// RUN: not tile-opt %t/stray-yield --emit=ptx 2>&1 | FileCheck %t/stray-yield
// RUN: not tile-opt %t/vector --emit=ptx 2>&1 | FileCheck %t/vector
// RUN: not tile-opt %t/encoding --emit=ptx 2>&1 | FileCheck %t/encoding
// RUN: not tile-opt %t/huge --emit=ptx 2>&1 | FileCheck %t/huge

// TARGET: error: unknown target 'sm_1'; the targets are {{.*}}sm_90a
// WARPS: error: num_warps must be a power of two from 1 to 32, but is
// STAGES: error: num_stages cannot be negative, but is -1
// REGISTERS: error: maxnreg cannot be negative, but is -1
// EMIT: error: --emit takes {{.*}}, not 'sass'
// CUBIN: error: --emit=cubin needs --ptxas
// ABSENT: error: cannot open input file

//--- good
func.func @k() { return }

//--- cut-short
// CHECK: cut-short:[[@LINE+1]]:{{.*}} error:
func.func @k(%x: i32

//--- newer
module attributes {tile.version = 7} { tile.not_invented_yet }
// CHECK: help: format version 7 needs a newer release of Tilewright

//--- no-kernel
// CHECK: error: expected one kernel, but found 0

//--- two-kernels
// CHECK: error: expected one kernel, but found 2
func.func @a() { return }
func.func @b() { return }

//--- stray-op
// CHECK: error: expected a kernel ('func.func'), but found 'tile.barrier'
tile.barrier

//--- no-body
// CHECK: error: a kernel's body must be one block
func.func private @k()

//--- result
// CHECK: error: a kernel cannot return a value
func.func @k(%x: i32) -> i32 { return %x : i32 }

//--- tile-parameter
// CHECK: error: a kernel takes scalars and pointers, but 'rows' has type 'tensor<4xi32>'
func.func @k(%x: tensor<4xi32> loc("rows")) { return }

//--- call
// CHECK:      inner.py:3:5: error: a kernel cannot hold 'func.call'
// CHECK-NEXT: outer.py:9:1: note: called from here
func.func @k() {
  call @k() : () -> () loc(callsite("inner.py":3:5 at "outer.py":9:1))
  return
}

//--- stray-yield
// CHECK: error: 'tile.yield' op can only end a combiner
func.func @k(%x: i32) { tile.yield %x : i32 }

//--- vector
// CHECK: error: a kernel cannot hold a value of type 'vector<4xi32>'
func.func @k() {
  %c = arith.constant dense<0> : vector<4xi32>
  return
}

//--- encoding
// CHECK: error: a tile cannot have an encoding
func.func @k() {
  %c = arith.constant dense<0> : tensor<4xi32, "a">
  return
}

//--- huge
// CHECK: error: a tile can have 1048576 elements, but {{.*}} has more
func.func @k(%x: i32) {
  %t = tile.splat %x : tensor<4294967296x4294967296xi32>
  return
}
