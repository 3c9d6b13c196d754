//===- TensorCopy.cpp - Moves by the tensor copy engine -------------------===//
//
// The engine packs a box densely, row by row, and then swizzles the addresses.
// We grow the largest box whose offsets in the buffer are exactly those.
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/TensorCopy.h"

#include "tilewright/Analysis/MemoryAccesses.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;

static constexpr int64_t mostInBox = 256, mostPixels = 1024, unitBytes = 16;

uint32_t tilewright::getCopyingCtas(const SharedLayout &buffer,
                                    const gpu::Machine &machine) {
  return buffer.ctasIn(buffer.box(), machine.ctaBits).ignoredInputs();
}

/// The largest box that has this swizzle in `layout`, or nothing.
static SmallVector<int64_t, 5> growBox(const SharedLayout &layout,
                                       int64_t bytes, int64_t swizzle,
                                       bool isIm2col) {
  const Box &whole = layout.box();
  SmallVector<int64_t, 5> box(whole.rank(), 1);
  int64_t stride = bytes;
  for (unsigned axis = whole.rank(); axis-- > 0;) {
    bool isRow = axis + 1 == whole.rank();
    int64_t split = whole.coordinate(layout.ctas().outputMask(), axis);
    int64_t extent = split ? std::gcd(whole.extent(axis), split & -split)
                           : whole.extent(axis);
    int64_t most = std::min(extent, isRow && swizzle     ? swizzle / bytes
                                    : !isRow && isIm2col ? mostPixels
                                                         : mostInBox);
    for (int64_t count = 1; count <= most; ++count) {
      int64_t dense = (count - 1) * stride;
      if (swizzle)
        dense ^= (dense >> 7 & (swizzle / unitBytes - 1)) << 4;
      if (layout.offsetOf(axis, count - 1).total() * bytes != dense)
        break;
      if (extent % count == 0 && (!isRow || count * bytes % unitBytes == 0))
        box[axis] = count;
    }
    stride *= box[axis];
    if (isRow && (stride % unitBytes || (swizzle && stride != swizzle)))
      return {};
  }
  // The next box has to start with the same swizzle.
  return llvm::all_of_zip(box, layout.atom().shape(),
                          [&](int64_t extent, int64_t atom) {
                            return !swizzle || extent % atom == 0;
                          }) &&
                 (!swizzle ||
                  layout.atom().numElements() * bytes >= 8 * swizzle)
             ? box
             : SmallVector<int64_t, 5>();
}

static FailureOr<TensorCopy> planBoxes(Operation *op, Value map,
                                       gpu::BufferType type, bool hasOddSlots,
                                       int64_t parts) {
  bool isIm2col = isa<gpu::Im2colMapType>(map.getType());
  const SharedLayout &layout = type.getLayout();
  const Box &whole = layout.box();
  int64_t bytes = tile::getElementBytes(type.getElementType()), volume = 0;
  TensorCopy copy;
  for (unsigned swizzle : {0, 32, 64, 128}) {
    SmallVector<int64_t, 5> box = growBox(layout, bytes, swizzle, isIm2col);
    if (!box.empty() && llvm::product_of(box, int64_t{1}) > volume) {
      volume = llvm::product_of(box, int64_t{1});
      copy.box = box;
      copy.swizzleBytes = swizzle;
    }
  }
  auto isAligned = [&](unsigned axis, int64_t coordinate) {
    SharedOffset offset = layout.offsetOf(axis, coordinate);
    return offset.total() * bytes %
               std::max<int64_t>(tensorCopyAlignment, 8 * copy.swizzleBytes) ==
           0;
  };
  auto refuse = [&] {
    return emitError(op->getLoc(),
                     "the copy engine cannot move this buffer: its rows must "
                     "be multiples of 16 bytes, plain or "
                     "swizzled over 32, 64 or 128, and its boxes and slots "
                     "must start at multiples of 128 bytes");
  };
  if (!volume || hasOddSlots)
    return refuse();

  copy.origins.emplace_back(whole.rank());
  for (unsigned axis = 0; axis < whole.rank(); ++axis) {
    size_t count = copy.origins.size();
    for (int64_t start = copy.box[axis]; start < whole.extent(axis);
         start += copy.box[axis]) {
      if (whole.point(axis, start) & layout.ctas().outputMask())
        continue;
      if (!isAligned(axis, start))
        return refuse();
      for (size_t i = 0; i < count; ++i)
        copy.origins.emplace_back(
            SmallVector<int64_t, 5>(copy.origins[i]))[axis] = start;
    }
  }
  auto *outermost =
      llvm::find_if(copy.box, [](int64_t extent) { return extent > 1; });
  auto axis = static_cast<unsigned>(outermost - copy.box.begin());
  if (parts > 1 && outermost != copy.box.end() && *outermost % parts == 0 &&
      isAligned(axis, *outermost / parts)) {
    *outermost /= parts;
    copy.partAxis = axis;
  }
  return copy;
}

