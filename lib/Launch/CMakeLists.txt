tilewright_library(Launch SOURCES Expression.cpp Recipe.cpp TensorMap.cpp)
