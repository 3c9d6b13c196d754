tilewright_unittest(Simulator
  SOURCES DriverTest.cpp FaultTest.cpp Harness.cpp MatrixTest.cpp OperationTest.cpp PTXTest.cpp RaceTest.cpp
    ThreadTest.cpp
  LINK TilewrightSimulator)
