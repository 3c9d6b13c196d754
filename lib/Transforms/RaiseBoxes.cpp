//===- RaiseBoxes.cpp - Find boxes in pointer arithmetic ------------------===//
//
// Expects: the IR is simplified, and still has its hints.
// Ensures: in a kernel whose loop has a large dot, each matrix that is loaded
// for a dot or stored has its pointers marked as a box, or a remark says why
// not.
//
// The map is a window of the tile's own size, which two more axes move to any
// multiple of 16 bytes in all of memory:
//
//     extents  [2^30, 2^30, rows, columns]    strides  [2^34, 16, pitch] bytes
//
// To mask the end of an axis, the box starts that much further into the window,
// and the window that much earlier in memory. So only the pitch has to be known
// to the launch. Offsets and bounds may be any scalars, of any sign.
//===----------------------------------------------------------------------===//

#include "Assumptions.h"
#include "Boxes.h"
#include "tilewright/Analysis/AffineTiles.h"
#include "tilewright/Analysis/Arrays.h"
#include "tilewright/Analysis/Products.h"
#include "tilewright/Planning/LaunchValues.h"
#include "tilewright/Planning/TensorCopy.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright {
#define GEN_PASS_DEF_RAISEBOXES
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

static constexpr int64_t unitBytes = 16, unitBits = 4, stepBits = 30,
                         steps = int64_t{1} << stepBits;

static bool isTermKnown(const Polynomial::Term &term) {
  return llvm::all_of(term.factors, [](Polynomial::Factor factor) {
    return factor.kind == Polynomial::Factor::Scalar &&
           spellForLaunch(factor.value);
  });
}

static bool isKnownToLaunch(const Polynomial &sum) {
  constexpr size_t mostTerms = 4;
  return sum.getTerms().size() <= mostTerms &&
         llvm::all_of(sum.getTerms(), isTermKnown);
}

namespace {
/// The live part of one axis. The lists are empty where it has no bound.
struct Bounds {
  int64_t size = 0;
  SmallVector<Polynomial, 1> starts, ends;
  /// A part of the end that the launch knows, and that leaves whole units.
  Polynomial rest;
};

struct RaisedBox {
  Operation *access;
  Value root, base;
  Polynomial origin, pitch;
  SmallVector<Value, 1> conditions;
  /// The rows, and then the contiguous axis.
  std::array<Bounds, 2> axes;
  bool isTransposed = false;
};

class Recognizer {
public:
  explicit Recognizer(Operation *root) : facts(root), affine(facts) {}

  /// Gives nothing, and sets `reason`, for an access that is no box.
  std::optional<RaisedBox> recognize(Operation *access, Value pointers,
                                     Value mask) {
    std::optional<AffineTile> tile = affine.getTile(pointers);
    if (!tile)
      return decline(
          "its addresses are not a start plus a stride for each axis");
    std::optional<BoxMask> live = affine.getMask(mask);
    if (!live)
      return decline("its mask is not a bound, or two, along each axis");
    SmallVector<Value, 2> roots = findRoots(tile->base);
    if (roots.size() != 1 || !roots[0])
      return decline("its pointers do not come from one argument");
    if (!llvm::is_contained(tile->strides, 1))
      return decline("neither of its axes has a stride of 1");

    RaisedBox box{access, roots[0], tile->base, tile->origin};
    box.isTransposed = tile->strides[1] != 1;
    box.pitch = tile->strides[box.isTransposed];
    box.conditions = live->conditions;
    if (!isKnownToLaunch(box.pitch))
      return decline("its stride does not follow from the kernel's arguments");
    for (const Edge &wrap : tile->wraps) {
      if (!isa<tile::LoadOp>(access) ||
          !isDeadFrom(access->getResult(0), wrap, affine))
        return decline(
            "an index wraps round, and what it then reads may reach a store");
      if (!llvm::is_contained(live->ends, wrap))
        live->ends.push_back(wrap);
    }
    auto along = [&](unsigned axis) -> Bounds & {
      return box.axes[axis ^ box.isTransposed];
    };
    for (unsigned axis : {0, 1})
      along(axis).size = tile::getShape(pointers.getType())[axis];
    for (const Edge &start : live->starts)
      along(start.axis).starts.push_back(start.at);
    for (const Edge &end : live->ends)
      along(end.axis).ends.push_back(end.at);
    return checkBounds(box) && checkAlignment(box, pointers)
               ? std::optional(box)
               : std::nullopt;
  }

  StringRef reason;

private:
  std::nullopt_t decline(StringRef why) {
    reason = why;
    return std::nullopt;
  }

