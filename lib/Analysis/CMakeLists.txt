tilewright_library(Analysis PCH mlir
  SOURCES
    Accumulation.cpp
    AffineTiles.cpp
    Arrays.cpp
    AxisFacts.cpp
    AxisFactsRules.cpp
    CodeSize.cpp
    Combiners.cpp
    DeadRows.cpp
    GlobalRaces.cpp
    LayoutSites.cpp
    MemoryAccesses.cpp
    Obstacles.cpp
    OpenAccesses.cpp
    Polynomial.cpp
    Products.cpp
    RegisterPressure.cpp
    Slices.cpp
  LINK TilewrightTileGPU MLIRAnalysis)
