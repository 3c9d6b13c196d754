//===- TileGPUEnums.td - The dialect's enumerations --------*- tablegen -*-===//

#ifndef TILEWRIGHT_DIALECT_TILEGPU_ENUMS_TD
#define TILEWRIGHT_DIALECT_TILEGPU_ENUMS_TD

include "mlir/IR/EnumAttr.td"

def TileGPU_Publishes : I32EnumAttr<"Publishes", "what a cluster's barrier orders", [
  I32EnumAttrCase<"nothing", 0>, I32EnumAttrCase<"shared", 1>, I32EnumAttrCase<"everything", 2>]> {
  let cppNamespace = "::tilewright::gpu";
}

def TileGPU_Place : I32EnumAttr<"Place", "where a buffer lies", [
  I32EnumAttrCase<"shared", 0>, I32EnumAttrCase<"pair", 1>,
  I32EnumAttrCase<"cells", 2>, I32EnumAttrCase<"packed", 3>, I32EnumAttrCase<"scales", 4>]> {
  let cppNamespace = "::tilewright::gpu";
}

#endif // TILEWRIGHT_DIALECT_TILEGPU_ENUMS_TD
