tilewright_tablegen(TileIncludes Dialect/Tile/TileOps.td
  TileDialect.h.inc "-gen-dialect-decls -dialect=tile"
  TileDialect.cpp.inc "-gen-dialect-defs -dialect=tile"
  TileEnums.h.inc -gen-enum-decls
  TileEnums.cpp.inc -gen-enum-defs
  TileTypes.h.inc "-gen-typedef-decls -typedefs-dialect=tile"
  TileTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=tile"
  TileAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=tile"
  TileAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=tile"
  TileOps.h.inc -gen-op-decls
  TileOps.cpp.inc -gen-op-defs)

tilewright_library(Tile PCH mlir
  SOURCES TileDialect.cpp TileForeign.cpp TileOps.cpp TileProducts.cpp TileViews.cpp
  LINK MLIRArithDialect MLIRFuncDialect MLIRMathDialect MLIRSCFDialect
  DEPENDS TileIncludes)
