tilewright_tablegen(TileGPUIncludes Dialect/TileGPU/TileGPUOps.td
  TileGPUDialect.h.inc "-gen-dialect-decls -dialect=tile_gpu"
  TileGPUDialect.cpp.inc "-gen-dialect-defs -dialect=tile_gpu"
  TileGPUTypes.h.inc "-gen-typedef-decls -typedefs-dialect=tile_gpu"
  TileGPUTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=tile_gpu"
  TileGPUAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=tile_gpu"
  TileGPUAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=tile_gpu"
  TileGPUOps.h.inc -gen-op-decls
  TileGPUOps.cpp.inc -gen-op-defs)
tilewright_tablegen(TileGPUEnums Dialect/TileGPU/TileGPUEnums.td
  TileGPUEnums.h.inc -gen-enum-decls
  TileGPUEnums.cpp.inc -gen-enum-defs)

tilewright_library(TileGPU PCH mlir
  SOURCES
    ExplicitOps.cpp
    LayoutAttrs.cpp
    MmaOp.cpp
    TensorMemory.cpp
    TensorMemoryOps.cpp
    TileGPUDialect.cpp
    TileGPUOps.cpp
  LINK TilewrightTile TilewrightTarget
  DEPENDS TileGPUIncludes TileGPUEnums)