/// `value` in terms of the kernel's parameters, if the launch can work it out.
static std::optional<std::string> spell(Value value, int &budget) {
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)))
    return "(" + std::to_string(constant.getSExtValue()) + ")";
  Operation *op = value.getDefiningOp();
  if (!op)
    return isa<func::FuncOp>(value.getParentBlock()->getParentOp())
               ? std::optional(
                     "$" +
                     std::to_string(cast<BlockArgument>(value).getArgNumber()))
               : std::nullopt;
  if (auto programs = dyn_cast<tile::NumProgramsOp>(op))
    return std::string("grid.") + "xyz"[programs.getAxis()];
  std::string form =
      llvm::TypeSwitch<Operation *, std::string>(op)
          .Case([](arith::AddIOp) { return "({0} + {1})"; })
          .Case([](arith::SubIOp) { return "({0} - {1})"; })
          .Case([](arith::MulIOp) { return "({0} * {1})"; })
          .Case([](arith::DivSIOp) { return "({0} / {1})"; })
          .Case([](arith::RemSIOp) { return "({0} % {1})"; })
          .Case([](arith::MinSIOp) { return "min({0}, {1})"; })
          .Case([](arith::MaxSIOp) { return "max({0}, {1})"; })
          .Case([](tile::AddPtrOp add) {
            return "({0} + {1} * " +
                   std::to_string(tile::getElementBytes(
                       tile::getPointeesType(add.getType()))) +
                   ")";
          })
          .Case<arith::ExtSIOp, arith::TruncIOp, tile::PtrCastOp>(
              [](auto) { return "{0}"; })
          .Default([](Operation *) { return ""; });
  if (form.empty() || --budget < 0)
    return std::nullopt;
  SmallVector<std::string, 2> operands;
  for (Value operand : op->getOperands()) {
    std::optional<std::string> text = spell(operand, budget);
    if (!text)
      return std::nullopt;
    operands.push_back(*text);
  }
  return operands.size() == 1
             ? operands[0]
             : llvm::formatv(form.c_str(), operands[0], operands[1]).str();
}

static launch::ScalarKind getKind(Type element) {
  using enum launch::ScalarKind;
  if (isa<FloatType>(element) && !element.isFloat(8))
    return element.isF16()    ? F16
           : element.isBF16() ? BF16
           : element.isF32()  ? F32
                              : F64;
  return std::array{I8, I16, I32,
                    I64}[llvm::Log2_32(tile::getElementBytes(element))];
}

static std::string getName(Value base) {
  while (isa_and_nonnull<tile::AddPtrOp, tile::PtrCastOp>(base.getDefiningOp()))
    base = base.getDefiningOp()->getOperand(0);
  auto named = dyn_cast<NameLoc>(base.getLoc());
  return named ? named.getName().str() : "a descriptor";
}

