//===- TensorMemoryOps.td - Tensor memory and its products -*- tablegen -*-===//
//
// Predicates and "one thread" are as in ExplicitOps.td. That thread's products and
// copies run in the background, in the order in which it starts them.
//
// With `pair`, the even CTA of each two starts the work for both, and each reads and
// writes its own memories at the same offsets. All of a kernel's ops agree on this.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILEGPU_TENSOR_MEMORY_OPS_TD
#define TILEWRIGHT_DIALECT_TILEGPU_TENSOR_MEMORY_OPS_TD

def TileGPU_TensorBuffer : Type<And<[TileGPU_BufferType.predicate,
    CPred<"::llvm::cast<::tilewright::gpu::BufferType>($_self).isInTensorMemory()">]>,
    "buffer in tensor memory", "::tilewright::gpu::BufferType">;
def TileGPU_WrittenTensorBuffer : Arg<TileGPU_TensorBuffer, "", [MemWrite<TileGPU_SharedMemory>]>;

def TileGPU_TensorLoadOp : TileGPU_Op<"tensor_load"> {
  let summary = "Reads a tile from tensor memory";
  let description = [{
    It takes four warps or more, since each reaches a quarter of the lanes.

        %x = tile_gpu.tensor_load %t : !tile_gpu.buffer<f32, #s, cells> -> tensor<128x64xf32>
  }];
  let arguments = (ins Arg<TileGPU_TensorBuffer, "", [MemRead<TileGPU_SharedMemory>]>:$buffer);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$buffer attr-dict `:` qualified(type($buffer)) `->` type($result)";
  let hasVerifier = 1;
}

def TileGPU_TensorStoreOp : TileGPU_Op<"tensor_store"> {
  let summary = "Writes a tile to tensor memory, likewise";
  let description = "    tile_gpu.tensor_store %x, %t if %p : tensor<128x64xf32>, !tile_gpu.buffer<f32, #s, cells>";
  let arguments = (ins Tile_Tile:$value, TileGPU_WrittenTensorBuffer:$buffer, Optional<I1>:$predicate);
  let assemblyFormat = "$value `,` $buffer (`if` $predicate^)? attr-dict `:` type($value) `,` qualified(type($buffer))";
  let hasVerifier = 1;
}

def TileGPU_TensorCopyOp : TileGPU_Op<"tensor_copy", [TileGPU_Orders]> {
  let summary = "One thread starts a copy from shared to tensor memory";
  let description = [{
    A matrix is laid out as a left operand that is contiguous along K. Scales are in
    chunks of 128 rows by 4, in which (r, s) is byte 16 (r % 32) + 4 (r / 32) + s.

        tile_gpu.tensor_copy %b, %t : !tile_gpu.buffer<i8, #a>, !tile_gpu.buffer<i8, #b, scales>
  }];
  let arguments = (ins TileGPU_ReadBuffer:$source, TileGPU_WrittenTensorBuffer:$buffer, UnitAttr:$pair);
  let assemblyFormat = "$source `,` $buffer attr-dict `:` qualified(type($source)) `,` qualified(type($buffer))";
  let hasVerifier = 1;
}

def TileGPU_TensorMmaOp : TileGPU_Op<"tensor_mma", [AttrSizedOperandSegments, TileGPU_Orders]> {
  let summary = "One thread starts to add `lhs @ rhs` to an accumulator in tensor memory";
  let description = [{
    `lhs` is in shared or tensor memory, and `rhs` in shared memory, both padded with zeros
    to whole steps. Where `accumulates` is false, the accumulator counts as zero.

    A block-scaled product has two `scales`, as in `tile.dot_scaled`, and its `i8` operands
    hold e2m1 values: two in a byte if both do, and otherwise 16 in 8 bytes that are followed
    by 8 of padding. If there are `sources`, they are first copied to the scales.

    A `pair` shares out the rows of `lhs` and of the accumulator, and the columns of `rhs`.

    The user waits for a `manual` product, through `tile_gpu.tensor_commit`. Any other is a
    group for `tile_gpu.mma_wait`, which then speaks for the one thread alone.

        tile_gpu.tensor_mma %a, %b, %t accumulates %more {pair}
            : !tile_gpu.buffer<f16, #a>, !tile_gpu.buffer<f16, #b>, !tile_gpu.buffer<f32, #c, cells>
  }];
  let arguments = (ins TileGPU_ReadBuffer:$lhs, TileGPU_ReadBuffer:$rhs, TileGPU_WrittenTensorBuffer:$acc,
                       Arg<Variadic<TileGPU_TensorBuffer>, "", [MemRead<TileGPU_SharedMemory>]>:$scales,
                       Arg<Variadic<TileGPU_BufferType>, "", [MemRead<TileGPU_SharedMemory>]>:$sources,
                       Optional<I1>:$accumulates, Optional<I1>:$predicate, UnitAttr:$pair, UnitAttr:$manual);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $acc (`scales` `(` $scales^ `:` type($scales) `)`)? (`from` `(` $sources^ `:` type($sources) `)`)?
    (`accumulates` $accumulates^)? (`if` $predicate^)? attr-dict
    `:` qualified(type($lhs)) `,` qualified(type($rhs)) `,` qualified(type($acc))
  }];
  let hasVerifier = 1;
}

def TileGPU_TensorCommitOp : TileGPU_Op<"tensor_commit", [TileGPU_Orders]> {
  let summary = "One thread arrives once its products and copies so far are done";
  let description = [{
    A `pair` gets the arrival in both CTAs. Each of `copying` is a mask of the bits of a CTA's
    number along which an operand has copies, and those CTAs get the arrival too.

        tile_gpu.tensor_commit %bar if %p {copying = array<i32: 2>} : !tile_gpu.buffer<i64, #one>
  }];
  let arguments = (ins TileGPU_UsedMbarrier:$barrier, Optional<I1>:$predicate,
                       DefaultValuedOptionalAttr<DenseI32ArrayAttr, "{}">:$copying, UnitAttr:$pair);
  let assemblyFormat = "$barrier (`if` $predicate^)? attr-dict `:` qualified(type($barrier))";
  let hasVerifier = 1;
}

def TileGPU_HoldTensorMemoryOp : TileGPU_Op<"hold_tensor_memory", [TileGPU_Orders, HasParent<"::mlir::func::FuncOp">]> {
  let summary = "The kernel has its columns of tensor memory from its start to its end";
  let description = [{
    Their address passes through `note`, which nothing else uses.

        tile_gpu.hold_tensor_memory %note {pair} : !tile_gpu.buffer<i32, #one>
  }];
  let arguments = (ins TileGPU_BufferType:$note, UnitAttr:$pair);
  let assemblyFormat = "$note attr-dict `:` qualified(type($note))";
  let hasVerifier = 1;
}

def TileGPU_CountProductsOp : TileGPU_Op<"count_products", [TileGPU_Orders]> {
  let summary = "From here to its role's end, each group of products is one phase of the next mbarrier in a ring";
  let description = [{
    The ring's size is a power of two, and nothing else uses it.

        tile_gpu.count_products %ring : !tile_gpu.buffer<i64, #one>
  }];
  let arguments = (ins TileGPU_Mbarrier:$ring);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
  let hasVerifier = 1;
}

#endif // TILEWRIGHT_DIALECT_TILEGPU_TENSOR_MEMORY_OPS_TD
