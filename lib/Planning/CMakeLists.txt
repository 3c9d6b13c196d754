tilewright_library(Planning PCH mlir
  SOURCES GlobalCopy.cpp LayoutPlan.cpp LoadsAhead.cpp MmaPlan.cpp Schedule.cpp SharedCopy.cpp
  LINK TilewrightAnalysis)
