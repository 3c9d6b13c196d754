tilewright_library(Layout SOURCES AxisSplit.cpp BitMatrix.cpp Box.cpp Layout.cpp SharedLayout.cpp)
