tilewright_tablegen(TransformsIncludes Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name Tilewright")

tilewright_library(Transforms PCH mlir
  SOURCES
    AnnotateAccesses.cpp
    DropHints.cpp
    ExpandOps.cpp
    Simplify.cpp
    UnrollLoops.cpp
  LINK TilewrightAnalysis TilewrightTile MLIRPass MLIRTransforms
  DEPENDS TransformsIncludes)
