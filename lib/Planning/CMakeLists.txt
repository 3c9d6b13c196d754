tilewright_library(Planning PCH mlir
  SOURCES
    BoxMove.cpp
    GlobalCopy.cpp
    LaunchValues.cpp
    LayoutPlan.cpp
    LoadsAhead.cpp
    MmaPlan.cpp
    Producer.cpp
    RolePlan.cpp
    Schedule.cpp
    SharedCopy.cpp
    TensorCopy.cpp
    TensorMmaPlan.cpp
    Traffic.cpp
  LINK TilewrightAnalysis TilewrightLaunch)
