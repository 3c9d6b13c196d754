//===- my-opt.cpp - tile-opt, with one more pass --------------------------===//

#include "tilewright/Compiler/Compiler.h"
#include "tilewright/Dialect/Tile/Tile.h"

#include "mlir/Pass/Pass.h"

namespace tile = tilewright::tile;

namespace {
struct BypassL1 : mlir::PassWrapper<BypassL1, mlir::OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(BypassL1)

  llvm::StringRef getArgument() const final { return "bypass-l1"; }
  llvm::StringRef getDescription() const final {
    return "Makes every load pass by the L1 cache";
  }

  void runOnOperation() final {
    getOperation()->walk(
        [](tile::LoadOp load) { load.setCache(tile::CacheModifier::cg); });
  }
};
} // namespace

int main(int argc, char **argv) {
  mlir::PassRegistration<BypassL1>();
  return tilewright::runTileOpt(argc, argv);
}
