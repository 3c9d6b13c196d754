//===- TileGPUOps.td - Buffers, copies and matrix units ----*- tablegen -*-===//

#ifndef TILEWRIGHT_DIALECT_TILEGPU_OPS_TD
#define TILEWRIGHT_DIALECT_TILEGPU_OPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tilewright/Dialect/TileGPU/TileGPU.td"

class TileGPU_Op<string mnemonic, list<Trait> traits = []> : Op<TileGPU_Dialect, mnemonic, traits>;

def TileGPU_SharedMemory : Resource<"::tilewright::gpu::SharedMemory">;
def TileGPU_GlobalMemory : Resource<"::tilewright::tile::GlobalMemory">;
def TileGPU_ReadBuffer : Arg<TileGPU_BufferType, "", [MemRead<TileGPU_SharedMemory>]>;
def TileGPU_WrittenBuffer : Arg<TileGPU_BufferType, "", [MemWrite<TileGPU_SharedMemory>]>;
def TileGPU_Count : ConfinedAttr<I32Attr, [IntNonNegative]>;
def TileGPU_PositiveCount : ConfinedAttr<I32Attr, [IntPositive]>;

// Keeps an op in its place among all others that touch shared memory.
def TileGPU_Orders : MemoryEffects<[MemRead<TileGPU_SharedMemory>, MemWrite<TileGPU_SharedMemory>]>;

// An op that only orders others.
class TileGPU_SyncOp<string mnemonic, list<Trait> traits = []> : TileGPU_Op<mnemonic, traits # [TileGPU_Orders]> {
  let assemblyFormat = "attr-dict";
}

