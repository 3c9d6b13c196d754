//===- TileGPUEnums.td - The dialect's enumerations --------*- tablegen -*-===//

#ifndef TILEWRIGHT_DIALECT_TILEGPU_ENUMS_TD
#define TILEWRIGHT_DIALECT_TILEGPU_ENUMS_TD

include "mlir/IR/EnumAttr.td"

def TileGPU_Publishes : I32EnumAttr<"Publishes", "what a cluster's barrier orders", [
  I32EnumAttrCase<"nothing", 0>, I32EnumAttrCase<"shared", 1>, I32EnumAttrCase<"everything", 2>]> {
  let cppNamespace = "::tilewright::gpu";
}

#endif // TILEWRIGHT_DIALECT_TILEGPU_ENUMS_TD
