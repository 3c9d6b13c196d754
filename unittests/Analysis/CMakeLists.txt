tilewright_unittest(Analysis PCH mlir SOURCES AxisFactsTest.cpp LINK TilewrightAnalysis)