  /// The terms of `sum` that may be no multiples of `unit`.
  Polynomial getRagged(const Polynomial &sum, int64_t unit) const {
    return sum.filtered([&](const Polynomial::Term &term) {
      int64_t known = std::gcd(term.weight % unit, unit);
      for (Polynomial::Factor factor : term.factors)
        if (factor.kind == Polynomial::Factor::Scalar)
          known = std::min(
              unit, known * facts.lookup(factor.value).getDivisibility());
      return known < unit;
    });
  }

  /// Something that leaves the same remainder as `sum`, with scalar sums taken
  /// apart as far as that helps.
  Polynomial getRest(const Polynomial &sum, int64_t unit,
                     unsigned depth = 0) const {
    constexpr unsigned maxDepth = 4;
    Polynomial rest = getRagged(sum, unit), ragged = rest;
    for (const Polynomial::Term &term : ragged.getTerms()) {
      if (depth == maxDepth || term.factors.size() != 1 ||
          term.factors[0].kind != Polynomial::Factor::Scalar)
        continue;
      Operation *op = term.factors[0].value.getDefiningOp();
      if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
        continue;
      Polynomial left(Polynomial::Factor{op->getOperand(0)}),
          right(Polynomial::Factor{op->getOperand(1)});
      Polynomial parts =
          getRest(isa<arith::AddIOp>(op) ? left + right : left - right, unit,
                  depth + 1);
      rest = rest + (parts - Polynomial(term.factors[0])) * term.weight;
    }
    return rest;
  }

  bool checkBounds(const RaisedBox &box) {
    for (const Bounds &axis : box.axes) {
      if (axis.starts.empty())
        continue;
      if (!isa<tile::LoadOp>(box.access))
        decline("its mask has a lower bound that may apply");
      else if (!axis.ends.empty() &&
               (axis.starts.size() > 1 || axis.ends.size() > 1 ||
                !isKnownToLaunch(axis.ends[0] - axis.starts[0])))
        decline("its mask has two bounds whose distance does not follow from "
                "the kernel's arguments");
      else
        continue;
      return false;
    }
    return true;
  }

  bool checkAlignment(RaisedBox &box, Value pointers) {
    AxisFacts known = facts.lookup(pointers);
    int64_t unit = unitBytes / known.unit;
    auto isWhole = [&](const Polynomial &sum) {
      return getRagged(sum, unit).isZero();
    };
    const AxisFacts::Axis &row = known.axes[!box.isTransposed];
    Bounds &columns = box.axes[1];
    reason = "its rows are not known to start at multiples of 16 bytes";
    if (facts.lookup(box.root).getDivisibility() < unitBytes ||
        !llvm::all_of(columns.starts, isWhole) ||
        ((row.contiguity < unit || row.divisibility < unitBytes) &&
         (facts.lookup(box.base).getDivisibility() < unitBytes ||
          !isWhole(box.origin) || !isWhole(box.pitch))))
      return false;

    // The engine clips a load at the element, but a store only at whole units.
    reason = "its rows are not known to end at multiples of 16 bytes";
    if (columns.size % unit)
      return false;
    if (!columns.starts.empty() || llvm::all_of(columns.ends, isWhole))
      return true;
    columns.rest = getRest(columns.ends[0], unit);
    return isa<tile::LoadOp>(box.access) && columns.ends.size() == 1 &&
           isKnownToLaunch(columns.rest);
  }

  AxisFactsAnalysis facts;
  AffineTiles affine;
};

class Marker {
public:
  explicit Marker(const RaisedBox &box)
      : box(box), b(box.access->getLoc(), box.access),
        pointer(cast<tile::PointerType>(box.base.getType())),
        bytes(tile::getElementBytes(pointer.getPointee())) {}

