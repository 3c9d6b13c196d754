//===- DeadRows.cpp - Rows of a tile that reach no store ------------------===//
//
// We follow the rows forward through every op that keeps rows apart, and demand
// that each store masks them off by the very same edge.
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/AffineTiles.h"

using namespace mlir;
using namespace tilewright;

namespace {
class RowFollower {
public:
  RowFollower(const Polynomial &edge, AffineTiles &affine)
      : edge(edge), affine(affine) {}

  bool run(Value start, unsigned first) {
    reached.insert({start, first});
    for (size_t i = 0; i < reached.size(); ++i) {
      auto [value, axis] = reached[i];
      for (OpOperand &use : value.getUses())
        if (!follow(use, axis))
          return false;
    }
    return true;
  }

private:
  bool reach(ValueRange values, unsigned axis) {
    for (Value value : values)
      reached.insert({value, axis});
    return true;
  }

  bool carry(scf::ForOp loop, unsigned number, unsigned axis) {
    return edge.isInvariantIn(loop) &&
           reach({loop.getRegionIterArg(number), loop.getResult(number)}, axis);
  }

  bool isMaskedOff(Value mask, unsigned axis) {
    std::optional<BoxMask> box = affine.getMask(mask);
    if (box)
      return llvm::is_contained(box->ends, Edge{axis, edge});
    // Another part of the mask may be anything.
    Operation *op = mask.getDefiningOp();
    if (!isa_and_nonnull<arith::AndIOp>(op) || ++splits > maxSplits)
      return false;
    return isMaskedOff(op->getOperand(0), axis) ||
           isMaskedOff(op->getOperand(1), axis);
  }

  bool follow(OpOperand &use, unsigned axis) {
    Operation *op = use.getOwner();
    unsigned number = use.getOperandNumber();
    if (auto store = dyn_cast<tile::StoreOp>(op))
      return use == store.getValueMutable() &&
             isMaskedOff(store.getMask(), axis);
    if (auto atomic = dyn_cast<tile::AtomicOp>(op))
      return use == atomic.getValueMutable() &&
             isMaskedOff(atomic.getMask(), axis);
    if (auto dot = dyn_cast<tile::DotOp>(op))
      return dot.getType().getRank() == 2 && (number == 2 || axis == number) &&
             reach(dot.getResult(), axis);
    if (auto dot = dyn_cast<tile::DotScaledOp>(op)) {
      if (dot.getType().getRank() != 2)
        return false;
      if (number <= 2)
        return (number == 2 || axis == number) && reach(dot.getResult(), axis);
      return axis == 0 &&
             reach(dot.getResult(), number == 3 && dot.getLhsScale() ? 0 : 1);
    }
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return carry(loop, number - loop.getNumControlOperands(), axis);
    if (isa<scf::YieldOp>(op)) {
      if (auto loop = dyn_cast<scf::ForOp>(op->getParentOp()))
        return carry(loop, number, axis);
      return isa<scf::IfOp>(op->getParentOp()) &&
             reach(op->getParentOp()->getResult(number), axis);
    }
    if (auto reduce = dyn_cast<tile::ReduceOp>(op))
      return reduce.getAxis() != axis &&
             reach(op->getResults(), axis - (axis > reduce.getAxis()));
    if (isa<tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp>(op)) {
      std::optional<unsigned> to = getViewedAxis(op, axis);
      return to && reach(op->getResults(), *to);
    }
    // Assembly may mix neighbours, and a zero in place of data may be a
    // divisor.
    return op->hasTrait<OpTrait::Elementwise>() && isPure(op) &&
           !isa<tile::InlineAsmOp, arith::RemSIOp, arith::RemUIOp>(op) &&
           reach(op->getResults(), axis);
  }

  static constexpr unsigned maxSplits = 64;

  const Polynomial &edge;
  AffineTiles &affine;
  SetVector<std::pair<Value, unsigned>> reached;
  unsigned splits = 0;
};
} // namespace

bool tilewright::isDeadFrom(Value tile, const Edge &edge, AffineTiles &affine) {
  return RowFollower(edge.at, affine).run(tile, edge.axis);
}
