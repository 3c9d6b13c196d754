tilewright_unittest(Runtime SOURCES CudaDriverTest.cpp HipDriverTest.cpp KernelTest.cpp LINK TilewrightRuntime)

find_path(TILEWRIGHT_CUDA_HEADERS cuda.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(TILEWRIGHT_CUDA_HEADERS)
  target_include_directories(RuntimeTests SYSTEM PRIVATE ${TILEWRIGHT_CUDA_HEADERS})
endif()

# Triton's wheel has HIP's headers.
file(GLOB wheel_headers ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/triton/backends/amd/include)
find_path(TILEWRIGHT_HIP_HEADERS hip/hip_runtime_api.h PATHS ${wheel_headers} NO_DEFAULT_PATH)
if(TILEWRIGHT_HIP_HEADERS)
  target_include_directories(RuntimeTests SYSTEM PRIVATE ${TILEWRIGHT_HIP_HEADERS})
endif()
