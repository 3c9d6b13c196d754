//===- ExplicitOps.td - Copy engines, mbarriers and roles --*- tablegen -*-===//
//
// What `tilewright.gpu` adds to the ops of TileGPUOps.td. An op with a `predicate`
// does nothing where that is false. "One thread" is one of the current role, in
// each CTA; the barrier pass orders it with the others.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILEGPU_EXPLICIT_OPS_TD
#define TILEWRIGHT_DIALECT_TILEGPU_EXPLICIT_OPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"

//===----------------------------------------------------------------------===//
// Layouts and views
//===----------------------------------------------------------------------===//

def TileGPU_WithLayoutOp : TileGPU_Op<"with_layout", [Pure, Elementwise, SameOperandsAndResultType]> {
  let summary = "Returns its operand, in a layout that the user names";
  let description = [{
    Steps of `layout` that leave the tile's shape make copies. Arithmetic on indices
    has no layout of its own, so there `layout` goes to the accesses and products of
    its rank that the tile leads to. It may then have more axes than the tile: it is
    the layout of which the tile's is a slice.

        %y = tile_gpu.with_layout #layout, %x : tensor<64xf32>
  }];
  let arguments = (ins Tile_Tile:$source, TileGPU_LayoutAttr:$layout);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "qualified($layout) `,` $source attr-dict `:` type($result)";
}

def TileGPU_BufferSliceOp : TileGPU_Op<"buffer_slice", [Pure]> {
  let summary = "The whole atoms of a buffer from `origin` on; nothing moves";
  let description = [{
    The result has the source's atoms and order, and lies `within` the source's shape
    (or within whatever that lies in). An axis that CTAs share out stays whole.

        %half = tile_gpu.buffer_slice %b at [64, 0] : !tile_gpu.buffer<f16, #a> -> !tile_gpu.buffer<f16, #b>
  }];
  let arguments = (ins TileGPU_BufferType:$source, DenseI64ArrayAttr:$origin);
  let results = (outs TileGPU_BufferType:$result);
  let assemblyFormat = "$source `at` $origin attr-dict `:` qualified(type($source)) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def TileGPU_BufferCastOp : TileGPU_Op<"buffer_cast", [Pure]> {
  let summary = "A buffer's bytes as another type, shape or layout";
  let description = [{
    The result is no larger and no more aligned than the source, which is no slice.

        %c = tile_gpu.buffer_cast %b : !tile_gpu.buffer<f16, #a> -> !tile_gpu.buffer<f32, #b>
  }];
  let arguments = (ins TileGPU_BufferType:$source);
  let results = (outs TileGPU_BufferType:$result);
  let assemblyFormat = "$source attr-dict `:` qualified(type($source)) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def TileGPU_AsyncDotOp : TileGPU_Op<"async_dot", [AllTypesMatch<["acc", "result"]>, TileGPU_Orders]> {
  let summary = "An asynchronous `tile_gpu.mma` whose instruction is not yet chosen";
  let description = [{
    The user waits for it, with `tile_gpu.mma_wait`. Where `accumulates` is false,
    `acc` counts as zero.

        %d = tile_gpu.async_dot %a, %b, %c if %more : tensor<64x64xf16>, !tile_gpu.buffer<f16, #s> -> tensor<64x64xf32>
  }];
  let arguments = (ins TileGPU_MmaOperand:$lhs, TileGPU_BufferType:$rhs, Tile_Tile:$acc, Optional<I1>:$accumulates);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $acc (`if` $accumulates^)? attr-dict `:` type($lhs) `,` qualified(type($rhs)) `->` type($result)
  }];
}

//===----------------------------------------------------------------------===//
// mbarriers, which are buffers of one i64
//===----------------------------------------------------------------------===//

def TileGPU_Mbarrier : Type<CPred<"::tilewright::gpu::isMbarrier($_self)">, "buffer of one i64", "::tilewright::gpu::BufferType">;
def TileGPU_UsedMbarrier : Arg<TileGPU_Mbarrier, "", [MemRead<TileGPU_SharedMemory>]>;
def TileGPU_WrittenMbarrier : Arg<TileGPU_Mbarrier, "", [MemWrite<TileGPU_SharedMemory>]>;
def TileGPU_MbarrierCount : ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<1048575>]>;

