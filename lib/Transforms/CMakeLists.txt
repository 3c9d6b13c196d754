tilewright_tablegen(TransformsIncludes Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name Tilewright")

tilewright_library(Transforms PCH mlir
  SOURCES
    DropHints.cpp
    ExpandOps.cpp
    Simplify.cpp
    UnrollLoops.cpp
  LINK TilewrightTile MLIRPass MLIRTransforms
  DEPENDS TransformsIncludes)
