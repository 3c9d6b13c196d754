# Finds LLVM and MLIR 22, for this build and for projects that use the installed package.

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Tilewright needs LLVM and MLIR 22, but found ${LLVM_PACKAGE_VERSION}")
endif()

# Packaged MLIR names the shared LLVM library. The wheel has to stand alone, so
# LLVM's static components are linked in its place.
get_directory_property(imported_targets IMPORTED_TARGETS)
foreach(imported IN LISTS imported_targets)
  get_target_property(links ${imported} INTERFACE_LINK_LIBRARIES)
  if(links)
    list(REMOVE_ITEM links LLVM "$<LINK_ONLY:LLVM>")
    set_target_properties(${imported} PROPERTIES INTERFACE_LINK_LIBRARIES "${links}")
  endif()
endforeach()
