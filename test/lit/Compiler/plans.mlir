// One stage holds two operands of 128 x K halves: 64 KiB for K = 128, and 256 KiB for K = 512.
// RUN: sed s/DEPTH/128/g %s > %t.fits
// RUN: sed s/DEPTH/512/g %s > %t.large
// RUN: tile-opt %t.fits --disable=roles,pointer-boxes --emit=recipe --num-stages=3 -o %t.three 2>&1 | count 0
// RUN: tile-opt %t.fits --disable=roles,pointer-boxes --emit=recipe --num-stages=5 -o %t.five 2>&1 | FileCheck %s --check-prefix=FEWER
// RUN: diff %t.three %t.five
// RUN: not tile-opt %t.large --disable=roles,pointer-boxes --emit=ptx 2>&1 | FileCheck %s --check-prefix=NONE

// Stand-ins for ptxas that serialise the first kernel they see, the first two, or every kernel.
// RUN: rm -f %t.seen %t.first %t.second
// RUN: printf '#!/bin/sh\nwhile [ "$1" != -o ]; do shift; done\nprintf binary > "$2"\n' | tee %t.once %t.twice > %t.always
// RUN: echo 'echo instructions are serialized' >> %t.always
// RUN: echo '[ -e %t.seen ] || echo instructions are serialized | tee %t.seen' >> %t.once
// RUN: echo 'for f in %t.first %t.second; do [ -e $f ] || { echo instructions are serialized | tee $f; break; }; done' >> %t.twice
// RUN: chmod +x %t.once %t.twice %t.always
// RUN: tile-opt %t.fits --disable=roles,pointer-boxes --emit=recipe --ptxas=%t.once -o %t.separated 2>&1 | count 0
// RUN: diff %t.three %t.separated
// RUN: tile-opt %t.fits --disable=roles,pointer-boxes --emit=recipe --ptxas=%t.twice 2>&1 | FileCheck %s --check-prefix=TWICE
// RUN: tile-opt %t.fits --disable=roles,pointer-boxes --emit=recipe --ptxas=%t.always -o %t.kept 2>&1 | FileCheck %s --check-prefix=ALWAYS
// RUN: diff %t.three %t.kept

// Roles give way to the plain plans if ptxas serialises them.
// RUN: rm -f %t.seen
// RUN: tile-opt %t.fits --emit=recipe --ptxas=%t.once 2>&1 | FileCheck %s --check-prefix=NO-ROLES
// RUN: tile-opt %t.fits --emit=recipe --num-stages=5 2>&1 | FileCheck %s --check-prefix=ROLES

// NO-ROLES: remark: the kernel is not split into roles: ptxas would serialise its matrix instructions
// NO-ROLES: "threads":128
// ROLES: remark: one more warp makes this loop's loads, with 3 stages, since 5 do not fit in shared memory
// ROLES: "assumptions":[{"holds":"apart($0, $2)","optimization":"roles"}
// ROLES-SAME: "grid":["min(grid.x * grid.y * grid.z, processors)","1","1"]
// ROLES-SAME: "threads":160

// FEWER: remark: 'product' needs {{[0-9]+}} KiB of shared memory, but sm_90a allows 227 KiB, so it is compiled with less buffering (num_stages=3)

// NONE:      product.py:{{[0-9]+}}:5: error: 'product' needs 256 KiB of shared memory, but sm_90a allows 227 KiB
// NONE-NEXT: note: even with the least buffering, its largest buffers take 128 KiB for line {{[0-9]+}}, 128 KiB for line
// NONE-NEXT: help: smaller tiles need less

// TWICE: remark: ptxas serialised the matrix instructions of 'product', so it is compiled with less buffering
// ALWAYS: remark: ptxas serialised the matrix instructions of 'product', and no other plan avoids it

!ints = tensor<128xDEPTHxi32>
!pointers = tensor<128xDEPTHx!tile.ptr<f16>>
!halves = tensor<128xDEPTHxf16>
!sums = tensor<128x128xf32>

func.func @product(%a: !tile.ptr<f16> {tile.divisibility = 16}, %b: !tile.ptr<f16> {tile.divisibility = 16},
                   %out: !tile.ptr<f32> {tile.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 65536 : i32
  %zero = arith.constant dense<0.0> : !sums
  %pitch = arith.constant dense<DEPTH> : tensor<128xi32>
  %i = tile.arange 0 : tensor<128xi32>
  %k = tile.arange 0 : tensor<DEPTHxi32>
  %0 = arith.muli %i, %pitch : tensor<128xi32>
  %1 = tile.reshape %0 : tensor<128xi32> -> tensor<128x1xi32>
  %2 = tile.broadcast %1 : tensor<128x1xi32> -> !ints
  %3 = tile.reshape %k : tensor<DEPTHxi32> -> tensor<1xDEPTHxi32>
  %4 = tile.broadcast %3 : tensor<1xDEPTHxi32> -> !ints
  %offsets = arith.addi %2, %4 : !ints
  %sum = scf.for %start = %c0 to %n step %step iter_args(%acc = %zero) -> !sums : i32 {
    %a0 = tile.addptr %a, %start : !tile.ptr<f16>, i32
    %b0 = tile.addptr %b, %start : !tile.ptr<f16>, i32
    %a1 = tile.splat %a0 : !pointers
    %b1 = tile.splat %b0 : !pointers
    %a2 = tile.addptr %a1, %offsets : !pointers, !ints
    %b2 = tile.addptr %b1, %offsets : !pointers, !ints
    %x = tile.load %a2 : !pointers loc("product.py":11:5)
    %y = tile.load %b2 : !pointers loc("product.py":12:5)
    %t = tile.permute %y [1, 0] : !halves -> tensor<DEPTHx128xf16> loc("product.py":13:5)
    %d = tile.dot %x, %t, %acc : !halves, tensor<DEPTHx128xf16> -> !sums loc("product.py":13:5)
    scf.yield %d : !sums
  }
  %flat = tile.arange 0 : tensor<16384xi32>
  %at = tile.reshape %flat : tensor<16384xi32> -> tensor<128x128xi32>
  %5 = tile.splat %out : tensor<128x128x!tile.ptr<f32>>
  %6 = tile.addptr %5, %at : tensor<128x128x!tile.ptr<f32>>, tensor<128x128xi32>
  tile.store %6, %sum : tensor<128x128x!tile.ptr<f32>>
  return
}
