tilewright_unittest(Simulator
  SOURCES FaultTest.cpp Harness.cpp MatrixTest.cpp OperationTest.cpp PTXTest.cpp ThreadTest.cpp
  LINK TilewrightSimulator)
