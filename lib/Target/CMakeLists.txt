tilewright_library(Target SOURCES MatrixInstruction.cpp Target.cpp LINK TilewrightLayout)
