tilewright_unittest(Target SOURCES AMDTest.cpp TargetTest.cpp LINK TilewrightTarget)
