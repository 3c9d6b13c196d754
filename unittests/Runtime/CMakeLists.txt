tilewright_unittest(Runtime SOURCES CudaDriverTest.cpp KernelTest.cpp LINK TilewrightRuntime)

find_path(TILEWRIGHT_CUDA_HEADERS cuda.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(TILEWRIGHT_CUDA_HEADERS)
  target_include_directories(RuntimeTests SYSTEM PRIVATE ${TILEWRIGHT_CUDA_HEADERS})
endif()