def TileGPU_ConvertOp : TileGPU_Op<"convert", [Pure, SameOperandsAndResultShape,
                                               SameOperandsAndResultElementType]> {
  let summary = "The same tile in another layout";
  let description = [{
    Always legal. It becomes a trip through shared memory. With `first_copy`,
    only the first CTA's copy of an element counts.

        %y = tile_gpu.convert %x : tensor<64xf32, #a> -> tensor<64xf32, #b>
  }];
  let arguments = (ins Tile_Tile:$source, UnitAttr:$first_copy);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

def TileGPU_AllocOp : TileGPU_Op<"alloc"> {
  let summary = "Starts the life of a buffer, or of a ring of them";
  let description = [{
    The buffer lives until the `tile_gpu.free` in the same block. Allocation
    sets `offset` and `bytes`, and puts a buffer that only a `small_grid` reaches
    after all others.

    The user commits and waits for the asynchronous work on a `manual` buffer, and
    leaves its free to the compiler.

        %ring = tile_gpu.alloc slots 3 : !tile_gpu.buffer<f16, #shared>
  }];
  let arguments = (ins DefaultValuedAttr<TileGPU_PositiveCount, "1">:$slots,
                       OptionalAttr<I64Attr>:$offset, OptionalAttr<I64Attr>:$bytes,
                       UnitAttr:$small_grid, UnitAttr:$manual);
  let results = (outs Res<TileGPU_BufferType, "", [MemAlloc<TileGPU_SharedMemory>]>:$result);
  let builders = [OpBuilder<(ins "BufferType":$type, CArg<"unsigned", "1">:$slots), [{
    build($_builder, $_state, type, slots, nullptr, nullptr, false, false);
  }]>];
  let assemblyFormat = "(`slots` $slots^)? attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
  let extraClassDeclaration = "::mlir::Operation *getFree();";
}

def TileGPU_FreeOp : TileGPU_Op<"free"> {
  let summary = "Ends the life of a buffer";
  let description = "    tile_gpu.free %ring : !tile_gpu.buffer<f16, #shared>";
  let arguments = (ins Arg<TileGPU_BufferType, "", [MemFree<TileGPU_SharedMemory>]>:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` qualified(type($buffer))";
  let hasVerifier = 1;
}

def TileGPU_SlotOp : TileGPU_Op<"slot", [Pure, AllTypesMatch<["ring", "result"]>]> {
  let summary = "One buffer of a ring";
  let description = [{
    Slot `(index + ahead) % slots`, where `index` is a slot's number. Keeping
    `ahead` apart lets analyses see that two slots differ.

        %next = tile_gpu.slot %ring[%i + 2] : !tile_gpu.buffer<f16, #shared>
  }];
  let arguments = (ins TileGPU_BufferType:$ring, I32:$index, TileGPU_Count:$ahead);
  let results = (outs TileGPU_BufferType:$result);
  let assemblyFormat = "$ring `[` $index `+` $ahead `]` attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def TileGPU_NextSlotOp : TileGPU_Op<"next_slot", [Pure]> {
  let summary = "`(index + 1) % slots`";
  let description = "    %j = tile_gpu.next_slot %i of 3";
  let arguments = (ins I32:$index, TileGPU_PositiveCount:$slots);
  let results = (outs I32:$result);
  let assemblyFormat = "$index `of` $slots attr-dict";
}

def TileGPU_SlabOp : TileGPU_Op<"slab", [Pure]> {
  let summary = "One of the equal parts of a buffer along its slowest axis";
  let description = [{
    A slab is one atom thick. `index` counts slabs, and is in range.

        %part = tile_gpu.slab %b[%i] : !tile_gpu.buffer<f32, #a> -> !tile_gpu.buffer<f32, #b>
  }];
  let arguments = (ins TileGPU_BufferType:$source, I32:$index);
  let results = (outs TileGPU_BufferType:$result);
  let assemblyFormat = [{
    $source `[` $index `]` attr-dict `:` qualified(type($source)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def TileGPU_BufferPermuteOp : TileGPU_Op<"buffer_permute", [Pure]> {
  let summary = "A buffer with its axes reordered, as in `tile.permute`; nothing moves";
  let description = [{
        %t = tile_gpu.buffer_permute %b [1, 0] : !tile_gpu.buffer<f16, #a> -> !tile_gpu.buffer<f16, #b>
  }];
  let arguments = (ins TileGPU_BufferType:$source, DenseI32ArrayAttr:$order);
  let results = (outs TileGPU_BufferType:$result);
  let assemblyFormat = [{
    $source $order attr-dict `:` qualified(type($source)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

def TileGPU_SharedStoreOp : TileGPU_Op<"shared_store"> {
  let summary = "Writes a tile, or a window of it, to a buffer";
  let description = [{
    The buffer receives the window of its own shape that starts at `origin`, a
    multiple of its atom. Where the window passes the tile's end it receives
    zeros, so that a matrix instruction can read whole steps. Each CTA writes its
    own memory, so the tile and the buffer are shared out alike.

        tile_gpu.shared_store %x, %b at [64, 0] : tensor<128x64xf16, #a>, !tile_gpu.buffer<f16, #s>
  }];
  let arguments = (ins Tile_Tile:$value, TileGPU_WrittenBuffer:$buffer,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$origin);
  let assemblyFormat = [{
    $value `,` $buffer (`at` $origin^)? attr-dict `:` type($value) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def TileGPU_SharedLoadOp : TileGPU_Op<"shared_load", [OptionalTypesMatchWith<
    "the rest has the result's type", "result", "rest", "$_self">]> {
  let summary = "Reads a tile, or a window of it, from a buffer";
  let description = [{
    The window is that of `tile_gpu.shared_store`. Elements outside it come from
    `rest`, or are zero. A thread reads from whichever CTA holds its element. Of
    copies it reads its own CTA's, or with `first_copy` the first.

        %y = tile_gpu.shared_load %b at [64, 0] rest %x : !tile_gpu.buffer<f16, #s> -> tensor<128x64xf16, #a>
  }];
  let arguments = (ins TileGPU_ReadBuffer:$buffer, Optional<Tile_Tile>:$rest,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$origin, UnitAttr:$first_copy);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $buffer (`at` $origin^)? (`rest` $rest^)? attr-dict `:` qualified(type($buffer)) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Whether some thread reads another CTA's memory.
    bool isRemote();
  }];
}

def TileGPU_SharedGatherOp : TileGPU_Op<"shared_gather", [AllShapesMatch<["index", "result"]>]> {
  let summary = "Reads a buffer's elements by their offsets";
  let description = [{
    An offset out of range reads the last element.

        %y = tile_gpu.shared_gather %b[%i] : !tile_gpu.buffer<f16, #s>, tensor<64xi32, #a> -> tensor<64xf16, #a>
  }];
  let arguments = (ins TileGPU_ReadBuffer:$buffer, Tile_Of<[I32]>:$index);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $buffer `[` $index `]` attr-dict `:` qualified(type($buffer)) `,` type($index) `->` type($result)
  }];
  let hasVerifier = 1;
}

def TileGPU_SharedCountOp : TileGPU_Op<"shared_count", [OptionalTypesMatchWith<
    "mask has the index's shape", "index", "mask", "::tilewright::tile::getMaskType($_self)">]> {
  let summary = "Adds one, atomically, at each offset that is in range and not masked off";
  let description = [{
        tile_gpu.shared_count %b[%i] mask %m : !tile_gpu.buffer<i32, #s>, tensor<64xi32, #a>
  }];
  let arguments = (ins TileGPU_WrittenBuffer:$buffer, Tile_Of<[I32]>:$index, Optional<Tile_Of<[I1]>>:$mask);
  let assemblyFormat = [{
    $buffer `[` $index `]` (`mask` $mask^)? attr-dict `:` qualified(type($buffer)) `,` type($index)
  }];
  let hasVerifier = 1;
}

def TileGPU_AsyncCopyOp : TileGPU_Op<"async_copy", [OptionalTypesMatchWith<
    "mask has the pointers' shape", "pointer", "mask", "::tilewright::tile::getMaskType($_self)">]> {
  let summary = "Starts a copy from global to shared memory";
  let description = [{
    The buffer receives zeros where `mask` is false and past the tile's end. A
    thread's part has landed after the `tile_gpu.copy_wait` that covers it.
    `tile-annotate-accesses` gives an `access` to a copy that has none.

        tile_gpu.async_copy %p, %b mask %m {access = #tile.access<axis = 1, run = 64, width = 8>}
            : tensor<128x64x!tile.ptr<f16>, #a>, !tile_gpu.buffer<f16, #s>
  }];
  let arguments = (ins Arg<Tile_Of<[Tile_PointerType]>, "", [MemRead<TileGPU_GlobalMemory>]>:$pointer,
                       TileGPU_WrittenBuffer:$buffer, Optional<Tile_Of<[I1]>>:$mask,
                       OptionalAttr<Tile_AccessAttr>:$access);
  let assemblyFormat = [{
    $pointer `,` $buffer (`mask` $mask^)? attr-dict `:` type($pointer) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def TileGPU_PrefetchOp : TileGPU_Op<"prefetch", [MemoryEffects<[MemWrite]>, OptionalTypesMatchWith<
    "mask has the pointers' shape", "pointer", "mask", "::tilewright::tile::getMaskType($_self)">]> {
  let summary = "Asks the L2 cache for what a `tile.load` with these operands would read";
  let description = "    tile_gpu.prefetch %p mask %m : tensor<8192x!tile.ptr<f16>, #a>";
  let arguments = (ins Tile_Of<[Tile_PointerType]>:$pointer, Optional<Tile_Of<[I1]>>:$mask,
                       OptionalAttr<Tile_AccessAttr>:$access);
  let assemblyFormat = "$pointer (`mask` $mask^)? attr-dict `:` type($pointer)";
}

def TileGPU_CopyCommitOp : TileGPU_SyncOp<"copy_commit"> {
  let summary = "Makes one group of the copies started since the last commit";
  let description = "    tile_gpu.copy_commit";
}

def TileGPU_CopyWaitOp : TileGPU_SyncOp<"copy_wait"> {
  let summary = "Waits for all but the newest `pending` groups of this thread's copies";
  let description = "    tile_gpu.copy_wait pending 1";
  let arguments = (ins TileGPU_Count:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def TileGPU_BarrierOp : TileGPU_SyncOp<"barrier"> {
  let summary = "Orders the completed accesses of one CTA's threads";
  let description = "    tile_gpu.barrier";
}

def TileGPU_ClusterBarrierOp : TileGPU_SyncOp<"cluster_barrier"> {
  let summary = "Waits for all threads of the program's CTAs";
  let description = [{
    `nothing` only keeps a CTA from ending while others read its memory. `shared`
    also publishes each CTA's accesses to its own shared memory. `everything`
    orders all completed accesses, and takes much longer.

        tile_gpu.cluster_barrier shared
  }];
  let arguments = (ins TileGPU_Publishes:$publishes);
  let assemblyFormat = "$publishes attr-dict";
}

def TileGPU_ClusterArriveOp : TileGPU_SyncOp<"cluster_arrive"> {
  let summary = "Tells the program's CTAs that this one has started, and has made its mbarriers";
  let description = [{
    A `tile_gpu.cluster_wait` follows in the same block, with no barrier of the
    cluster in between.

        tile_gpu.cluster_arrive
  }];
}

def TileGPU_ClusterWaitOp : TileGPU_SyncOp<"cluster_wait"> {
  let summary = "Waits until all of the program's threads have passed the `tile_gpu.cluster_arrive`";
  let description = "    tile_gpu.cluster_wait";
}

def TileGPU_AsyncFenceOp : TileGPU_SyncOp<"async_fence"> {
  let summary = "Shows this thread's writes to the units that read shared memory on their own";
  let description = [{
    It goes between the writes and the barrier before an asynchronous MMA or a copy by
    the engine. With `global`, it covers global memory too.

        tile_gpu.async_fence
  }];
  let arguments = (ins UnitAttr:$global);
}

//===----------------------------------------------------------------------===//
// Matrix products
//===----------------------------------------------------------------------===//

def TileGPU_MmaOperand : AnyTypeOf<[Tile_Tile, TileGPU_BufferType]>;

def TileGPU_MmaOp : TileGPU_Op<"mma", [AllTypesMatch<["acc", "result"]>, AttrSizedOperandSegments,
                                       DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "A `tile.dot` with its instruction and its accumulator's layout chosen";
  let description = [{
    With no `instruction`, each thread multiplies and adds on its own. An
    asynchronous instruction reads buffers, padded with zeros to whole steps.
    Its operands are in use until a `tile_gpu.mma_wait` covers it, and until the
    result has passed through that wait, only another such MMA may take it, as
    its accumulator. The compiler places that wait unless the MMA is `manual`.
    `accumulates` is as in `tile_gpu.async_dot`. A block-scaled instruction takes
    both `scales`, and its operands and scales are those of `tile.dot_scaled`.

    An asynchronous MMA with `lhs` in registers may run in `parts` along K. Those
    registers then need no wait: each part computes its own, once all earlier
    parts but the last are done.

        %d = tile_gpu.mma "wgmma.f32.f16.f16" layout #acc, %a, %b, %c
            : !tile_gpu.buffer<f16, #s>, !tile_gpu.buffer<f16, #t> -> tensor<64x64xf32, #acc>
  }];
  let arguments = (ins TileGPU_MmaOperand:$lhs, TileGPU_MmaOperand:$rhs, Tile_Tile:$acc,
                       Optional<I1>:$accumulates, Variadic<Tile_Tile>:$scales,
                       OptionalAttr<StrAttr>:$instruction, TileGPU_LayoutAttr:$layout, UnitAttr:$manual,
                       DefaultValuedOptionalAttr<TileGPU_PositiveCount, "1">:$parts);
  let builders = [OpBuilder<(ins "::mlir::Value":$lhs, "::mlir::Value":$rhs, "::mlir::Value":$acc,
      "::mlir::Value":$accumulates, "::mlir::StringAttr":$instruction, "LayoutAttr":$layout,
      CArg<"::mlir::UnitAttr", "{}">:$manual), [{
    build($_builder, $_state, acc.getType(), lhs, rhs, acc, accumulates, {}, instruction, layout, manual, nullptr);
  }]>];
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    ($instruction^)? `layout` qualified($layout) `,` $lhs `,` $rhs `,` $acc (`if` $accumulates^)?
    (`scales` `(` $scales^ `:` type($scales) `)`)? attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Null if each thread multiplies on its own.
    const MatrixInstruction *getMatrixInstruction();
    bool isAsync();
  }];
}

def TileGPU_MmaWaitOp : TileGPU_SyncOp<"mma_wait", [RangedTypesMatchWith<
    "results have the types of the values", "values", "results",
    "llvm::make_range($_self.begin(), $_self.end())">]> {
  let summary = "Waits for all but the newest `pending` asynchronous MMAs of this warp";
  let description = [{
    Returns `values`, the results of MMAs that it covers, ready for use.

        %ready = tile_gpu.mma_wait pending 0, %d : tensor<64x64xf32, #acc>
  }];
  let arguments = (ins TileGPU_Count:$pending, Variadic<Tile_Tile>:$values);
  let results = (outs Variadic<Tile_Tile>:$results);
  let assemblyFormat = "`pending` $pending attr-dict (`,` $values^ `:` type($values))?";
}

//===----------------------------------------------------------------------===//
// The parts of reductions and scans that stay inside a warp
//===----------------------------------------------------------------------===//

class TileGPU_CombiningOp<string mnemonic> : TileGPU_Op<mnemonic, [Pure, SingleBlock]> {
  let arguments = (ins Variadic<Tile_Tile>:$sources, I32Attr:$axis, UnitAttr:$reverse);
  let results = (outs Variadic<Tile_Tile>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $sources `axis` $axis (`reverse` $reverse^)? attr-dict
    `:` type($sources) `->` type($results) $combiner
  }];
  let hasRegionVerifier = 1;
}

def TileGPU_WarpReduceOp : TileGPU_CombiningOp<"warp_reduce"> {
  let summary = "A `tile.reduce` that stops at each warp's partial result";
  let description = [{
    Along `axis`, the results have one element for each warp that holds a part
    of it.
  }];
  let arguments = (ins Variadic<Tile_Tile>:$sources, I32Attr:$axis);
  let assemblyFormat = [{
    $sources `axis` $axis attr-dict `:` type($sources) `->` type($results) $combiner
  }];
}

def TileGPU_ThreadReduceOp : TileGPU_CombiningOp<"thread_reduce"> {
  let summary = "A `tile.reduce` that stops at each thread's partial result, and so moves no data";
  let description = [{
    Along `axis`, the results have one element for each thread that holds a part
    of it.
  }];
  let arguments = (ins Variadic<Tile_Tile>:$sources, I32Attr:$axis);
  let assemblyFormat = [{
    $sources `axis` $axis attr-dict `:` type($sources) `->` type($results) $combiner
  }];
}

def TileGPU_ThreadSpreadOp : TileGPU_Op<"thread_spread", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Gives each element the value that its thread has in a tile of partial results";
  let description = [{
        %x = tile_gpu.thread_spread %partial axis 0 : tensor<128xf32, #a> -> tensor<1024xf32, #b>
  }];
  let arguments = (ins Tile_Tile:$source, I32Attr:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source `axis` $axis attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def TileGPU_WarpScanOp : TileGPU_CombiningOp<"warp_scan"> {
  let summary = "A `tile.scan` that starts again wherever `axis` passes to another warp";
  let description = [{
    Those pieces of the axis are chunks. The results are the scanned tiles, then
    for each a tile of the chunks' totals.
  }];
}

def TileGPU_ScanCarryOp : TileGPU_CombiningOp<"scan_carry"> {
  let summary = "Completes a `tile_gpu.warp_scan`";
  let description = [{
    The sources are the scanned tiles, then the scans of their totals, with the
    whole axis in each thread. Each chunk is combined with the total before it.
  }];
}

include "tilewright/Dialect/TileGPU/ExplicitOps.td"
include "tilewright/Dialect/TileGPU/TensorMemoryOps.td"

#endif // TILEWRIGHT_DIALECT_TILEGPU_OPS_TD
