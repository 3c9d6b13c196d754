tilewright_unittest(Launch SOURCES RecipeTest.cpp LINK TilewrightLaunch)
