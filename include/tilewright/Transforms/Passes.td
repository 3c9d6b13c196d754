//===- Passes.td - The compiler's passes -------------------*- tablegen -*-===//

#ifndef TILEWRIGHT_TRANSFORMS_PASSES_TD
#define TILEWRIGHT_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

//===----------------------------------------------------------------------===//
// Passes on `tile` IR, which know no hardware
//===----------------------------------------------------------------------===//

def MarkHints : Pass<"tile-mark-hints", "::mlir::ModuleOp"> {
  let summary = "Adds a check, for the simulator, to each hint and assumption";
  let dependentDialects = ["::tilewright::tile::TileDialect"];
}

def WidenAddresses : Pass<"tile-widen-addresses", "::mlir::ModuleOp"> {
  let summary = "Computes the sums and products that lead to pointers in 64 bits";
  let dependentDialects = ["::tilewright::tile::TileDialect"];
}

def ReadLayouts : Pass<"tile-read-layouts", "::mlir::ModuleOp"> {
  let summary = "Hands the layouts that the user named for indices to the ops that they reach";
}

def ExpandOps : Pass<"tile-expand-ops", "::mlir::ModuleOp"> {
  let summary = "Rewrites three-pass tf32 dots and reshapes that move elements";
  let dependentDialects = ["::tilewright::tile::TileDialect"];
}

def UnrollLoops : Pass<"tile-unroll-loops", "::mlir::ModuleOp"> {
  let summary = "Unrolls the loops that carry `tile.unroll`";
  let dependentDialects = ["::tilewright::tile::TileDialect"];
}

def FoldBounds : Pass<"tile-fold-bounds", "::mlir::ModuleOp"> {
  let summary = "Replaces the comparisons of indices that their ranges settle";
}

def Simplify : Pass<"tile-simplify", "::mlir::ModuleOp"> {
  let summary = "Folds, narrows, hoists and merges computations";
  let dependentDialects = ["::tilewright::tile::TileDialect"];
}

def AssumeFacts : Pass<"tile-assume-facts", "::mlir::ModuleOp"> {
  let summary = "Takes for granted the alignments and signs that the launch can check";
  let options = [ListOption<"factors", "factors", "int", "By parameter: the power of two that may be assumed, or 0">,
                 Option<"signs", "signs", "bool", "true", "Whether to assume that a wrapped index starts at 0 or above">,
                 Option<"alignments", "alignments", "bool", "true", "Whether to assume any factor">,
                 Option<"padsNibbles", "pads-nibbles", "bool", "false", "Whether TMA pads e2m1 beside an 8-bit operand">];
  let dependentDialects = ["::tilewright::gpu::TileGPUDialect"];
}

def RaiseBoxes : Pass<"tile-raise-boxes", "::mlir::ModuleOp"> {
  let summary = "Marks the pointers of matrix operands and results that are boxes of a strided array";
  let options = [Option<"forMover", "for-mover", "bool", "false", "Whether to mark only what a mover (TDM) would take">];
  let dependentDialects = ["::tilewright::gpu::TileGPUDialect"];
}

def AnnotateAccesses : Pass<"tile-annotate-accesses", "::mlir::ModuleOp"> {
  let summary = "Records on each load and store how its addresses run";
  let options = [Option<"unalignedVectors", "unaligned-vectors", "bool", "true",
                        "Use vectors in the middle of rows whose ends do not allow them">];
  let dependentDialects = ["::tilewright::tile::TileDialect"];
}

def NarrowPointers : Pass<"tile-narrow-pointers", "::mlir::ModuleOp"> {
  let summary = "Makes the pointers of a matrix loop's loads one scalar plus offsets of 32 bits";
  let dependentDialects = ["::tilewright::gpu::TileGPUDialect"];
}

def DropHints : Pass<"tile-drop-hints", "::mlir::ModuleOp"> {
  let summary = "Replaces each `tile.hint` by its operand";
}

//===----------------------------------------------------------------------===//
// Passes towards `tile_gpu` IR, in the order in which they run
//===----------------------------------------------------------------------===//

class GPUPass<string name> : Pass<"tile-gpu-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::tilewright::gpu::TileGPUDialect"];
}

def SetTarget : GPUPass<"set-target"> {
  let summary = "Records the GPU, the number of warps and each loop's stages";
  let options = [
    Option<"target", "target", "std::string", [{"sm_90a"}], "The GPU">,
    Option<"numWarps", "num-warps", "int", "4", "The warps of one CTA">,
    Option<"numStages", "num-stages", "int", "3", "The stages of a loop that names none">,
    Option<"maxStages", "max-stages", "int", "32", "The most stages of any loop">,
    Option<"numCtas", "num-ctas", "int", "1", "The CTAs of one program">];
}

def PrepareExplicit : GPUPass<"prepare-explicit"> {
  let summary = "Ends the lives of the user's buffers, and makes each role stand alone";
  let options = [Option<"maxRegisters", "max-registers", "int", "0", "The registers that each thread starts with">];
}

def Resize : GPUPass<"resize"> {
  let summary = "Spreads a program whose tiles overflow its registers over more warps and CTAs";
  let options = [Option<"obstacle", "obstacle", "std::string", [{""}], "Why the launch has to stay as it is">,
                 Option<"spareRegisters", "spare-registers", "int", "16",
                        "What a cluster's thread may use beside its tiles' registers; 0 for no limit">];
}

def SelectScaled : GPUPass<"select-scaled"> {
  let summary = "Gives each scaled dot its instruction, or makes it a plain dot of decoded operands";
}

def SwapOperands : GPUPass<"swap-operands"> {
  let summary = "Computes the transposed product where that suits an asynchronous MMA";
}