def TileGPU_MbarrierInitOp : TileGPU_Op<"mbarrier_init"> {
  let summary = "Makes an mbarrier whose phases each take `count` arrivals";
  let description = "    tile_gpu.mbarrier_init %bar count 2 : !tile_gpu.buffer<i64, #one>";
  let arguments = (ins TileGPU_WrittenMbarrier:$barrier, TileGPU_MbarrierCount:$count);
  let assemblyFormat = "$barrier `count` $count attr-dict `:` qualified(type($barrier))";
}

def TileGPU_MbarrierInvalidateOp : TileGPU_Op<"mbarrier_invalidate"> {
  let summary = "Gives an mbarrier's bytes back for other uses";
  let description = "    tile_gpu.mbarrier_invalidate %bar : !tile_gpu.buffer<i64, #one>";
  let arguments = (ins TileGPU_WrittenMbarrier:$barrier);
  let assemblyFormat = "$barrier attr-dict `:` qualified(type($barrier))";
}

def TileGPU_MbarrierExpectOp : TileGPU_Op<"mbarrier_expect", [TileGPU_Orders]> {
  let summary = "One thread arrives, and makes the phase wait for `bytes` more bytes in its CTA";
  let description = "    tile_gpu.mbarrier_expect %bar bytes 4096 if %p : !tile_gpu.buffer<i64, #one>";
  let arguments = (ins TileGPU_UsedMbarrier:$barrier, Optional<I1>:$predicate, TileGPU_MbarrierCount:$bytes);
  let assemblyFormat = "$barrier `bytes` $bytes (`if` $predicate^)? attr-dict `:` qualified(type($barrier))";
}

def TileGPU_MbarrierArriveOp : TileGPU_Op<"mbarrier_arrive", [TileGPU_Orders]> {
  let summary = "One thread arrives `count` times, once the whole role has come this far";
  let description = [{
    With `each_warp`, every warp does so for itself, and waits for no other. With
    `each_cta`, the arrivals go to this mbarrier in every CTA of the cluster.

        tile_gpu.mbarrier_arrive %bar count 1 if %p {each_cta} : !tile_gpu.buffer<i64, #one>
  }];
  let arguments = (ins TileGPU_UsedMbarrier:$barrier, Optional<I1>:$predicate, TileGPU_MbarrierCount:$count,
                       UnitAttr:$each_warp, UnitAttr:$each_cta);
  let assemblyFormat = "$barrier `count` $count (`if` $predicate^)? attr-dict `:` qualified(type($barrier))";
}

def TileGPU_MbarrierTrackCopiesOp : TileGPU_Op<"mbarrier_track_copies", [TileGPU_Orders]> {
  let summary = "Each thread arrives once its `tile_gpu.async_copy`s so far have landed";
  let description = "    tile_gpu.mbarrier_track_copies %bar : !tile_gpu.buffer<i64, #one>";
  let arguments = (ins TileGPU_UsedMbarrier:$barrier);
  let assemblyFormat = "$barrier attr-dict `:` qualified(type($barrier))";
}

def TileGPU_MbarrierWaitOp : TileGPU_Op<"mbarrier_wait", [TileGPU_Orders]> {
  let summary = "Waits until the phase with the parity of `phase` is over";
  let description = [{
    With `first_warp`, only the warp that has the role's "one thread" waits.

        tile_gpu.mbarrier_wait %bar, %phase if %p : !tile_gpu.buffer<i64, #one>
  }];
  let arguments = (ins TileGPU_UsedMbarrier:$barrier, I32:$phase, Optional<I1>:$predicate, UnitAttr:$first_warp);
  let assemblyFormat = "$barrier `,` $phase (`if` $predicate^)? attr-dict `:` qualified(type($barrier))";
}

