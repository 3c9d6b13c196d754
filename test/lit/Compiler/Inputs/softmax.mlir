// A square stands for the exponential, which would need libdevice.

!ints = tensor<176xi32>
!pointers = tensor<176x!tile.ptr<f32>>
!floats = tensor<176xf32>

func.func @softmax(%x: !tile.ptr<f32> {tile.divisibility = 16},
                   %y: !tile.ptr<f32> {tile.divisibility = 16},
                   %n: i32 {tile.divisibility = 16}) {
  %offsets = tile.arange 0 : !ints
  %limit = tile.splat %n : !ints
  %mask = arith.cmpi slt, %offsets, %limit : !ints
  %lowest = arith.constant dense<0xFF800000> : !floats
  %xs_base = tile.splat %x : !pointers
  %xs = tile.addptr %xs_base, %offsets : !pointers, !ints
  %row = tile.load %xs mask %mask other %lowest : !pointers
  %max = tile.reduce %row axis 0 : !floats -> f32 {
  ^bb0(%left: f32, %right: f32):
    %both = arith.maxnumf %left, %right : f32
    tile.yield %both : f32
  }
  %maxima = tile.splat %max : !floats
  %shifted = arith.subf %row, %maxima : !floats
  %powers = arith.mulf %shifted, %shifted : !floats
  %sum = tile.reduce %powers axis 0 : !floats -> f32 {
  ^bb0(%left: f32, %right: f32):
    %both = arith.addf %left, %right : f32
    tile.yield %both : f32
  }
  %sums = tile.splat %sum : !floats
  %result = arith.divf %powers, %sums : !floats
  %ys_base = tile.splat %y : !pointers
  %ys = tile.addptr %ys_base, %offsets : !pointers, !ints
  tile.store %ys, %result mask %mask : !pointers
  return
}
