# The flags of `./dev sanitize`: AddressSanitizer, UndefinedBehaviorSanitizer and assertions.

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT IS_ABSOLUTE "${runtime}")
  message(FATAL_ERROR "TILEWRIGHT_SANITIZE needs clang and its sanitizer runtime (libclang-rt-22-dev)")
endif()
# Python is not instrumented, so it has to preload the runtime.
file(CREATE_LINK ${runtime} ${PROJECT_BINARY_DIR}/asan-runtime.so SYMBOLIC)
get_filename_component(runtime_folder ${runtime} DIRECTORY)

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer")
# The `function` check reads a signature before a callee's code, which the simulator's generated code lacks.
set(sanitizers -fsanitize=address,undefined -fno-sanitize=function -fno-sanitize-recover=all)
add_compile_options(${sanitizers} "SHELL:-include ${CMAKE_CURRENT_LIST_DIR}/uninstrumented-llvm.h")
add_link_options(${sanitizers} -shared-libasan -Wl,-rpath,${runtime_folder})
