tilewright_unittest(Layout SOURCES LayoutTest.cpp SharedLayoutTest.cpp LINK TilewrightLayout)
