tilewright_library(Analysis PCH mlir
  SOURCES
    AxisFacts.cpp
    AxisFactsRules.cpp
  LINK TilewrightTile MLIRAnalysis)
