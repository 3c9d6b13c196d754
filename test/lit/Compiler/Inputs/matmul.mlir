!ints = tensor<64x64xi32>
!pointers = tensor<64x64x!tile.ptr<f16>>
!halves = tensor<64x64xf16>
!sums = tensor<64x64xf32>

func.func @matmul(%a: !tile.ptr<f16> {tile.divisibility = 16},
                  %b: !tile.ptr<f16> {tile.divisibility = 16},
                  %c: !tile.ptr<f16> {tile.divisibility = 16},
                  %n: i32 {tile.divisibility = 16}) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %zero = arith.constant dense<0.0> : !sums
  %offsets_i = tile.arange 0 : tensor<64xi32>
  %offsets_j = tile.arange 0 : tensor<64xi32>
  %offsets_pitch = tile.splat %n : tensor<64xi32>
  %offsets_starts = arith.muli %offsets_i, %offsets_pitch : tensor<64xi32>
  %offsets_column = tile.reshape %offsets_starts : tensor<64xi32> -> tensor<64x1xi32>
  %offsets_row = tile.reshape %offsets_j : tensor<64xi32> -> tensor<1x64xi32>
  %offsets_down = tile.broadcast %offsets_column : tensor<64x1xi32> -> tensor<64x64xi32>
  %offsets_across = tile.broadcast %offsets_row : tensor<1x64xi32> -> tensor<64x64xi32>
  %offsets = arith.addi %offsets_down, %offsets_across : tensor<64x64xi32>
  %as_base = tile.splat %a : !pointers
  %as = tile.addptr %as_base, %offsets : !pointers, !ints
  %bs_base = tile.splat %b : !pointers
  %bs = tile.addptr %bs_base, %offsets : !pointers, !ints
  %rows = arith.muli %n, %c64 : i32
  %right = tile.splat %c64 : !ints
  %down = tile.splat %rows : !ints
  %r:3 = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero, %p = %as, %q = %bs)
      -> (!sums, !pointers, !pointers) : i32 {
    %x = tile.load %p : !pointers
    %y = tile.load %q : !pointers
    %d = tile.dot %x, %y, %acc : !halves, !halves -> !sums
    %p1 = tile.addptr %p, %right : !pointers, !ints
    %q1 = tile.addptr %q, %down : !pointers, !ints
    scf.yield %d, %p1, %q1 : !sums, !pointers, !pointers
  }
  %result = arith.truncf %r#0 : !sums to !halves
  %cs_base = tile.splat %c : !pointers
  %cs = tile.addptr %cs_base, %offsets : !pointers, !ints
  tile.store %cs, %result : !pointers
  return
}
