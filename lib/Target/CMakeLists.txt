tilewright_library(Target SOURCES AMD.cpp MatrixInstruction.cpp NVIDIA.cpp Target.cpp LINK TilewrightLayout)