  void mark(bool fillsSlowly) {
    Operation *before = box.access->getPrevNode();
    if (fillsSlowly && isa<tile::LoadOp>(box.access))
      for (const Bounds &axis : box.axes)
        assumeMostlyLive(axis);
    auto [rows, row] = place(box.axes[0]);
    auto [columns, column] = place(box.axes[1]);
    Value pitch = box.pitch.emit(b);
    Value elements = make<arith::SubIOp>(
        box.origin.emit(b),
        make<arith::AddIOp>(make<arith::MulIOp>(row, pitch), column));
    Value offset = make<arith::MulIOp>(elements, number(bytes));
    if (box.base != box.root)
      offset = make<arith::AddIOp>(
          offset,
          make<arith::SubIOp>(make<tile::PtrCastOp>(b.getI64Type(), box.base),
                              make<tile::PtrCastOp>(b.getI64Type(), box.root)));
    auto digit = [&](int64_t shift) {
      return make<arith::AndIOp>(make<arith::ShRUIOp>(offset, number(shift)),
                                 number(steps - 1));
    };
    Value high = digit(unitBits + stepBits), low = digit(unitBits);
    for (Value condition : box.conditions)
      high = make<arith::SelectOp>(condition, high, number(steps));

    auto map = gpu::MakeMapOp::create(
        b, gpu::TiledMapType::get(b.getContext(), 4),
        make<tile::PtrCastOp>(pointer, box.root),
        narrow({number(steps), number(steps), rows, columns}),
        ValueRange{number(steps * unitBytes / bytes), number(unitBytes / bytes),
                   pitch},
        /*fills_nan=*/false, {}, {}, {}, StringAttr(), /*inferred=*/true);
    if (box.isTransposed)
      transposeAccess();
    Value pointers = box.access->getOperand(0);
    auto old = pointers.getDefiningOp<gpu::BoxPointersOp>();
    box.access->setOperand(
        0, gpu::BoxPointersOp::create(b, old ? old.getSource() : pointers, map,
                                      narrow({high, low, row, column}),
                                      ValueRange()));
    for (Operation *op = box.access->getPrevNode(); op != before;)
      if (Operation *made = std::exchange(op, op->getPrevNode());
          isOpTriviallyDead(made))
        made->erase();
  }

private:
  template <typename Op, typename... Arguments>
  Value make(Arguments... arguments) {
    return b.createOrFold<Op>(arguments...);
  }

  Value number(int64_t value) {
    return arith::ConstantIntOp::create(b, value, 64);
  }

  SmallVector<Value> narrow(ArrayRef<Value> values) {
    return llvm::map_to_vector(values, [&](Value value) {
      return make<arith::TruncIOp>(b.getI32Type(), value);
    });
  }

  Value clamp(Value value, int64_t least, int64_t most) {
    return make<arith::MinSIOp>(make<arith::MaxSIOp>(value, number(least)),
                                number(most));
  }

  /// TMA writes zeros several times more slowly than data. So the threads load
  /// an array that fills at most half of a tile, if the grid keeps a GPU busy.
  void assumeMostlyLive(const Bounds &axis) {
    constexpr int busyPrograms = 64;
    if (axis.ends.size() != 1 || !axis.starts.empty())
      return;
    Polynomial known = axis.ends[0].filtered(isTermKnown);
    Value end = known.emit(b);
    APInt fixed;
    std::optional<std::string> extent = spellForLaunch(end);
    if (!extent || (matchPattern(end, m_ConstantInt(&fixed)) &&
                    (fixed.sle(0) || fixed.sgt(axis.size / 2))))
      return;
    assumeAtLaunch(box.access, "pointer-boxes",
                   llvm::formatv("{0} > {1} || {0} <= 0 || grid.x * grid.y * "
                                 "grid.z < {2}",
                                 *extent, axis.size / 2, busyPrograms));
  }

  /// The window's extent along an axis, and where the box starts in it.
  std::pair<Value, Value> place(const Bounds &axis) {
    Value extent = number(axis.size);
    if (!axis.starts.empty()) {
      Value start = (axis.starts[0] * -1).emit(b);
      for (const Polynomial &other : llvm::drop_begin(axis.starts))
        start = make<arith::MinSIOp>(start, (other * -1).emit(b));
      if (axis.ends.empty())
        return {extent, clamp(start, -axis.size, 0)};
      extent = make<arith::MaxSIOp>((axis.ends[0] - axis.starts[0]).emit(b),
                                    number(0));
      assumeAtLaunch(box.access, "pointer-boxes",
                     spellForLaunch(extent).value_or("0") +
                         " <= " + Twine(steps));
      return {extent, clamp(start, -axis.size, steps)};
    }
    int64_t unit = axis.rest.isZero() ? 0 : unitBytes / bytes;
    if (unit) {
      Value rest = make<arith::AddIOp>(
          make<arith::RemSIOp>(axis.rest.emit(b), number(unit)), number(unit));
      extent =
          make<arith::AddIOp>(extent, make<arith::RemSIOp>(rest, number(unit)));
    }
    Value start = number(0);
    for (const Polynomial &end : axis.ends)
      start =
          make<arith::MaxSIOp>(make<arith::SubIOp>(extent, end.emit(b)), start);
    return {extent, make<arith::MinSIOp>(start, number(axis.size + unit))};
  }

  Value transpose(Value value) {
    auto type = cast<RankedTensorType>(value.getType());
    return tile::PermuteOp::create(
        b, type.clone({type.getDimSize(1), type.getDimSize(0)}), value,
        ArrayRef<int32_t>{1, 0});
  }

