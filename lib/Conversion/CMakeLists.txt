tilewright_tablegen(ConversionIncludes Conversion/Passes.td
  Passes.h.inc "-gen-pass-decls -name TilewrightConversion")

tilewright_library(Conversion PCH mlir
  SOURCES
    CodeBuilder.cpp
    Deferral.cpp
    Float8.cpp
    GroupCounter.cpp
    LowerArithmetic.cpp
    LowerControlFlow.cpp
    LowerDebug.cpp
    LowerDecode.cpp
    LowerFolds.cpp
    LowerForeign.cpp
    LowerGlobal.cpp
    LowerHints.cpp
    LowerMaps.cpp
    LowerMma.cpp
    LowerRoles.cpp
    LowerShared.cpp
    LowerTensorCopies.cpp
    LowerTensorMemory.cpp
    LowerToLLVM.cpp
    LowerUnaligned.cpp
    Positions.cpp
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