def SelectTensorMma : GPUPass<"select-tensor-mma"> {
  let summary = "Gives the dots that can accumulate in tensor memory their buffers";
  let options = [Option<"scaled", "scaled", "bool", "false", "Whether to take the block-scaled dots, or the plain ones">];
}

def KeepAccumulators : GPUPass<"keep-accumulators"> {
  let summary = "Leaves accumulators in tensor memory from one product to the next";
}

def InterleaveDepth : GPUPass<"interleave-depth"> {
  let summary = "Reorders K in a thin product of fp4 weights, so that a thread decodes whole words";
}

def SelectMma : GPUPass<"select-mma"> {
  let summary = "Gives each dot its instruction, its warps and its operands' buffers";
}

def ChooseBoxes : GPUPass<"choose-boxes"> {
  let summary = "Decides which boxes the copy engine may move";
  let options = [Option<"loads", "loads", "bool", "true", "Whether loads may use it">,
                 Option<"stores", "stores", "bool", "true", "Whether stores may use it">];
}

def AssignRoles : GPUPass<"assign-roles"> {
  let summary = "Gives the copies of a kernel's matrix loops to warps of their own";
  let options = [Option<"obstacle", "obstacle", "std::string", [{""}], "Why the launch has to stay as it is">,
                 Option<"persists", "persists", "bool", "true", "Whether the kernel may become persistent">,
                 Option<"multicasts", "multicasts", "bool", "false", "Whether neighbouring programs may then share their loads">,
                 Option<"isAlone", "is-alone", "bool", "false", "Whether it is known that no second CTA fits on a processor">,
                 Option<"overlaps", "overlaps", "bool", "true", "Whether work between two products may run against the second">,
                 Option<"choosesStages", "chooses-stages", "bool", "false", "Whether a loop may get more stages than it has">,
                 Option<"scratchBytes", "scratch-bytes", "int", "32768", "The shared memory to leave for results">,
                 Option<"marksPrograms", "marks-programs", "bool", "false", "Whether to tell the simulator of each logical program">];
}

def StoreBoxes : GPUPass<"store-boxes"> {
  let summary = "Gives the stores of boxes to the copy engine";
  let options = [Option<"scratchBytes", "scratch-bytes", "int", "32768", "The largest buffer that a role may keep for them">,
                 Option<"fillsMemory", "fills-memory", "bool", "false", "Whether it may instead take what the other buffers leave">];
}

def BuildMaps : GPUPass<"build-maps"> {
  let summary = "Has the kernel build the maps that the launch cannot";
}

def PassStores : GPUPass<"pass-stores"> {
  let summary = "Lets a matrix loop's loads pass its stores, if the launch finds their arrays apart";
}

def CountGroups : GPUPass<"count-groups"> {
  let summary = "Gives the copy engine's loads the mbarriers that their waits need";
}

def CopyAsync : GPUPass<"copy-async"> {
  let summary = "Turns the loads that feed matrix products into asynchronous copies";
}

def SplitSteps : GPUPass<"split-steps"> {
  let summary = "Cuts a loop's product along K, so that the reads for one step overlap the step before";
}

def PipelineLoops : GPUPass<"pipeline-loops"> {
  let summary = "Schedules loops, and expands the schedules";
  let options = [Option<"crowds", "crowds", "bool", "false",
                        "Let a loop that gathers take less memory, if the launch finds its grid large">];
}

def SplitDepth : GPUPass<"split-depth"> {
  let summary = "Turns a long MMA with no instruction into a loop over K";
}

def AssignLayouts : GPUPass<"assign-layouts"> {
  let summary = "Gives each tile its layout";
}

def LocalizeReductions : GPUPass<"localize-reductions"> {
  let summary = "Keeps a loop's partial results in each thread, and reduces them once";
}

def StreamLoads : GPUPass<"stream-loads"> {
  let summary = "Pipelines the loads of loops that have no matrix product";
  let options = [Option<"maxStages", "max-stages", "int", "32", "The most stages of any loop">];
}

def PrefetchPrograms : GPUPass<"prefetch-programs"> {
  let summary = "Has each program ask the L2 cache for the tiles that a later program will load";
}

def SplitReductions : GPUPass<"split-reductions"> {
  let summary = "Splits reductions and scans that span warps into parts that do not";
}

def SendPartials : GPUPass<"send-partials"> {
  let summary = "Has each CTA send its partial results to the others, with no barrier of the cluster";
}

def ExpandConversions : GPUPass<"expand-conversions"> {
  let summary = "Turns moves between threads into traffic through shared memory";
  let options = [Option<"scratchBytes", "scratch-bytes", "int", "32768",
                        "The shared memory that a conversion may add">];
}

def SplitOperands : GPUPass<"split-operands"> {
  let summary = "Cuts an asynchronous MMA along K, so that one part's operand is computed while another runs";
}

def PlaceWaits : GPUPass<"place-waits"> {
  let summary = "Waits for asynchronous copies and MMAs as late as is safe";
}

def HoldTensorMemory : GPUPass<"hold-tensor-memory"> {
  let summary = "Has the kernel take its tensor memory, and gives its products their mbarriers";
}

def AllocateShared : GPUPass<"allocate-shared"> {
  let summary = "Gives each buffer its offset in its memory";
}

def InsertBarriers : GPUPass<"insert-barriers"> {
  let summary = "Orders the threads' accesses to shared memory";
}

def OrderGlobal : GPUPass<"order-global"> {
  let summary = "Makes the threads' accesses to global memory keep the program's order";
}

#endif // TILEWRIGHT_TRANSFORMS_PASSES_TD
