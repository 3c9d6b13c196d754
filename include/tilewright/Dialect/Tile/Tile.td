//===- Tile.td - The hardware-free tile dialect ------------*- tablegen -*-===//

#ifndef TILEWRIGHT_DIALECT_TILE_TD
#define TILEWRIGHT_DIALECT_TILE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::tilewright::tile";
  let summary = "What one program of a kernel computes, with no hardware in it";
  let description = [{
    A kernel is a `func.func` with no results. A tile is a builtin tensor with a
    static shape of any extents; a scalar is a plain scalar. Arithmetic is
    `arith` and `math` on either, and control flow is `scf`. An `scf.for` has a
    positive step.

    The `afn` fast-math flag on `arith.divf`, `math.exp`, `math.exp2`,
    `math.sqrt` and `math.rsqrt` asks for the hardware's approximation.
    Narrowing to an 8-bit float saturates.

    | Attribute | On | Meaning |
    |---|---|---|
    | `tile.version` | module | The format version of the file |
    | `tile.divisibility` | argument | A power of two that divides the value (a pointer's address in bytes) |
    | `tile.num_stages` | `scf.for` | Overrides the compile's `num_stages` |
    | `tile.unroll` | `scf.for` | Unroll the loop by this factor |
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
                           "::mlir::math::MathDialect", "::mlir::scf::SCFDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
}

def Tile_PointerType : TypeDef<Tile_Dialect, "Pointer"> {
  let mnemonic = "ptr";
  let summary = "pointer";
  let description = "The 64-bit address of an element in global memory: `!tile.ptr<f16>`.";
  let parameters = (ins "::mlir::Type":$pointee);
  let builders = [TypeBuilderWithInferredContext<(ins "::mlir::Type":$pointee), [{
    return $_get(pointee.getContext(), pointee);
  }]>];
  let assemblyFormat = "`<` $pointee `>`";
  let genVerifyDecl = 1;
}

def Tile_AccessAttr : AttrDef<Tile_Dialect, "Access"> {
  let mnemonic = "access";
  let summary = "What is proven about the addresses of a load or store";
  let description = [{
    Along `axis`, each aligned group of `run` elements has consecutive
    addresses. Each aligned group of `width` elements can move as one vector: it
    is consecutive, its address is a multiple of its size, and its mask is
    uniform. Both are powers of two, and `width` divides the axis's extent.

    With `usual`, aligned groups of that many are such vectors too, except at the
    few places where the mask or the extent ends inside one; and each side of each
    comparison that the mask joins is constant or counts up in such a group. With `shifted`, they
    are consecutive but may start at any element's address.

    With `repeats`, each aligned group of that many loads one and the same value.

        #tile.access<axis = 1, run = 64, width = 8>
  }];
  let parameters = (ins "unsigned":$axis, "unsigned":$run, "unsigned":$width,
                        OptionalParameter<"unsigned">:$usual, OptionalParameter<"bool">:$shifted,
                        OptionalParameter<"unsigned">:$repeats);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

class Tile_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::tilewright::tile";
}

def Tile_CacheModifier : Tile_Enum<"CacheModifier", "cache modifier", [
  I32EnumAttrCase<"none", 0>, I32EnumAttrCase<"ca", 1>, I32EnumAttrCase<"cg", 2>,
  I32EnumAttrCase<"cs", 3>, I32EnumAttrCase<"cv", 4>, I32EnumAttrCase<"wb", 5>,
  I32EnumAttrCase<"wt", 6>]>;

def Tile_Eviction : Tile_Enum<"Eviction", "eviction policy", [
  I32EnumAttrCase<"normal", 0>, I32EnumAttrCase<"first", 1>, I32EnumAttrCase<"last", 2>]>;

def Tile_AtomicKind : Tile_Enum<"AtomicKind", "atomic operation", [
  I32EnumAttrCase<"add", 0>, I32EnumAttrCase<"andi", 1>, I32EnumAttrCase<"ori", 2>,
  I32EnumAttrCase<"xori", 3>, I32EnumAttrCase<"smax", 4>, I32EnumAttrCase<"smin", 5>,
  I32EnumAttrCase<"umax", 6>, I32EnumAttrCase<"umin", 7>, I32EnumAttrCase<"exchange", 8>,
  I32EnumAttrCase<"cas", 9>]>;

def Tile_Ordering : Tile_Enum<"Ordering", "memory ordering", [
  I32EnumAttrCase<"relaxed", 0>, I32EnumAttrCase<"acquire", 1>, I32EnumAttrCase<"release", 2>,
  I32EnumAttrCase<"acq_rel", 3>]>;

def Tile_Scope : Tile_Enum<"Scope", "memory scope", [
  I32EnumAttrCase<"cta", 0>, I32EnumAttrCase<"gpu", 1>, I32EnumAttrCase<"sys", 2>]>;

def Tile_Precision : Tile_Enum<"Precision", "how a dot treats float32 inputs", [
  I32EnumAttrCase<"ieee", 0>, I32EnumAttrCase<"tf32", 1>, I32EnumAttrCase<"tf32x3", 2>]>;

def Tile_Format : Tile_Enum<"Format", "the format of a block-scaled operand", [
  I32EnumAttrCase<"e2m1", 0>, I32EnumAttrCase<"e4m3", 1>, I32EnumAttrCase<"e5m2", 2>,
  I32EnumAttrCase<"bf16", 3>, I32EnumAttrCase<"fp16", 4>]>;

def Tile_HintKind : Tile_Enum<"HintKind", "what a hint promises", [
  I32EnumAttrCase<"multiple_of", 0>, I32EnumAttrCase<"contiguous", 1>,
  I32EnumAttrCase<"constant", 2>]>;

def Tile_Scalar : AnyTypeOf<[I1, I8, I16, I32, I64, F8E4M3FN, F8E5M2, F8E4M3FNUZ, F8E5M2FNUZ, F16, BF16,
                             F32, F64, Tile_PointerType], "scalar">;
class Tile_Of<list<Type> elements> : RankedTensorOf<elements,
    [CPred<"::tilewright::tile::hasTileShape($_self)">], "tile (a tensor with axes, each of a fixed positive extent)">;
class Tile_OrScalarOf<Type element> : AnyTypeOf<[element, Tile_Of<[element]>]>;
def Tile_Tile : Tile_Of<[Tile_Scalar]>;
def Tile_Any : Tile_OrScalarOf<Tile_Scalar>;
def Tile_Pointers : Tile_OrScalarOf<Tile_PointerType>;
def Tile_Mask : Tile_OrScalarOf<I1>;

#endif // TILEWRIGHT_DIALECT_TILE_TD
