//===- LayoutSites.h - How an op ties its tiles' layouts --------*- C++ -*-===//
//
// The one statement of what each op asks of layouts. Assignment solves it, and
// lowering checks it and moves registers by it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_LAYOUTSITES_H
#define TILEWRIGHT_ANALYSIS_LAYOUTSITES_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// How many adjacent values of a `tile.decode` have their bytes in one thread.
inline constexpr int64_t decodedTogether = 8;

/// A tile that an op defines or uses.
struct LayoutPort {
  mlir::Value value;
  /// Null if the op defines the value.
  mlir::OpOperand *use;
  /// From the site's points to the value's. It only moves or drops bits.
  BitMatrix map;
};

/// A group of ports whose layouts all follow from one choice: the operands and
/// the result of an addition, say, or the four faces of a loop-carried value.
struct LayoutSite {
  mlir::Operation *op;
  Box box;
  llvm::SmallVector<LayoutPort, 3> ports;
  /// Set where an instruction leaves no choice.
  std::optional<Layout> fixed;
  /// Bits that no thread may move along.
  Point inRegisters = 0;
  /// Set where each CTA works on its own memory: the steps that CTAs take, with
  /// any zeros at the end left out.
  std::optional<BitMatrix> ctas;

  bool allows(const Layout &layout) const;

  Layout toPort(const Layout &layout, const LayoutPort &port) const;
  /// The site's layout, if that of `port` alone settles it.
  std::optional<Layout> fromPort(const Layout &layout,
                                 const LayoutPort &port) const;
};

/// The terminators in an op's regions count as its own, and have no sites.
llvm::SmallVector<LayoutSite, 1> getLayoutSites(mlir::Operation *op);

/// The ops that make tiles from indices and scalars alone, in program order.
/// They can be computed again wherever, and in whichever layout, they are
/// wanted.
llvm::SetVector<mlir::Operation *> findRecomputable(mlir::Operation *root);

/// Checks that sites describe every op on tiles, so that layouts can be given.
mlir::LogicalResult verifyLayoutSites(mlir::Operation *root);

/// Checks that too, and that every tile has a layout that suits `machine` and
/// its ops.
mlir::LogicalResult verifyLayouts(mlir::Operation *root,
                                  const gpu::Machine &machine);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_LAYOUTSITES_H
