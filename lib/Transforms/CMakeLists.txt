tilewright_tablegen(TransformsIncludes Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name Tilewright")

tilewright_library(Transforms PCH mlir
  SOURCES
    AllocateShared.cpp
    AnnotateAccesses.cpp
    AssignLayouts.cpp
    AssignRoles.cpp
    AssumeFacts.cpp
    BuildMaps.cpp
    ChooseBoxes.cpp
    CopyAsync.cpp
    CountGroups.cpp
    DropHints.cpp
    ExpandConversions.cpp
    ExpandOps.cpp
    FoldBounds.cpp
    HoldTensorMemory.cpp
    InsertBarriers.cpp
    InterleaveDepth.cpp
  KeepAccumulators.cpp
    LocalizeReductions.cpp
    LoopPartials.cpp
    MarkHints.cpp
    NamedLayouts.cpp
    NarrowPointers.cpp
    OnlineSoftmax.cpp
    OrderGlobal.cpp
    Overlap.cpp
    Padding.cpp
    PassStores.cpp
    Persistence.cpp
    PipelineLoops.cpp
    PlaceWaits.cpp
    PrefetchPrograms.cpp
  PrepareExplicit.cpp
    RaiseBoxes.cpp
    ReadLayouts.cpp
    Resize.cpp
    RoleExpander.cpp
    RoleWriters.cpp
    ScheduleExpander.cpp
    SelectMma.cpp
    SelectScaled.cpp
    SelectTensorMma.cpp
    SendPartials.cpp
  SetTarget.cpp
    Simplify.cpp
    SplitDepth.cpp
    SplitOperands.cpp
    SplitReductions.cpp
    SplitSteps.cpp
    Staging.cpp
    StoreBoxes.cpp
    StreamLoads.cpp
    SwapOperands.cpp
    UnrollLoops.cpp
    WidenAddresses.cpp
  LINK TilewrightPlanning MLIRPass MLIRTransforms
  DEPENDS TransformsIncludes)
