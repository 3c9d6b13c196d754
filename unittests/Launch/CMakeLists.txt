tilewright_unittest(Launch SOURCES RecipeTest.cpp TensorMapTest.cpp LINK TilewrightLaunch)