  /// Makes the contiguous axis the last.
  void transposeAccess() {
    if (auto load = dyn_cast<tile::LoadOp>(box.access))
      load.getOtherMutable().clear();
    for (OpOperand &operand : box.access->getOpOperands())
      operand.set(transpose(operand.get()));
    for (Value result : box.access->getResults()) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointAfter(box.access);
      result.setType(
          tile::getPointeesType(box.access->getOperand(0).getType()));
      Value back = transpose(result);
      result.replaceAllUsesExcept(back, back.getDefiningOp());
    }
  }

  const RaisedBox &box;
  ImplicitLocOpBuilder b;
  tile::PointerType pointer;
  int64_t bytes;
};
} // namespace

/// Only these can take an asynchronous instruction, which reads its operands
/// from where the engine puts them. A thin one takes it if it is transposed.
static bool isLarge(Operation *op, scf::ForOp loop) {
  constexpr int64_t leastRows = 64;
  if (!isa<tile::DotOp, tile::DotScaledOp>(op))
    return false;
  Type input = getElementTypeOrSelf(op->getOperand(0));
  ArrayRef<int64_t> shape = tile::getShape(op->getResult(0).getType());
  return shape.size() == 2 && !input.isF64() &&
         (!input.isF32() ||
          cast<tile::DotOp>(op).getPrecision() != tile::Precision::ieee) &&
         (2 * shape[0] > leastRows ||
          (2 * shape[1] > leastRows && !chainsProducts(loop)));
}

static bool feedsDot(tile::LoadOp load) {
  SetVector<Value> reached;
  reached.insert(load);
  bool isInLoop = load->getParentOfType<scf::ForOp>();
  for (size_t i = 0; i < reached.size(); ++i) {
    for (OpOperand &use : reached[i].getUses()) {
      Operation *user = use.getOwner();
      if (tile::isFactor(use))
        return true;
      if (isa<tile::PermuteOp>(user) ||
          (isInLoop && (user->hasTrait<OpTrait::Elementwise>() ||
                        isa<tile::JoinOp, tile::ReshapeOp>(user))))
        reached.insert_range(user->getResults());
    }
  }
  return false;
}

static bool isCandidate(Operation *op) {
  if (!isa<tile::LoadOp, tile::StoreOp>(op))
    return false;
  Value pointers = op->getOperand(0);
  ArrayRef<int64_t> shape = tile::getShape(pointers.getType());
  if (shape.size() != 2 || llvm::is_contained(shape, 1) ||
      isa<tile::PointerType>(
          getElementTypeOrSelf(tile::getPointeesType(pointers.getType()))))
    return false;
  if (auto box = pointers.getDefiningOp<gpu::BoxPointersOp>())
    if (auto map = box.getMap().getDefiningOp<gpu::MakeMapOp>();
        !map || isBuiltByLaunch(map))
      return false;
  auto load = dyn_cast<tile::LoadOp>(op);
  return !load || (!load.getIsVolatile() && feedsDot(load));
}

namespace {
struct RaiseBoxes : tilewright::impl::RaiseBoxesBase<RaiseBoxes> {
  using Base::Base;

  void runOnOperation() override {
    bool isWorthwhile = false;
    getOperation().walk([&](Operation *op) {
      auto loop = op->getParentOfType<scf::ForOp>();
      isWorthwhile |= loop && isLarge(op, loop);
    });
    if (!isWorthwhile)
      return;
    Recognizer recognizer(getOperation());
    SmallVector<RaisedBox, 0> boxes;
    getOperation().walk([&](Operation *op) {
      if (!isCandidate(op) || (forMover && isa<tile::StoreOp>(op)))
        return;
      auto load = dyn_cast<tile::LoadOp>(op);
      Value other = load ? load.getOther() : nullptr;
      std::optional<RaisedBox> box;
      if (other && !matchPattern(other, m_Zero()) &&
          !matchPattern(other, m_PosZeroFloat()))
        recognizer.reason = "its 'other' is not zero";
      else
        box = recognizer.recognize(op, op->getOperand(0),
                                   load ? load.getMask()
                                        : cast<tile::StoreOp>(op).getMask());
      if (box && forMover && llvm::any_of(box->axes, [](const Bounds &axis) {
            return !axis.starts.empty();
          })) {
        box.reset();
        recognizer.reason = "its mask has a lower bound that may apply";
      }
      if (box)
        boxes.push_back(std::move(*box));
      else if (!op->getOperand(0).getDefiningOp<gpu::BoxPointersOp>())
        emitRemark(op->getLoc(), forMover ? "TDM" : "TMA")
            << " does not make this " << (load ? "load: " : "store: ")
            << recognizer.reason;
    });
    for (const RaisedBox &box : boxes)
      Marker(box).mark(!forMover);
  }
};
} // namespace
