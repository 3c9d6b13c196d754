tilewright_unittest(Target SOURCES TargetTest.cpp LINK TilewrightTarget)