def TileGPU_SharedSendOp : TileGPU_Op<"shared_send", [TileGPU_Orders]> {
  let summary = "Writes a tile to the buffers of other CTAs, and counts its bytes on their mbarriers";
  let description = [{
    Each CTA receives its whole share of the buffer, holes included. Elements have
    32 or 64 bits. Each bit of a CTA's number moves through the buffer as it does through
    the tile, or not at all. No barrier is inserted: the buffer must be unused so far, and
    its readers wait on the mbarrier.

        tile_gpu.shared_send %x, %b, %bar : tensor<32xf32, #a>, !tile_gpu.buffer<f32, #s>, !tile_gpu.buffer<i64, #one>
  }];
  let arguments = (ins Tile_Tile:$value, TileGPU_BufferType:$buffer, TileGPU_Mbarrier:$barrier);
  let assemblyFormat = [{
    $value `,` $buffer `,` $barrier attr-dict `:` type($value) `,` qualified(type($buffer)) `,` qualified(type($barrier))
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// The tensor copy engine. All lists are outermost first.
//===----------------------------------------------------------------------===//

def TileGPU_AnyMap : AnyTypeOf<[TileGPU_TiledMapType, TileGPU_Im2colMapType]>;

def TileGPU_MakeMapOp : TileGPU_Op<"make_map", [Pure, AttrSizedOperandSegments]> {
  let summary = "Describes a strided array to the copy engine";
  let description = [{
    `strides` count elements, and leave out the last axis, whose stride is 1. Elements
    out of range read as zero, or with `fills_nan` as NaN. The launch builds the map if
    the operands follow from the kernel's arguments by integer arithmetic. Any other map
    is tiled, and needs a `tile_gpu.build_map`.

    `chosen_by` names the optimisation that wants the map, if the user did not ask for the
    engine. An `inferred` map stands for pointers into `base`, whatever that array's size.

    With `pads_nibbles`, the last axis counts values of 4 bits, and each 16 of them land as
    8 bytes and 8 of padding. An mbarrier does not count the padding.

    An im2col map is of an array [N, spatial axes, C]. Along each spatial axis, its walk
    goes from `lower` to `upper` past the last element, in `steps`.

        %m = tile_gpu.make_map %p [%rows, %columns] [%pitch] : !tile.ptr<f16> -> !tile_gpu.tiled_map<2>
  }];
  let arguments = (ins Tile_PointerType:$base, Variadic<I32>:$shape, Variadic<I64>:$strides, UnitAttr:$fills_nan,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$lower,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$upper,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$steps,
                       OptionalAttr<StrAttr>:$chosen_by, UnitAttr:$inferred, UnitAttr:$pads_nibbles);
  let results = (outs TileGPU_AnyMap:$result);
  let assemblyFormat = [{
    $base ` ` `[` $shape `]` ` ` `[` $strides `]` attr-dict `:` qualified(type($base)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def TileGPU_BuildMapOp : TileGPU_Op<"build_map", [TileGPU_Orders]> {
  let summary = "One warp writes a map to the launch's scratch memory, for the copies of its role";
  let description = [{
    It comes before every such copy. `staging` is 128 bytes that nothing else uses.

        tile_gpu.build_map %m, %b : !tile_gpu.tiled_map<2>, !tile_gpu.buffer<i32, #s>
  }];
  let arguments = (ins TileGPU_TiledMapType:$map, TileGPU_BufferType:$staging);
  let assemblyFormat = "$map `,` $staging attr-dict `:` qualified(type($map)) `,` qualified(type($staging))";
  let hasVerifier = 1;
}

def TileGPU_TmaLoadOp : TileGPU_Op<"tma_load", [AttrSizedOperandSegments, TileGPU_Orders]> {
  let summary = "One thread starts a copy from an array to a buffer, whose bytes count on an mbarrier";
  let description = [{
    From a tiled map it copies the box of the buffer's shape at `coordinates`; a buffer
    with fewer axes stands for a box whose first extents are 1. From an
    im2col map it copies [pixels, channels]: the walk starts at `coordinates`, and
    `offsets`, one for each spatial axis, are added to each pixel of it.

    Each CTA receives its share of the buffer. With `multicast`, CTAs that hold copies
    each load a part for all of them. So do partners, which then name the same box.

        tile_gpu.tma_load %m[%n, %h, %w, %c] offsets [%r, %s], %bar, %b if %p {multicast}
            : !tile_gpu.im2col_map<4>, !tile_gpu.buffer<i64, #one>, !tile_gpu.buffer<f16, #s>
  }];
  let arguments = (ins Arg<TileGPU_AnyMap, "", [MemRead<TileGPU_GlobalMemory>]>:$map, Variadic<I32>:$coordinates,
                       Variadic<I16>:$offsets, TileGPU_UsedMbarrier:$barrier, TileGPU_WrittenBuffer:$buffer,
                       Optional<I1>:$predicate, UnitAttr:$multicast);
  let assemblyFormat = [{
    $map `[` $coordinates `]` (`offsets` ` ` `[` $offsets^ `]`)? `,` $barrier `,` $buffer (`if` $predicate^)? attr-dict
    `:` qualified(type($map)) `,` qualified(type($barrier)) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def TileGPU_TmaStoreOp : TileGPU_Op<"tma_store", [AttrSizedOperandSegments]> {
  let summary = "One thread starts a copy from a buffer to a box of an array, as one group";
  let description = [{
    Coordinates are not negative, and elements out of range are dropped, but for those
    that share 16 bytes with the end of a row. With `combines` (add, smin, smax, umin,
    umax, andi, ori or xori), each element is updated atomically. With a mover (TDM), each
    warp stores a part, nothing combines, and the buffer has no gaps.

        tile_gpu.tma_store %m[%i, %j], %b combines add : !tile_gpu.tiled_map<2>, !tile_gpu.buffer<f32, #s>
  }];
  let arguments = (ins Arg<TileGPU_TiledMapType, "", [MemWrite<TileGPU_GlobalMemory>]>:$map, Variadic<I32>:$coordinates,
                       TileGPU_ReadBuffer:$buffer, Optional<I1>:$predicate, OptionalAttr<Tile_AtomicKind>:$combines);
  let assemblyFormat = [{
    $map `[` $coordinates `]` `,` $buffer (`combines` $combines^)? (`if` $predicate^)? attr-dict
    `:` qualified(type($map)) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def TileGPU_BoxPointersOp : TileGPU_Op<"box_pointers", [Pure, Elementwise, AttrSizedOperandSegments, AllTypesMatch<["source", "result"]>]> {
  let summary = "Returns its pointers, which are those of a map's box";
  let description = [{
    It also says that the mask of an access through them is that of the map's range. The
    access may then go through the copy engine; `coordinates` and `offsets` are as for
    `tile_gpu.tma_load`.

        %q = tile_gpu.box_pointers %p, %m[%i, %j] : tensor<64x64x!tile.ptr<f16>>, !tile_gpu.tiled_map<2>
  }];
  let arguments = (ins Tile_Of<[Tile_PointerType]>:$source, TileGPU_AnyMap:$map, Variadic<I32>:$coordinates, Variadic<I16>:$offsets);
  let results = (outs Tile_Of<[Tile_PointerType]>:$result);
  let assemblyFormat = [{
    $source `,` $map `[` $coordinates `]` (`offsets` ` ` `[` $offsets^ `]`)? attr-dict `:` type($source) `,` qualified(type($map))
  }];
  let hasVerifier = 1;
}

def TileGPU_BoxCopyOp : TileGPU_Op<"box_copy", [AttrSizedOperandSegments]> {
  let summary = "A `tile_gpu.tma_load` that is committed and waited for like a `tile_gpu.async_copy`";
  let description = [{
    With TMA, all threads see the whole buffer after the wait, and it needs a
    `tile_gpu.count_groups`. With a mover (TDM), each warp copies a part, so a barrier
    follows the wait. Coordinates and strides are then not negative, but along axes that
    the box does not extend along.

        tile_gpu.box_copy %m[%i, %j], %b if %p : !tile_gpu.tiled_map<2>, !tile_gpu.buffer<f16, #s>
  }];
  let arguments = (ins Arg<TileGPU_AnyMap, "", [MemRead<TileGPU_GlobalMemory>]>:$map, Variadic<I32>:$coordinates,
                       Variadic<I16>:$offsets, TileGPU_WrittenBuffer:$buffer, Optional<I1>:$predicate);
  let assemblyFormat = [{
    $map `[` $coordinates `]` (`offsets` ` ` `[` $offsets^ `]`)? `,` $buffer (`if` $predicate^)? attr-dict
    `:` qualified(type($map)) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def TileGPU_BoxPrefetchOp : TileGPU_Op<"box_prefetch", [AttrSizedOperandSegments, MemoryEffects<[MemWrite]>]> {
  let summary = "Starts to bring the part of a box that is in range to the L2 cache";
  let description = "    tile_gpu.box_prefetch %m[%i, %j] [64, 32] if %p : !tile_gpu.tiled_map<2>";
  let arguments = (ins TileGPU_TiledMapType:$map, Variadic<I32>:$coordinates, Optional<I1>:$predicate, DenseI64ArrayAttr:$shape);
  let assemblyFormat = "$map `[` $coordinates `]` $shape (`if` $predicate^)? attr-dict `:` qualified(type($map))";
  let hasVerifier = 1;
}

def TileGPU_CountGroupsOp : TileGPU_Op<"count_groups", [TileGPU_Orders, HasParent<"::mlir::func::FuncOp">]> {
  let summary = "From here on, each group of copies is one phase of the next mbarrier in a ring";
  let description = [{
    The ring's size is a power of two, and more than the groups that can be in flight.

        tile_gpu.count_groups %ring : !tile_gpu.buffer<i64, #one>
  }];
  let arguments = (ins TileGPU_UsedMbarrier:$ring);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
  let hasVerifier = 1;
}

def TileGPU_TmaStoreWaitOp : TileGPU_SyncOp<"tma_store_wait"> {
  let summary = "Waits until all but the newest `pending` stores have read their buffers";
  let description = [{
    With `written`, they have also reached global memory.

        tile_gpu.tma_store_wait pending 0
  }];
  let arguments = (ins TileGPU_Count:$pending, UnitAttr:$written);
  let assemblyFormat = "`pending` $pending attr-dict";
}

//===----------------------------------------------------------------------===//
// Roles
//===----------------------------------------------------------------------===//

def TileGPU_RolesOp : TileGPU_Op<"roles", [RecursiveMemoryEffects, SingleBlock, NoRegionArguments]> {
  let summary = "Runs its regions side by side, each on its own warps";
  let description = [{
    The first region runs on the kernel's own warps, and yields the results. Each of the
    others gets new warps: `warps` and `registers` have an entry for each, and the first
    region has the registers that are left. All warps of the program meet before and after.

    A kernel has at most one, outside any loop or branch. From outside, the other regions
    use only buffers, and what follows from the kernel's arguments without touching memory.
    Roles that the compiler has `chosen` keep all the promises of a plain program.

        tile_gpu.roles warps [4, 1] registers [232, 40] { ... tile_gpu.end_role }, { ... }, { ... }
  }];
  let arguments = (ins DenseI32ArrayAttr:$warps, DenseI32ArrayAttr:$registers, UnitAttr:$chosen);
  let results = (outs Variadic<Tile_Any>:$results);
  let regions = (region VariadicRegion<SizedRegion<1>>:$roles);
  let assemblyFormat = "`warps` $warps `registers` $registers (`->` type($results)^)? $roles attr-dict";
  let hasRegionVerifier = 1;
}

def TileGPU_WarpGroupOp : TileGPU_Op<"warp_group", [Pure]> {
  let summary = "The number, in its role, of this warp's group of four";
  let description = [{
    It is the one scalar on which a role's warps differ, so it only picks mbarriers and phases.

        %g = tile_gpu.warp_group
  }];
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def TileGPU_EndRoleOp : TileGPU_Op<"end_role", [Pure, Terminator, HasParent<"RolesOp">]> {
  let summary = "Ends a role";
  let arguments = (ins Variadic<Tile_Any>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

//===----------------------------------------------------------------------===//
// Persistent kernels
//===----------------------------------------------------------------------===//

def TileGPU_WorkerOp : TileGPU_Op<"worker", [Pure]> {
  let summary = "This CTA's number in the physical grid of a persistent kernel, and that grid's size";
  let description = "    %number, %count = tile_gpu.worker";
  let results = (outs I32:$number, I32:$count);
  let assemblyFormat = "attr-dict";
}

def TileGPU_TryCancelOp : TileGPU_Op<"try_cancel", [TileGPU_Orders]> {
  let summary = "One thread of the program asks to take over a program that has not started";
  let description = [{
    The answer lands in `answer` in each CTA, and its 16 bytes count on the mbarrier there.

        tile_gpu.try_cancel %answer, %bar : !tile_gpu.buffer<i64, #two>, !tile_gpu.buffer<i64, #one>
  }];
  let arguments = (ins TileGPU_WrittenBuffer:$answer, TileGPU_UsedMbarrier:$barrier);
  let assemblyFormat = "$answer `,` $barrier attr-dict `:` qualified(type($answer)) `,` qualified(type($barrier))";
  let hasVerifier = 1;
}

def TileGPU_ReadCancelledOp : TileGPU_Op<"read_cancelled"> {
  let summary = "Whether a `tile_gpu.try_cancel` got a program, and if so its ids";
  let description = "    %got, %x, %y, %z = tile_gpu.read_cancelled %answer : !tile_gpu.buffer<i64, #two>";
  let arguments = (ins TileGPU_ReadBuffer:$answer);
  let results = (outs I1:$succeeded, I32:$x, I32:$y, I32:$z);
  let assemblyFormat = "$answer attr-dict `:` qualified(type($answer))";
  let hasVerifier = 1;
}

def TileGPU_CheckProgramOp : TileGPU_Op<"check_program", [MemoryEffects<[MemWrite]>]> {
  let summary = "Tells the simulator which logical program the role has come to; a GPU does nothing";
  let description = "    tile_gpu.check_program %index";
  let arguments = (ins I32:$index);
  let assemblyFormat = "$index attr-dict";
}

#endif // TILEWRIGHT_DIALECT_TILEGPU_EXPLICIT_OPS_TD
