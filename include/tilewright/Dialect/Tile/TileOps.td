//===- TileOps.td - Operations on tiles --------------------*- tablegen -*-===//

#ifndef TILEWRIGHT_DIALECT_TILE_OPS_TD
#define TILEWRIGHT_DIALECT_TILE_OPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tilewright/Dialect/Tile/Tile.td"

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

def Tile_GlobalMemory : Resource<"::tilewright::tile::GlobalMemory">;

//===----------------------------------------------------------------------===//
// The grid
//===----------------------------------------------------------------------===//

class Tile_GridOp<string mnemonic> : Tile_Op<mnemonic, [Pure]> {
  let arguments = (ins ConfinedAttr<I32Attr, [IntMinValue<0>, IntMaxValue<2>]>:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$axis attr-dict";
}

def Tile_ProgramIdOp : Tile_GridOp<"program_id"> {
  let summary = "This program's index along an axis of the grid";
  let description = "    %i = tile.program_id 0";
}

def Tile_NumProgramsOp : Tile_GridOp<"num_programs"> {
  let summary = "The grid's extent along an axis";
  let description = "    %n = tile.num_programs 0";
}

//===----------------------------------------------------------------------===//
// Making and rearranging tiles
//===----------------------------------------------------------------------===//

def Tile_ArangeOp : Tile_Op<"arange", [Pure]> {
  let summary = "Consecutive integers";
  let description = [{
    Element `i` is `start + i`.

        %i = tile.arange 0 : tensor<176xi32>
  }];
  let arguments = (ins I32Attr:$start);
  let results = (outs Tile_Of<[I32]>:$result);
  let assemblyFormat = "$start attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_SplatOp : Tile_Op<"splat", [Pure, TypesMatchWith<"the source is one element of the result",
    "result", "source", "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "A tile whose elements all equal a scalar";
  let description = "    %t = tile.splat %x : tensor<64x32xf32>";
  let arguments = (ins Tile_Scalar:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
  let hasFolder = 1;
}

class Tile_ViewOp<string mnemonic> : Tile_Op<mnemonic, [Pure, SameOperandsAndResultElementType]> {
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Tile_BroadcastOp : Tile_ViewOp<"broadcast"> {
  let summary = "Repeats a tile along its axes of extent 1";
  let description = [{
    The rank stays the same.

        %t = tile.broadcast %x : tensor<64x1xf32> -> tensor<64x32xf32>
  }];
}

def Tile_ReshapeOp : Tile_ViewOp<"reshape"> {
  let summary = "The same elements, in row-major order, under another shape";
  let description = [{
    Free when each element keeps the bits of its coordinate, as it does when
    axes of extent 1 come and go or all extents are powers of two. Any other
    reshape becomes a `tile.remap`.

        %t = tile.reshape %x : tensor<64xi32> -> tensor<64x1xi32>
  }];
}

def Tile_PermuteOp : Tile_ViewOp<"permute"> {
  let summary = "Reorders the axes of a tile";
  let description = [{
    Axis `i` of the result is axis `order[i]` of `source`. This is free:
    elements stay in their registers.

        %t = tile.permute %x [1, 0] : tensor<64x32xf16> -> tensor<32x64xf16>
  }];
  let arguments = (ins Tile_Tile:$source, DenseI32ArrayAttr:$order);
  let assemblyFormat = "$source $order attr-dict `:` type($source) `->` type($result)";
}

def Tile_JoinOp : Tile_Op<"join", [Pure, SameTypeOperands, SameOperandsAndResultElementType]> {
  let summary = "Stacks two tiles, or two scalars, along a new last axis";
  let description = [{
    Free: both elements of a pair stay in one thread.

        %t = tile.join %x, %y : tensor<64xf32> -> tensor<64x2xf32>
  }];
  let arguments = (ins Tile_Any:$first, Tile_Any:$second);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$first `,` $second attr-dict `:` type($first) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_SplitOp : Tile_Op<"split", [Pure, AllTypesMatch<["first", "second"]>,
                                     SameOperandsAndResultElementType]> {
  let summary = "Undoes a `tile.join`";
  let description = "    %x, %y = tile.split %t : tensor<64x2xf32> -> tensor<64xf32>";
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Any:$first, Tile_Any:$second);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($first)";
  let hasVerifier = 1;
}

def Tile_RemapOp : Tile_Op<"remap", [Pure, AllElementTypesMatch<["source", "result"]>,
                                     AllShapesMatch<["index", "result"]>]> {
  let summary = "Picks elements of a tile by their row-major position";
  let description = [{
    Each element of the result is the element of `source` whose row-major
    position `index` gives. A position out of range gives some element of
    `source`. The tile passes through shared memory.

        %t = tile.remap %x[%at] : tensor<6x10xf32>, tensor<60xi32> -> tensor<60xf32>
  }];
  let arguments = (ins Tile_Tile:$source, Tile_Of<[I32]>:$index);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source `[` $index `]` attr-dict `:` type($source) `,` type($index) `->` type($result)
  }];
}

//===----------------------------------------------------------------------===//
// Pointers and global memory
//===----------------------------------------------------------------------===//

def Tile_AddPtrOp : Tile_Op<"addptr", [Pure, Elementwise, AllTypesMatch<["pointer", "result"]>]> {
  let summary = "Moves pointers by a signed number of elements";
  let description = "    %q = tile.addptr %p, %i : tensor<64x!tile.ptr<f32>>, tensor<64xi32>";
  let arguments = (ins Tile_Pointers:$pointer, Tile_OrScalarOf<AnyTypeOf<[I32, I64]>>:$offset);
  let results = (outs Tile_Pointers:$result);
  let assemblyFormat = "$pointer `,` $offset attr-dict `:` type($result) `,` type($offset)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Tile_PtrCastOp : Tile_Op<"ptr_cast", [Pure, Elementwise]> {
  let summary = "Reads an address as another pointer type or as `i64`, or the reverse";
  let description = "    %q = tile.ptr_cast %p : !tile.ptr<f32> -> !tile.ptr<i32>";
  let arguments = (ins Tile_OrScalarOf<AnyTypeOf<[Tile_PointerType, I64]>>:$source);
  let results = (outs Tile_OrScalarOf<AnyTypeOf<[Tile_PointerType, I64]>>:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasFolder = 1;
}

class Tile_PointeesOf<string value> : OptionalTypesMatchWith<
    value # " has the pointers' shape and pointee type", "pointer", value,
    "::tilewright::tile::getPointeesType($_self)">;
def Tile_MaskOfPointers : OptionalTypesMatchWith<"mask has the pointers' shape", "pointer", "mask",
    "::tilewright::tile::getMaskType($_self)">;

def Tile_LoadOp : Tile_Op<"load", [AttrSizedOperandSegments, Tile_PointeesOf<"result">,
    Tile_PointeesOf<"other">, Tile_MaskOfPointers,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Reads global memory";
  let description = [{
    Where `mask` is false nothing is read, and the result is `other`, or zero
    without it. Booleans are stored as `i8`. Nothing moves across a volatile load.

        %x = tile.load %p mask %m other %v : tensor<64x!tile.ptr<f32>>
  }];
  let arguments = (ins Tile_Pointers:$pointer, Optional<Tile_Mask>:$mask, Optional<Tile_Any>:$other,
                       DefaultValuedAttr<Tile_CacheModifier, "CacheModifier::none">:$cache,
                       DefaultValuedAttr<Tile_Eviction, "Eviction::normal">:$eviction,
                       UnitAttr:$is_volatile, OptionalAttr<Tile_AccessAttr>:$access);
  let results = (outs Tile_Any:$result);
  let assemblyFormat = [{
    $pointer (`mask` $mask^)? (`other` $other^)?
    oilist(`cache` $cache | `evict` $eviction | `volatile` $is_volatile)
    attr-dict `:` type($pointer)
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Tile_StoreOp : Tile_Op<"store", [Tile_PointeesOf<"value">, Tile_MaskOfPointers,
                                     MemoryEffects<[MemWrite<Tile_GlobalMemory>]>]> {
  let summary = "Writes global memory";
  let description = [{
    Each element is written once, and only where `mask` is true.

        tile.store %p, %x mask %m : tensor<64x!tile.ptr<f32>>
  }];
  let arguments = (ins Tile_Pointers:$pointer, Tile_Any:$value, Optional<Tile_Mask>:$mask,
                       DefaultValuedAttr<Tile_CacheModifier, "CacheModifier::none">:$cache,
                       DefaultValuedAttr<Tile_Eviction, "Eviction::normal">:$eviction,
                       OptionalAttr<Tile_AccessAttr>:$access);
  let assemblyFormat = [{
    $pointer `,` $value (`mask` $mask^)? oilist(`cache` $cache | `evict` $eviction)
    attr-dict `:` type($pointer)
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Tile_AtomicOp : Tile_Op<"atomic", [AttrSizedOperandSegments, Tile_PointeesOf<"result">,
    Tile_PointeesOf<"value">, Tile_PointeesOf<"expected">, Tile_MaskOfPointers,
    MemoryEffects<[MemRead<Tile_GlobalMemory>, MemWrite<Tile_GlobalMemory>]>]> {
  let summary = "Updates global memory atomically, and returns the old values";
  let description = [{
    Each element, or the scalar, is updated once for the whole program. Where
    `mask` is false nothing happens, and the result is zero. `add` takes `i32`,
    `i64` and floats of 16 bits or more. `cas`, which alone has `expected`, takes
    any type of 16 bits or more, and `exchange` any of 32 or more. The rest take
    `i32` and `i64`. The ordering covers the accesses of the whole program.

        %old = tile.atomic add acq_rel gpu %p, %x mask %m : tensor<64x!tile.ptr<f32>>
  }];
  let arguments = (ins Tile_Pointers:$pointer, Tile_Any:$value, Optional<Tile_Any>:$expected,
                       Optional<Tile_Mask>:$mask, Tile_AtomicKind:$kind, Tile_Ordering:$ordering,
                       Tile_Scope:$scope, OptionalAttr<Tile_AccessAttr>:$access);
  let results = (outs Tile_Any:$result);
  let assemblyFormat = [{
    $kind $ordering $scope $pointer `,` $value (`expected` $expected^)? (`mask` $mask^)?
    attr-dict `:` type($pointer)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Nothing can rely on acquiring a value that it never looks at.
    bool acquires() {
      return !getResult().use_empty() &&
             (getOrdering() == Ordering::acquire || getOrdering() == Ordering::acq_rel);
    }
    bool releases() {
      return getOrdering() == Ordering::release || getOrdering() == Ordering::acq_rel;
    }
  }];
}

def Tile_BarrierOp : Tile_Op<"barrier", [MemoryEffects<[MemRead<Tile_GlobalMemory>,
                                                        MemWrite<Tile_GlobalMemory>]>]> {
  let summary = "Orders the program's memory accesses";
  let description = [{
    Every access before it is complete, and visible to the whole program, before
    any access after it starts.

        tile.barrier
  }];
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Products, reductions and scans
//===----------------------------------------------------------------------===//

def Tile_DotOp : Tile_Op<"dot", [Pure, AllTypesMatch<["acc", "result"]>]> {
  let summary = "`lhs @ rhs + acc`";
  let description = [{
    Operands have rank 2, or rank 3 with a leading batch axis. Inputs have one
    type, except that the two 8-bit floats may mix. `i8` (signed) accumulates in
    `i32`, `f64` in `f64`, and other floats in `f32`; `f16` and 8-bit floats may
    also accumulate in `f16`. `precision` matters only for `f32` inputs.

        %d = tile.dot %a, %b, %c : tensor<64x32xf16>, tensor<32x16xf16> -> tensor<64x16xf32>
  }];
  let arguments = (ins Tile_Tile:$lhs, Tile_Tile:$rhs, Tile_Tile:$acc,
                       DefaultValuedAttr<Tile_Precision, "Precision::ieee">:$precision);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $acc (`precision` $precision^)? attr-dict
    `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_Scales : Tile_Of<[I8, F8E4M3FN]>;

def Tile_DotScaledOp : Tile_Op<"dot_scaled", [Pure, AttrSizedOperandSegments, AllTypesMatch<["acc", "result"]>]> {
  let summary = "A `tile.dot` whose operands have a scale for each block of K";
  let description = [{
    `lhs` is [M, K] and `rhs` is [K, N], perhaps after a batch axis. Each holds its
    format's floats, or integers with their bits. `e2m1` has two values of K in an
    `i8`, the even one in the low bits, which halves that extent.

    Scales are [M, K / block] and [N, K / block]. An `i8` scale is an e8m0, which
    is 2^(code - 127) or NaN for 0xFF, and its block is 32. An `f8E4M3FN` scale has
    a block of 16. A missing scale is 1. With `fast_math`, what a NaN scale gives
    is unspecified. Without an instruction for the formats, each scaled value is
    first rounded to `bf16`, or to `f16` if an operand is `fp16`.

        %d = tile.dot_scaled bf16 %a, e2m1 %b scale %s : tensor<16x2xi8>, %c
            : tensor<32x64xbf16>, tensor<32x16xi8> -> tensor<32x16xf32>
  }];
  let arguments = (ins Tile_Tile:$lhs, Tile_Tile:$rhs, Tile_Of<[F32]>:$acc,
                       Optional<Tile_Scales>:$lhs_scale, Optional<Tile_Scales>:$rhs_scale,
                       Tile_Format:$lhs_format, Tile_Format:$rhs_format, UnitAttr:$fast_math);
  let results = (outs Tile_Of<[F32]>:$result);
  let assemblyFormat = [{
    $lhs_format $lhs (`scale` $lhs_scale^ `:` type($lhs_scale))? `,`
    $rhs_format $rhs (`scale` $rhs_scale^ `:` type($rhs_scale))? `,` $acc attr-dict
    `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Of operand 0 or 1. The scale may be null.
    Format getFormat(unsigned index) { return index ? getRhsFormat() : getLhsFormat(); }
    ::mlir::Value getScale(unsigned index) { return index ? getRhsScale() : getLhsScale(); }
    /// K, in values.
    int64_t getDepth() { return getLhs().getType().getShape().back() * getValuesPerElement(getLhsFormat()); }
  }];
}

def Tile_DecodeOp : Tile_Op<"decode", [Pure]> {
  let summary = "The values of a block-scaled tile";
  let description = [{
    Formats and scales are those of `tile.dot_scaled`, with K as the last axis. Each
    value times its scale is rounded once. This is free of traffic between threads.

        %x = tile.decode e2m1 %b scale %s : tensor<16x2xi8> : tensor<16x32xi8> -> tensor<16x64xbf16>
  }];
  let arguments = (ins Tile_Tile:$source, Optional<Tile_Scales>:$scale, Tile_Format:$format, UnitAttr:$fast_math);
  let results = (outs Tile_Of<[BF16, F16]>:$result);
  let assemblyFormat = [{
    $format $source (`scale` $scale^ `:` type($scale))? attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure, SingleBlock, SameOperandsShape]> {
  let summary = "Folds one axis of one or more tiles";
  let description = [{
    The combiner takes one scalar of each source, then one more of each, and
    yields one of each. It has no side effects, and is associative and
    commutative: the order is unspecified, but the same from run to run. Rank-1
    sources give scalars.

        %s = tile.reduce %x axis 1 : tensor<8x64xf32> -> tensor<8xf32> {
        ^bb0(%a: f32, %b: f32):
          %c = arith.addf %a, %b : f32
          tile.yield %c : f32
        }
  }];
  let arguments = (ins Variadic<Tile_Tile>:$sources, I32Attr:$axis);
  let results = (outs Variadic<Tile_Any>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $sources `axis` $axis attr-dict `:` type($sources) `->` type($results) $combiner
  }];
  let hasRegionVerifier = 1;
}

def Tile_ScanOp : Tile_Op<"scan", [Pure, SingleBlock, SameOperandsAndResultShape]> {
  let summary = "The inclusive running fold along one axis of one or more tiles";
  let description = [{
    The combiner is that of `tile.reduce`, but need not be commutative: its first
    arguments stand for the elements met earlier. `reverse` starts from the end.

        %s = tile.scan %x axis 0 : tensor<64xf32> -> tensor<64xf32> {
        ^bb0(%a: f32, %b: f32):
          %c = arith.addf %a, %b : f32
          tile.yield %c : f32
        }
  }];
  let arguments = (ins Variadic<Tile_Tile>:$sources, I32Attr:$axis, UnitAttr:$reverse);
  let results = (outs Variadic<Tile_Tile>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $sources `axis` $axis (`reverse` $reverse^)? attr-dict
    `:` type($sources) `->` type($results) $combiner
  }];
  let hasRegionVerifier = 1;
}

def Tile_HistogramOp : Tile_Op<"histogram", [Pure, OptionalTypesMatchWith<
    "mask has the source's shape", "source", "mask", "::tilewright::tile::getMaskType($_self)">]> {
  let summary = "Counts the elements that equal each index of the result";
  let description = [{
    Elements out of range, and those whose `mask` is false, are not counted.

        %h = tile.histogram %x mask %m : tensor<256xi32> -> tensor<10xi32>
  }];
  let arguments = (ins Tile_Of<[I32]>:$source, Optional<Tile_Of<[I1]>>:$mask);
  let results = (outs Tile_Of<[I32]>:$result);
  let assemblyFormat = "$source (`mask` $mask^)? attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator, ReturnLike]> {
  let summary = "Ends a combiner";
  let arguments = (ins Variadic<Tile_Scalar>:$values);
  let assemblyFormat = "attr-dict $values `:` type($values)";
}

//===----------------------------------------------------------------------===//
// Code from outside, and debugging
//===----------------------------------------------------------------------===//

// Unless `pure`, nothing moves across such an op, and each thread that holds a
// live element runs it.
class Tile_ForeignOp<string mnemonic> : Tile_Op<mnemonic, [Elementwise,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]>;

def Tile_ExternCallOp : Tile_ForeignOp<"extern_call"> {
  let summary = "Calls a function of a bitcode library for each element";
  let description = [{
    The operands and the result are all scalars, or all tiles of one shape.

        %y = tile.extern_call pure "__nv_tanhf"(%x) : (tensor<64xf32>) -> tensor<64xf32>
  }];
  let arguments = (ins Variadic<Tile_Any>:$arguments, StrAttr:$symbol, UnitAttr:$pure);
  let results = (outs Tile_Any:$result);
  let assemblyFormat = [{
    (`pure` $pure^)? $symbol `(` $arguments `)` attr-dict `:` functional-type($arguments, $result)
  }];
}

def Tile_InlineAsmOp : Tile_ForeignOp<"inline_asm"> {
  let summary = "Runs the target's assembly for each `pack` elements";
  let description = [{
    Shapes are as in `tile.extern_call`. Which elements go together is
    unspecified. Of each result and operand, elements narrower than 32 bits share
    registers of up to 32 bits, and `constraints` has an entry for each register.

        %y = tile.inline_asm pure "tanh.approx.f32 $0, $1;" "=r,r" pack 1 (%x)
            : (tensor<64xf32>) -> tensor<64xf32>
  }];
  let arguments = (ins Variadic<Tile_Any>:$arguments, StrAttr:$text, StrAttr:$constraints,
                       ConfinedAttr<I32Attr, [IntMinValue<1>, IntMaxValue<1024>]>:$pack, UnitAttr:$pure);
  let results = (outs Variadic<Tile_Any>:$results);
  let assemblyFormat = [{
    (`pure` $pure^)? $text $constraints `pack` $pack `(` $arguments `)` attr-dict
    `:` functional-type($arguments, $results)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// How many elements of the scalar or tile `type` share one register.
    unsigned getElementsPerRegister(::mlir::Type type);
  }];
}

def Tile_PrintOp : Tile_Op<"print", [MemoryEffects<[MemWrite]>]> {
  let summary = "Prints a line for each element of a value, or one line with no value";
  let description = [{
    A line has the program's id, the element's coordinates, `prefix` and the element.

        tile.print " x: " unsigned %x : tensor<64xi32>
  }];
  let arguments = (ins Optional<Tile_Any>:$value, StrAttr:$prefix, UnitAttr:$hex, UnitAttr:$is_unsigned);
  let assemblyFormat = [{
    $prefix oilist(`hex` $hex | `unsigned` $is_unsigned) ($value^ `:` type($value))? attr-dict
  }];
}

def Tile_AssertOp : Tile_Op<"assert", [MemoryEffects<[MemWrite<Tile_GlobalMemory>]>]> {
  let summary = "Ends the launch with an error unless every element is true";
  let description = [{
    No load that follows it starts before it.

        tile.assert "index out of range" %ok : tensor<64xi1>
  }];
  let arguments = (ins Tile_Mask:$condition, StrAttr:$message);
  let assemblyFormat = "$message $condition attr-dict `:` type($condition)";
}

//===----------------------------------------------------------------------===//
// The user's promises
//===----------------------------------------------------------------------===//

def Tile_HintOp : Tile_Op<"hint", [Pure, Elementwise, SameOperandsAndResultType]> {
  let summary = "Returns its operand, with a promise about it";
  let description = [{
    `values` has one entry for each axis (one for a scalar). Along that axis,
    aligned groups of that many elements are `contiguous` (they count up by one)
    or `constant`; or each contiguous group starts at a `multiple_of` it, which
    for a pointer counts bytes.

        %j = tile.hint multiple_of [16] %i : tensor<64xi32>
  }];
  let arguments = (ins Tile_Any:$source, Tile_HintKind:$kind, DenseI64ArrayAttr:$values);
  let results = (outs Tile_Any:$result);
  let assemblyFormat = "$kind $values $source attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_AssumeOp : Tile_Op<"assume", [MemoryEffects<[MemWrite]>]> {
  let summary = "Promises that a condition holds here";
  let description = "    tile.assume %positive";
  let arguments = (ins I1:$condition);
  let assemblyFormat = "$condition attr-dict";
}

def Tile_PositiveI64 : ConfinedAttr<I64Attr, [IntPositive]>;

def Tile_CheckHintOp : Tile_Op<"check_hint", [MemoryEffects<[MemWrite]>]> {
  let summary = "Has the simulator check one axis of a hint; a GPU does nothing";
  let description = [{
    `multiple_of` is checked at the start of each aligned group of `run` elements.

        tile.check_hint multiple_of 16 axis 0 run 64 %i : tensor<64xi32>
  }];
  let arguments = (ins Tile_Any:$source, Tile_HintKind:$kind, ConfinedAttr<I32Attr, [IntNonNegative]>:$axis,
                       Tile_PositiveI64:$value, Tile_PositiveI64:$run);
  let assemblyFormat = "$kind $value `axis` $axis `run` $run $source attr-dict `:` type($source)";
}

def Tile_CheckAssumptionOp : Tile_Op<"check_assumption", [MemoryEffects<[MemWrite]>]> {
  let summary = "Has the simulator check a `tile.assume`; a GPU does nothing";
  let description = "    tile.check_assumption %positive";
  let arguments = (ins I1:$condition);
  let assemblyFormat = "$condition attr-dict";
}

#endif // TILEWRIGHT_DIALECT_TILE_OPS_TD
