tilewright_library(Planning PCH mlir
  SOURCES
    GlobalCopy.cpp
    LayoutPlan.cpp
    LoadsAhead.cpp
    MmaPlan.cpp
    RolePlan.cpp
    Schedule.cpp
    SharedCopy.cpp
    TensorCopy.cpp
  LINK TilewrightAnalysis TilewrightLaunch)
