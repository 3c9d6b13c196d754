# Defines a target for each folder of lib/, such as Tilewright::Compiler.

# LLVM's package looks for its libraries with a C compiler.
enable_language(C)
include(${CMAKE_CURRENT_LIST_DIR}/StaticLLVM.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TilewrightTargets.cmake)

# Every other library links one of these.
foreach(base IN ITEMS Launch Layout Tile)
  target_include_directories(Tilewright::${base} SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
  target_compile_features(Tilewright::${base} INTERFACE cxx_std_20)
endforeach()
