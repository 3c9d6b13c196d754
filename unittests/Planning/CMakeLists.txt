tilewright_unittest(Planning SOURCES CopyTest.cpp LINK TilewrightPlanning)
