tilewright_library(Backend PCH llvm
  SOURCES Backend.cpp Ptxas.cpp
  LINK TilewrightTarget
  LLVM IRReader Linker Passes NVPTXCodeGen NVPTXDesc NVPTXInfo)

tilewright_library(Compiler PCH mlir
  SOURCES Compiler.cpp Diagnostics.cpp Kernel.cpp Pipeline.cpp Recipes.cpp TileOpt.cpp Translate.cpp
  LINK TilewrightBackend TilewrightConversion TilewrightLaunch TilewrightTransforms
       MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation MLIROptLib MLIRParser)
