# The extension module `tilewright._C`, with LLVM and MLIR linked in statically.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
                OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 REQUIRED CONFIG HINTS ${pybind11_hint})
# Set for the folder, so that the precompiled header sees the same paths.
include_directories(SYSTEM ${pybind11_INCLUDE_DIR} ${Python_INCLUDE_DIRS})

Python_add_library(_C MODULE WITH_SOABI
  bindings/Arrays.cpp
  bindings/Builder.cpp
  bindings/Compiler.cpp
  bindings/Devices.cpp
  bindings/Dispatcher.cpp
  bindings/Launches.cpp
  bindings/Module.cpp
  bindings/Platforms.cpp
  bindings/Specializer.cpp
  bindings/Wrappers.cpp
)
target_link_libraries(_C PRIVATE
  MLIRAsmParser
  TilewrightCompiler
  TilewrightRuntime
  TilewrightSimulator
  TilewrightTile
)
tilewright_use_pch(_C bindings)
target_compile_definitions(_C PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
set_target_properties(_C PROPERTIES DEFINE_SYMBOL "")

# Hidden symbols let this LLVM share a process with another, such as Triton's.
# The build ID names this build in the keys of the kernel cache.
target_link_options(_C PRIVATE -Wl,--exclude-libs,ALL -Wl,--build-id)

if(SKBUILD)
  target_link_options(_C PRIVATE -s)
  if(TILEWRIGHT_LLD)
    target_link_options(_C PRIVATE -Wl,--icf=all)
  endif()
  install(TARGETS _C LIBRARY DESTINATION tilewright)
elseif(TILEWRIGHT_SANITIZE)
  # `./dev sanitize` copies the Python sources here, and the ordinary module stays as it is.
  set_target_properties(_C PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/tilewright)
else()
  # Beside the Python sources, so that python/ on the path is the whole package.
  set_target_properties(_C PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tilewright)
endif()
