// RUN: sh %S/Inputs/passes-alone.sh %s sm_100a %t
// RUN: sh %S/Inputs/passes-alone.sh %s sm_90a %t

!bytes = tensor<128x64x!tile.ptr<i8>>
!codes = tensor<128x4x!tile.ptr<i8>>
!sums = tensor<128x128xf32>

func.func @scaled(%a: !tile.ptr<i8>, %s: !tile.ptr<i8>, %c: !tile.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !sums
  %r = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> !sums : i32 {
    %at = tile.addptr %a, %k : !tile.ptr<i8>, i32
    %as = tile.splat %at : !bytes
    %ss = tile.splat %s : !codes
    %x = tile.load %as : !bytes
    %scales = tile.load %ss : !codes
    %y = tile.permute %x [1, 0] : tensor<128x64xi8> -> tensor<64x128xi8>
    %d = tile.dot_scaled e2m1 %x scale %scales : tensor<128x4xi8>, e2m1 %y scale %scales : tensor<128x4xi8>, %acc
        : tensor<128x64xi8>, tensor<64x128xi8> -> !sums
    scf.yield %d : !sums
  }
  %cs = tile.splat %c : tensor<128x128x!tile.ptr<f32>>
  tile.store %cs, %r : tensor<128x128x!tile.ptr<f32>>
  return
}
