tilewright_library(Runtime
  SOURCES Cuda.cpp CudaDriver.cpp CudaTensorMaps.cpp Gpu.cpp Hip.cpp HipDriver.cpp Kernel.cpp
  LINK TilewrightLaunch ${CMAKE_DL_LIBS})
