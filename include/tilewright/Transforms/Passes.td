//===- Passes.td - The compiler's passes -------------------*- tablegen -*-===//

#ifndef TILEWRIGHT_TRANSFORMS_PASSES_TD
#define TILEWRIGHT_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

//===----------------------------------------------------------------------===//
// Passes on `tile` IR, which know no hardware
//===----------------------------------------------------------------------===//

def ExpandOps : Pass<"tile-expand-ops", "::mlir::ModuleOp"> {
  let summary = "Rewrites three-pass tf32 dots and reshapes that move elements";
  let dependentDialects = ["::tilewright::tile::TileDialect"];
}

def UnrollLoops : Pass<"tile-unroll-loops", "::mlir::ModuleOp"> {
  let summary = "Unrolls the loops that carry `tile.unroll`";
  let dependentDialects = ["::tilewright::tile::TileDialect"];
}

def Simplify : Pass<"tile-simplify", "::mlir::ModuleOp"> {
  let summary = "Folds, narrows, hoists and merges computations";
  let dependentDialects = ["::tilewright::tile::TileDialect"];
}

def AnnotateAccesses : Pass<"tile-annotate-accesses", "::mlir::ModuleOp"> {
  let summary = "Records on each load and store how its addresses run";
  let dependentDialects = ["::tilewright::tile::TileDialect"];
}

def DropHints : Pass<"tile-drop-hints", "::mlir::ModuleOp"> {
  let summary = "Replaces each `tile.hint` by its operand";
}

#endif // TILEWRIGHT_TRANSFORMS_PASSES_TD
