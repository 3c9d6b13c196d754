// A square stands for the exponential, which would need libdevice.

!ints = tensor<64x64xi32>
!pointers = tensor<64x64x!tile.ptr<f16>>
!halves = tensor<64x64xf16>
!sums = tensor<64x64xf32>

func.func @attention(%q: !tile.ptr<f16> {tile.divisibility = 16},
                     %k: !tile.ptr<f16> {tile.divisibility = 16},
                     %v: !tile.ptr<f16> {tile.divisibility = 16},
                     %o: !tile.ptr<f16> {tile.divisibility = 16},
                     %n: i32 {tile.divisibility = 16}) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %zero = arith.constant dense<0.0> : !sums
  %none = arith.constant dense<0.0> : tensor<64xf32>
  %offsets_i = tile.arange 0 : tensor<64xi32>
  %offsets_j = tile.arange 0 : tensor<64xi32>
  %offsets_pitch = tile.splat %c64 : tensor<64xi32>
  %offsets_starts = arith.muli %offsets_i, %offsets_pitch : tensor<64xi32>
  %offsets_column = tile.reshape %offsets_starts : tensor<64xi32> -> tensor<64x1xi32>
  %offsets_row = tile.reshape %offsets_j : tensor<64xi32> -> tensor<1x64xi32>
  %offsets_down = tile.broadcast %offsets_column : tensor<64x1xi32> -> tensor<64x64xi32>
  %offsets_across = tile.broadcast %offsets_row : tensor<1x64xi32> -> tensor<64x64xi32>
  %offsets = arith.addi %offsets_down, %offsets_across : tensor<64x64xi32>
  %qs_base = tile.splat %q : !pointers
  %qs = tile.addptr %qs_base, %offsets : !pointers, !ints
  %query = tile.load %qs : !pointers
  %r:2 = scf.for %key = %c0 to %n step %c64 iter_args(%acc = %zero, %total = %none) -> (!sums, tensor<64xf32>) : i32 {
    %start = arith.muli %key, %c64 : i32
    %k0 = tile.addptr %k, %start : !tile.ptr<f16>, i32
    %v0 = tile.addptr %v, %start : !tile.ptr<f16>, i32
    %ks_base = tile.splat %k0 : !pointers
    %ks = tile.addptr %ks_base, %offsets : !pointers, !ints
    %vs_base = tile.splat %v0 : !pointers
    %vs = tile.addptr %vs_base, %offsets : !pointers, !ints
    %keys = tile.load %ks : !pointers
    %turned = tile.permute %keys [1, 0] : !halves -> !halves
    %scores = tile.dot %query, %turned, %zero : !halves, !halves -> !sums
    %weights = arith.mulf %scores, %scores : !sums
    %sum = tile.reduce %weights axis 1 : !sums -> tensor<64xf32> {
    ^bb0(%left: f32, %right: f32):
      %both = arith.addf %left, %right : f32
      tile.yield %both : f32
    }
    %more = arith.addf %total, %sum : tensor<64xf32>
    %narrow = arith.truncf %weights : !sums to !halves
    %values = tile.load %vs : !pointers
    %d = tile.dot %narrow, %values, %acc : !halves, !halves -> !sums
    scf.yield %d, %more : !sums, tensor<64xf32>
  }
  %column = tile.reshape %r#1 : tensor<64xf32> -> tensor<64x1xf32>
  %totals = tile.broadcast %column : tensor<64x1xf32> -> !sums
  %mean = arith.divf %r#0, %totals : !sums
  %result = arith.truncf %mean : !sums to !halves
  %os_base = tile.splat %o : !pointers
  %os = tile.addptr %os_base, %offsets : !pointers, !ints
  tile.store %os, %result : !pointers
  return
}
