tilewright_library(Analysis PCH mlir
  SOURCES
    Accumulation.cpp
    AxisFacts.cpp
    AxisFactsRules.cpp
    CodeSize.cpp GlobalRaces.cpp
    LayoutSites.cpp
    MemoryAccesses.cpp
    OpenAccesses.cpp
  LINK TilewrightTileGPU MLIRAnalysis)
