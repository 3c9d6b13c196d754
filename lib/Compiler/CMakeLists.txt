tilewright_library(Backend PCH llvm
  SOURCES AMDBackend.cpp Backend.cpp NVIDIABackend.cpp Ptxas.cpp Tool.cpp
  LINK TilewrightTarget
  LLVM AMDGPUAsmParser AMDGPUCodeGen AMDGPUDesc AMDGPUInfo IRReader Linker MCParser Passes NVPTXCodeGen NVPTXDesc NVPTXInfo)

tilewright_library(Compiler PCH mlir
  SOURCES Checks.cpp Compiler.cpp Diagnostics.cpp Explain.cpp Kernel.cpp Pipeline.cpp Recipes.cpp Shortages.cpp
          TileOpt.cpp Translate.cpp
  LINK TilewrightBackend TilewrightConversion TilewrightLaunch TilewrightTransforms
       MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation MLIROptLib MLIRParser)
