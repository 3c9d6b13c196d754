//===- TileGPU.td - Layouts and buffers --------------------*- tablegen -*-===//

#ifndef TILEWRIGHT_DIALECT_TILEGPU_TD
#define TILEWRIGHT_DIALECT_TILEGPU_TD

include "mlir/IR/TensorEncoding.td"
include "tilewright/Dialect/Tile/Tile.td"
include "tilewright/Dialect/TileGPU/TileGPUEnums.td"

def TileGPU_Dialect : Dialect {
  let name = "tile_gpu";
  let cppNamespace = "::tilewright::gpu";
  let summary = "What a program does with a GPU's threads and memories";
  let description = [{
    These ops mix with those of `tile`, whose tiles gain a layout as their
    encoding. Every warp of the program, or of the role, runs every op.

    | Module attribute | Meaning |
    |---|---|
    | `tile_gpu.target` | The GPU's name, such as `sm_90a` |
    | `tile_gpu.num_warps` | The warps of one CTA, a power of two |
    | `tile_gpu.num_ctas` | The CTAs of one program, which form a cluster; 1 if absent |
    | `tile_gpu.total_warps` | The warps of one CTA with those of its roles, if it has any |
    | `tile_gpu.max_registers` | The most registers that a thread should use, if there is a limit |
    | `tile_gpu.shared_bytes` | The shared memory in use, once allocated |
    | `tile_gpu.tensor_columns` | The columns of tensor memory in use, once allocated |
    | `tile_gpu.small_grid` | The most programs of a launch that reaches a `small_grid` buffer |
    | `tile_gpu.large_grid_bytes` | The shared memory that a larger launch uses |
    | `tile_gpu.persistent` | A CTA on each processor runs the programs in a loop, which has this attribute too |
    | `tile_gpu.partners` | Each two such CTAs form a cluster, and run programs whose numbers differ only in the lowest bit |
    | `tile_gpu.has_neighbours` | The schedule counts on several CTAs sharing a processor |
    | `tile_gpu.assumptions` | Pairs of an optimisation's name and a launch expression that it takes to be true |
    | `tile_gpu.wanted_factors` | For each parameter, as bits, the factors that would widen some access |
  }];
  let dependentDialects = ["::tilewright::tile::TileDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}

def TileGPU_LayoutAttr : AttrDef<TileGPU_Dialect, "Layout",
    [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let mnemonic = "layout";
  let summary = "Which thread holds each element of a tile";
  let description = [{
    Lists the step that each bit of the lane's, the warp's and the CTA's number
    takes through the tile. A step of zero makes copies. Registers take the
    coordinate bits that are left. Here each of 32 threads has two neighbours:

        #tile_gpu.layout<4x16, lanes = [[0, 2], [0, 4], [0, 8], [1, 0], [2, 0]], warps = []>
  }];
  let parameters = (ins AttrParameter<"::tilewright::Layout", "", "const ::tilewright::Layout &">:$value);
  let hasCustomAssemblyFormat = 1;
}

def TileGPU_SharedAttr : AttrDef<TileGPU_Dialect, "Shared"> {
  let mnemonic = "shared";
  let summary = "The shape of a buffer, and the offset of each element";
  let description = [{
    The buffer is a grid of atoms, walked in `order`, the fastest axis first.
    `offsets` lists the step that each bit of an offset takes through an atom;
    steps combine by XOR. In a cluster, `ctas` may follow, as in a layout: each
    CTA then holds its share, and the atoms are those of a share. Before `ctas`, a
    slice has `within = 8x4`: the shape whose grid gives the atoms' strides.
    Before that, `gaps = 8 every 64` leaves 8 unused elements after each 64.

        #tile_gpu.shared<6x4, atom = 2x4, offsets = [[0, 1], [0, 2], [1, 2]], order = [0, 1]>
  }];
  let parameters = (ins AttrParameter<"::tilewright::SharedLayout", "", "const ::tilewright::SharedLayout &">:$value);
  let hasCustomAssemblyFormat = 1;
}

def TileGPU_BufferType : TypeDef<TileGPU_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "buffer";
  let description = [{
    A tile's worth of shared memory: `!tile_gpu.buffer<f16, #shared>`. A place may follow:

    | Place | The buffer is |
    |---|---|
    | `pair` | An mbarrier of the even CTA, which serves the odd one too. Both arrive on it, so it counts twice as many, and only the even one waits. |
    | `cells` | A matrix in tensor memory, with one element in each 32-bit cell |
    | `packed` | The same, with a row's neighbours sharing their cells |
    | `scales` | A product's scales in tensor memory, [rows, blocks of K] |

    In tensor memory the layout gives only the shape and the CTAs' shares, and bytes are
    those of one of the 128 lanes. TensorMemory.h says where each element lies.
  }];
  let parameters = (ins "::mlir::Type":$elementType, "SharedAttr":$encoding,
                        DefaultValuedParameter<"Place", "Place::shared">:$place);
  let builders = [TypeBuilderWithInferredContext<
      (ins "::mlir::Type":$element, "const ::tilewright::SharedLayout &":$layout, CArg<"Place", "Place::shared">:$place), [{
    return $_get(element.getContext(), element, SharedAttr::get(element.getContext(), layout), place);
  }]>];
  let assemblyFormat = "`<` $elementType `,` qualified($encoding) (`,` $place^)? `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    const SharedLayout &getLayout() const { return getEncoding().getValue(); }
    ::llvm::ArrayRef<int64_t> getShape() const { return getLayout().box().shape(); }
    bool isInTensorMemory() const { return getPlace() >= Place::cells; }
    bool servesPair() const { return getPlace() == Place::pair; }
    /// The size, rounded up to the alignment.
    int64_t getBytes() const;
    /// Swizzles act on whole addresses, so an atom is aligned to its size.
    int64_t getAlignment() const;
  }];
}

class TileGPU_MapType<string name, string kind> : TypeDef<TileGPU_Dialect, name> {
  let mnemonic = kind # "_map";
  let summary = kind # " map";
  let description = "What the copy engine knows of an array of this rank: `!tile_gpu." # kind # "_map<4>`.";
  let parameters = (ins "unsigned":$rank);
  let assemblyFormat = "`<` $rank `>`";
  let genVerifyDecl = 1;
}
def TileGPU_TiledMapType : TileGPU_MapType<"TiledMap", "tiled">;
def TileGPU_Im2colMapType : TileGPU_MapType<"Im2colMap", "im2col">;

#endif // TILEWRIGHT_DIALECT_TILEGPU_TD
