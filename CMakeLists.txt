cmake_minimum_required(VERSION 3.25)
project(Tilewright VERSION 0.1.0 LANGUAGES C CXX)

option(TILEWRIGHT_PYTHON "Build the Python module" ON)
option(TILEWRIGHT_TESTS "Build the unit tests and configure lit" ON)

include(cmake/Toolchain.cmake)
include(cmake/Library.cmake)

add_subdirectory(lib)
add_subdirectory(tools/tile-opt)
if(TILEWRIGHT_PYTHON)
  add_subdirectory(python)
endif()
if(TILEWRIGHT_TESTS)
  enable_testing()
  add_subdirectory(unittests)
  add_subdirectory(test/lit)
endif()
