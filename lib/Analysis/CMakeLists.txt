tilewright_library(Analysis PCH mlir
  SOURCES
    AxisFacts.cpp
    AxisFactsRules.cpp
    LayoutSites.cpp
    MemoryAccesses.cpp
    OpenAccesses.cpp
  LINK TilewrightTileGPU MLIRAnalysis)
