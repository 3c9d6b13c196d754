tilewright_tablegen(ConversionIncludes Conversion/Passes.td
  Passes.h.inc "-gen-pass-decls -name TilewrightConversion")

tilewright_library(Conversion PCH mlir
  SOURCES
    Assembly.cpp
    CodeBuilder.cpp
    Deferral.cpp
    Float8.cpp
    GroupCounter.cpp
    LowerArithmetic.cpp
    LowerBasic.cpp
    LowerBoxMoves.cpp
    LowerControlFlow.cpp
    LowerDebug.cpp
    LowerDecode.cpp
    LowerFolds.cpp
    LowerForeign.cpp
    LowerGlobal.cpp
    LowerHints.cpp
    Lowering.cpp
    LowerMaps.cpp
    LowerMma.cpp
    LowerRoles.cpp
    LowerShared.cpp
    LowerTensorCopies.cpp
    LowerTensorMemory.cpp
    LowerToLLVM.cpp
    LowerUnaligned.cpp
    Positions.cpp
    AMD/Copies.cpp
    AMD/Counters.cpp
    AMD/Foreign.cpp
    AMD/Math.cpp
    AMD/Matrix.cpp
    AMD/Memory.cpp
    AMD/Threads.cpp
    NVIDIA/Atomics.cpp
    NVIDIA/Cancellation.cpp
    NVIDIA/Foreign.cpp
    NVIDIA/InlinePtx.cpp
    NVIDIA/Math.cpp
    NVIDIA/Matrix.cpp
    NVIDIA/Memory.cpp
    NVIDIA/TensorCopies.cpp
    NVIDIA/TensorMemory.cpp
    NVIDIA/Threads.cpp
  LINK TilewrightPlanning MLIRLLVMDialect MLIRPass
  DEPENDS ConversionIncludes)