/// Adds the map for `copy`, unless `keys` has it already.
static LogicalResult addMap(Operation *op, Value value, TensorCopy &copy,
                            TensorCopies &all,
                            llvm::StringMap<unsigned> &keys) {
  auto made = value.getDefiningOp<gpu::MakeMapOp>();
  std::vector<launch::Expression> fields;
  std::string key;
  for (Value operand :
       made ? made->getOperands() : op->getOperands().take_front(0)) {
    int budget = 48;
    std::optional<std::string> text = spell(operand, budget);
    if (!text)
      break;
    if (operand.getType().isInteger(32))
      *text = "max(" + *text + ", 0)";
    if (operand.getType().isInteger(64))
      *text += " * " + std::to_string(tile::getElementBytes(
                           made.getBase().getType().getPointee()));
    llvm::Expected<launch::Expression> field = launch::Expression::parse(*text);
    if (!field)
      return emitError(op->getLoc(), toString(field.takeError()));
    fields.push_back(*field);
    key += *text + ";";
  }
  if (!made || fields.size() != made->getNumOperands())
    return emitError(op->getLoc(),
                     "the launch builds this descriptor, so its base, shape "
                     "and strides must follow from the "
                     "kernel's arguments by integer arithmetic");
  // Of the reductions on 64 bits, only min and max have a signed form.
  auto store = dyn_cast<gpu::TmaStoreOp>(op);
  std::optional<tile::AtomicKind> combines =
      store ? store.getCombines() : std::nullopt;
  bool isUnsigned = combines && combines != tile::AtomicKind::smin &&
                    combines != tile::AtomicKind::smax &&
                    made.getBase().getType().getPointee().isInteger();
  llvm::raw_string_ostream(key)
      << isUnsigned << made->getAttrDictionary() << made.getBase().getType()
      << copy.swizzleBytes << Builder(op).getDenseI64ArrayAttr(copy.box);
  auto [entry, isNew] = keys.try_emplace(key, all.maps.size());
  copy.map = entry->second;
  if (!isNew)
    return success();

  auto strides =
      fields.begin() + 1 + static_cast<ptrdiff_t>(made.getShape().size());
  std::vector<int64_t> steps = made.getSteps();
  if (!steps.empty()) {
    steps.insert(steps.begin(), 1);
    steps.push_back(1);
  }
  all.maps.push_back({getName(made.getBase()),
                      getKind(made.getBase().getType().getPointee()),
                      fields[0],
                      {fields.begin() + 1, strides},
                      {strides, fields.end()},
                      {copy.box.begin(), copy.box.end()},
                      copy.swizzleBytes,
                      made.getFillsNan(),
                      made.getLower(),
                      made.getUpper(),
                      steps,
                      isUnsigned});
  if (llvm::Error error = all.maps.back().checkStatic())
    return emitError(op->getLoc(), toString(std::move(error)));
  return success();
}

FailureOr<TensorCopies>
tilewright::planTensorCopies(func::FuncOp kernel, const gpu::Machine &machine) {
  TensorCopies all;
  llvm::StringMap<unsigned> keys;
  auto add = [&](auto op, bool multicasts) {
    uint32_t copying =
        multicasts
            ? getCopyingCtas(op.getBuffer().getType().getLayout(), machine)
            : 0;
    gpu::AllocOp alloc = getAlloc(op.getBuffer());
    bool isOdd = alloc && alloc.getSlots() > 1 &&
                 alloc.getType().getBytes() % tensorCopyAlignment;
    FailureOr<TensorCopy> copy =
        planBoxes(op, op.getMap(), op.getBuffer().getType(), isOdd,
                  int64_t{1} << llvm::popcount(copying));
    return failed(copy)
               ? failure()
               : addMap(op, op.getMap(), all.copies[op] = *copy, all, keys);
  };
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    if (auto load = dyn_cast<gpu::TmaLoadOp>(op))
      return add(load, load.getMulticast());
    if (auto copy = dyn_cast<gpu::BoxCopyOp>(op))
      return add(copy, false);
    auto store = dyn_cast<gpu::TmaStoreOp>(op);
    return store ? add(store, false) : success();
  });
  return result.wasInterrupted() ? FailureOr<TensorCopies>() : all;
}

bool tilewright::canCopyBox(Value map, gpu::BufferType buffer) {
  Operation *op = map.getDefiningOp();
  if (!op || buffer.getAlignment() < tensorCopyAlignment)
    return false;
  ScopedDiagnosticHandler silence(op->getContext(),
                                  [](Diagnostic &) { return success(); });
  FailureOr<TensorCopy> copy =
      planBoxes(op, map, buffer, buffer.getBytes() % tensorCopyAlignment, 1);
  TensorCopies all;
  llvm::StringMap<unsigned> keys;
  return succeeded(copy) && succeeded(addMap(op, map, *copy, all, keys));
}
