// The load and the store at the end of this kernel take their pointers and masks from the RUN line, where ~ stands
// for the sign of a value.
// DEFINE: %{load} = ~pa mask ~inside
// DEFINE: %{store} = ~pc, ~sum mask ~below
// DEFINE: %{check} = sed -e 's/LOAD$/%{load}/' -e 's/STORE$/%{store}/' -e 'y/~/%/' %s | tile-opt --tile-raise-boxes 2>&1 | FileCheck %s --check-prefixes

// RUN: %{check}=LOADED,STORED --implicit-check-not=remark
// LOADED: %[[MAP:.*]] = tile_gpu.make_map %arg0 [{{[^,]*,[^,]*,[^,]*,[^,]*}}] [%c8589934592_i64, %c8_i64{{.*}}] {inferred}
// LOADED: %[[BOX:.*]] = tile_gpu.box_pointers %{{.*}}, %[[MAP]][
// LOADED-NEXT: tile.load %[[BOX]]
// STORED: tile_gpu.make_map %arg1 {{.*}} [%c4294967296_i64, %c4_i64{{.*}}] {inferred}
// STORED: %[[OUT:.*]] = tile_gpu.box_pointers
// STORED-NEXT: tile.store %[[OUT]]

// REDEFINE: %{load} = ~carried
// RUN: %{check}=LOADED --implicit-check-not=remark
// REDEFINE: %{load} = ~pa mask ~late
// RUN: %{check}=LOADED --implicit-check-not=remark
// REDEFINE: %{load} = ~wrapped
// RUN: %{check}=LOADED --implicit-check-not=remark

// REDEFINE: %{load} = ~turned
// RUN: %{check}=TURNED
// TURNED: %[[BOX:.*]] = tile_gpu.box_pointers
// TURNED-NEXT: %[[X:.*]] = tile.load %[[BOX]]
// TURNED-NEXT: tile.permute %[[X]] [1, 0]

// REDEFINE: %{load} = ~pa mask ~inside other ~ones
// RUN: %{check}=OTHER
// OTHER: remark: TMA does not make this load: its 'other' is not zero
// REDEFINE: %{load} = ~squared
// RUN: %{check}=CURVED
// CURVED: load: its addresses are not a start plus a stride for each axis
// REDEFINE: %{load} = ~pa mask ~triangle
// RUN: %{check}=TRIANGLE
// TRIANGLE: load: its mask is not a bound, or two, along each axis
// REDEFINE: %{load} = ~either
// RUN: %{check}=EITHER
// EITHER: load: its pointers do not come from one argument
// REDEFINE: %{load} = ~sparse
// RUN: %{check}=SPARSE
// SPARSE: load: neither of its axes has a stride of 1
// REDEFINE: %{load} = ~varying
// RUN: %{check}=VARYING
// VARYING: load: its stride does not follow from the kernel's arguments
// REDEFINE: %{load} = ~shifted
// RUN: %{check}=SHIFTED
// SHIFTED: load: its rows are not known to start at multiples of 16 bytes
// REDEFINE: %{load} = ~pa mask ~between
// RUN: %{check}=BETWEEN
// BETWEEN: load: its mask has two bounds whose distance does not follow from the kernel's arguments

// REDEFINE: %{load} = ~wrapped
// REDEFINE: %{store} = ~pc, ~sum mask ~late
// RUN: %{check}=UNMASKED
// UNMASKED: load: an index wraps round, and what it then reads may reach a store
// UNMASKED: store: its mask has a lower bound that may apply
// REDEFINE: %{store} = ~pc, ~sum mask ~inside
// RUN: %{check}=RAGGED
// RAGGED: store: its rows are not known to end at multiples of 16 bytes

!line = tensor<64xi32>
!ints = tensor<64x64xi32>
!flags = tensor<64x64xi1>
!pointers = tensor<64x64x!tile.ptr<f16>>
!outputs = tensor<64x64x!tile.ptr<f32>>
!halves = tensor<64x64xf16>
!sums = tensor<64x64xf32>

func.func @product(%a: !tile.ptr<f16> {tile.divisibility = 16}, %c: !tile.ptr<f32> {tile.divisibility = 16},
                   %b: !tile.ptr<f16> {tile.divisibility = 16}, %pitch: i32 {tile.divisibility = 8}, %n: i32, %if: i1) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %zero = arith.constant dense<0.0> : !sums
  %ones = arith.constant dense<1.0> : !halves
  %id = tile.program_id 0
  %i = tile.arange 0 : !line
  %down = tile.reshape %i : !line -> tensor<64x1xi32>
  %across = tile.reshape %i : !line -> tensor<1x64xi32>
  %rows = tile.broadcast %down : tensor<64x1xi32> -> !ints
  %columns = tile.broadcast %across : tensor<1x64xi32> -> !ints
  %pitches = tile.splat %pitch : !ints
  %ns = tile.splat %n : !ints
  %ids = tile.splat %id : !ints
  %as = tile.splat %a : !pointers
  %starts = arith.muli %rows, %pitches : !ints
  %offsets = arith.addi %starts, %columns : !ints

  %below = arith.cmpi slt, %rows, %ns : !ints
  %left = arith.cmpi sgt, %ns, %columns : !ints
  %inside = arith.andi %below, %left : !flags
  %late = arith.cmpi sge, %rows, %ids : !ints
  %between = arith.andi %late, %below : !flags
  %triangle = arith.cmpi sle, %columns, %rows : !ints

  %pa = tile.addptr %as, %offsets : !pointers, !ints
  %turned = tile.permute %pa [1, 0] : !pointers -> !pointers
  %shifted = tile.addptr %pa, %ns : !pointers, !ints
  %sparse = tile.addptr %pa, %columns : !pointers, !ints
  %0 = arith.muli %starts, %rows : !ints
  %squared = tile.addptr %pa, %0 : !pointers, !ints
  %1 = arith.muli %starts, %ids : !ints
  %varying = tile.addptr %pa, %1 : !pointers, !ints
  %2 = arith.remsi %rows, %ns : !ints
  %3 = arith.muli %2, %pitches : !ints
  %4 = arith.addi %3, %columns : !ints
  %wrapped = tile.addptr %as, %4 : !pointers, !ints
  %5 = arith.select %if, %a, %b : !tile.ptr<f16>
  %6 = tile.splat %5 : !pointers
  %either = tile.addptr %6, %offsets : !pointers, !ints

  %sum, %end = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero, %carried = %pa) -> (!sums, !pointers) : i32 {
    %x = tile.load LOAD
        : !pointers
    %d = tile.dot %x, %ones, %acc : !halves, !halves -> !sums
    %next = tile.addptr %carried, %pitches : !pointers, !ints
    scf.yield %d, %next : !sums, !pointers
  }
  %cs = tile.splat %c : !outputs
  %pc = tile.addptr %cs, %offsets : !outputs, !ints
  tile.store STORE
      : !outputs
  return
}
