# How a folder of lib/ becomes a library.

# Each header in cmake/pch/ is precompiled once and shared by the targets that name it.
function(tilewright_use_pch target name)
  if(NOT TARGET pch-${name})
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/pch/${name}.cpp CONTENT "")
    add_library(pch-${name} OBJECT ${PROJECT_BINARY_DIR}/pch/${name}.cpp)
    target_precompile_headers(pch-${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/pch/${name}.h)
  endif()
  target_precompile_headers(${target} REUSE_FROM pch-${name})
endfunction()

# tilewright_library(Name [PCH set] SOURCES ... [LINK targets...] [LLVM components...] [DEPENDS ...])
function(tilewright_library name)
  cmake_parse_arguments(ARG "" "PCH" "SOURCES;LINK;LLVM;DEPENDS" ${ARGN})
  add_library(Tilewright${name} STATIC ${ARG_SOURCES})
  llvm_map_components_to_libnames(components Support ${ARG_LLVM})
  target_link_libraries(Tilewright${name} PUBLIC ${ARG_LINK} ${components})
  set_target_properties(Tilewright${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY TILEWRIGHT_LIBRARIES Tilewright${name})
  if(ARG_PCH)
    tilewright_use_pch(Tilewright${name} ${ARG_PCH})
  endif()
  if(ARG_DEPENDS)
    add_dependencies(Tilewright${name} ${ARG_DEPENDS})
  endif()
endfunction()

# tilewright_tablegen(target file.td  output "flags"  output "flags" ...)
# The paths are relative to include/tilewright/, in the source and the build tree.
function(tilewright_tablegen target definitions)
  set(LLVM_TARGET_DEFINITIONS ${PROJECT_SOURCE_DIR}/include/tilewright/${definitions})
  get_filename_component(folder ${definitions} DIRECTORY)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/tilewright/${folder})
  set(outputs)
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    set(path ${PROJECT_BINARY_DIR}/include/tilewright/${folder}/${output})
    list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
    add_custom_command(
      OUTPUT ${path}
      COMMAND ${MLIR_TABLEGEN_EXE} ${flags} ${includes} -I${PROJECT_SOURCE_DIR}/include
              ${LLVM_TARGET_DEFINITIONS} --write-if-changed -o ${path} -d ${path}.d
      DEPENDS ${LLVM_TARGET_DEFINITIONS}
      DEPFILE ${path}.d
      COMMENT "Generating ${output}")
    list(APPEND outputs ${path})
  endwhile()
  add_custom_target(${target} DEPENDS ${outputs})
endfunction()
