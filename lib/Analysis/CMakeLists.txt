tilewright_library(Analysis PCH mlir
  SOURCES
    Accumulation.cpp
    AxisFacts.cpp
    AxisFactsRules.cpp
    CodeSize.cpp
    Combiners.cpp
    GlobalRaces.cpp
    LayoutSites.cpp
    MemoryAccesses.cpp
    OpenAccesses.cpp
    RegisterPressure.cpp
  LINK TilewrightTileGPU MLIRAnalysis)
