# GoogleTest programs, one folder for each library. `check-unit` builds and runs them all.

find_package(GTest REQUIRED)
add_custom_target(check-unit)

# tilewright_unittest(Name [PCH set] SOURCES ... [LINK targets...])
# builds bin/NameTests, which the target check-unit-Name runs.
function(tilewright_unittest name)
  cmake_parse_arguments(ARG "" "PCH" "SOURCES;LINK" ${ARGN})
  add_executable(${name}Tests EXCLUDE_FROM_ALL ${ARG_SOURCES})
  target_link_libraries(${name}Tests PRIVATE ${ARG_LINK} GTest::gtest_main)
  if(ARG_PCH)
    # The shared header was compiled for libraries, and clang insists on the same code model.
    target_compile_options(${name}Tests PRIVATE -fPIC)
    tilewright_use_pch(${name}Tests ${ARG_PCH})
  endif()
  add_custom_target(check-unit-${name}
    COMMAND ${CMAKE_COMMAND} -E env TILEWRIGHT_VERIFY_EACH=1 $<TARGET_FILE:${name}Tests> --gtest_brief=1
    DEPENDS ${name}Tests
    VERBATIM)
  add_dependencies(check-unit check-unit-${name})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
  get_filename_component(folder ${folder} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
