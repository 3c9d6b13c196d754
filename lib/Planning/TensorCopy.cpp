//===- TensorCopy.cpp - Moves by the tensor copy engine -------------------===//
//
// The engine packs a box densely, row by row, and then swizzles the addresses.
// We grow the largest box whose offsets in the buffer are exactly those.
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/TensorCopy.h"

#include "tilewright/Analysis/MemoryAccesses.h"
#include "tilewright/Planning/BoxMove.h"
#include "tilewright/Planning/LaunchValues.h"

using namespace mlir;
using namespace tilewright;

static constexpr int64_t mostInBox = 256, mostPixels = 1024, unitBytes = 16;

uint32_t tilewright::getCopyingCtas(const SharedLayout &buffer,
                                    const gpu::Machine &machine) {
  return buffer.ctasIn(buffer.box(), machine.ctaBits).ignoredInputs();
}

uint32_t tilewright::getMulticastCtas(gpu::BufferType buffer,
                                      const gpu::Machine &machine) {
  return machine.hasPartner ? 1 : getCopyingCtas(buffer.getLayout(), machine);
}

int64_t tilewright::countBoxBytes(gpu::BoxCopyOp copy) {
  gpu::BufferType type = copy.getBuffer().getType();
  auto map = copy.getMap().getDefiningOp<gpu::MakeMapOp>();
  return type.getLayout().share().numElements() *
         tile::getElementBytes(type.getElementType()) /
         (map && map.getPadsNibbles() ? 2 : 1);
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

/// The base, the extents and the strides in bytes, if the launch can work them
/// out.
static std::optional<std::vector<launch::Expression>>
getFields(gpu::MakeMapOp map) {
  std::vector<launch::Expression> fields;
  for (Value operand : map->getOperands()) {
    std::optional<std::string> text = spellForLaunch(operand);
    if (!text)
      return std::nullopt;
    if (operand.getType().isInteger(32))
      *text = "max(" + *text + ", 0)";
    if (operand.getType().isInteger(64))
      *text += " * " + std::to_string(tile::getElementBytes(
                           map.getBase().getType().getPointee()));
    std::optional<launch::Expression> field =
        llvm::expectedToOptional(launch::Expression::parse(*text));
    if (!field)
      return std::nullopt;
    fields.push_back(*field);
  }
  return fields;
}

bool tilewright::isBuiltByLaunch(gpu::MakeMapOp map) {
  return getFields(map).has_value();
}

/// A load reads its map until it lands. Each that is in flight fills a slot of
/// its own, so a map that a loop builds again needs one more place than those.
static void addBuilt(Operation *op, gpu::MakeMapOp made, launch::TensorMap map,
                     TensorCopy &copy, TensorCopies &all) {
  auto *same = llvm::find_if(all.built, [&](const BuiltMap &other) {
    return other.made == made && other.map.box == map.box &&
           other.map.swizzleBytes == map.swizzleBytes &&
           other.map.isUnsigned == map.isUnsigned;
  });
  copy.isBuilt = true;
  copy.map = same - all.built.begin();
  if (same == all.built.end())
    all.built.push_back({made, std::move(map)});
  if (!made->getParentOfType<LoopLikeOpInterface>())
    return;
  SmallVector<SharedAccess, 2> accesses = getSharedAccesses(op);
  gpu::AllocOp alloc = accesses.empty() ? nullptr : accesses.back().alloc;
  all.built[copy.map].places += alloc ? alloc.getSlots() : 1;
}

/// Adds the map for `copy`, unless it is there already.
static LogicalResult addMap(Operation *op, Value value, TensorCopy &copy,
                            TensorCopies &all,
                            llvm::StringMap<unsigned> &keys) {
  auto made = value.getDefiningOp<gpu::MakeMapOp>();
  std::optional<std::vector<launch::Expression>> known =
      made ? getFields(made) : std::nullopt;
  if (!known && (!made || isa<gpu::Im2colMapType>(made.getType())))
    return emitError(op->getLoc(),
                     "only the launch can build this descriptor, so its base, "
                     "shape and strides must follow from the "
                     "kernel's arguments by integer arithmetic");
  std::vector<launch::Expression> fields = known.value_or(
      std::vector(made->getNumOperands(), launch::Expression::gridExtent(0)));
  // Of the reductions on 64 bits, only min and max have a signed form.
  auto store = dyn_cast<gpu::TmaStoreOp>(op);
  std::optional<tile::AtomicKind> combines =
      store ? store.getCombines() : std::nullopt;
  bool isUnsigned = combines && combines != tile::AtomicKind::smin &&
                    combines != tile::AtomicKind::smax &&
                    made.getBase().getType().getPointee().isInteger();
  size_t rank = made.getShape().size();
  auto strides = fields.begin() + 1 + static_cast<ptrdiff_t>(rank);
  std::vector<int64_t> steps = made.getSteps(),
                       box(copy.box.begin(), copy.box.end());
  if (steps.empty()) {
    box.insert(box.begin(), rank - box.size(), 1);
  } else {
    steps.insert(steps.begin(), 1);
    steps.push_back(1);
  }
  launch::TensorMap map{getName(made.getBase()),
                        getKind(made.getBase().getType().getPointee()),
                        fields[0],
                        {fields.begin() + 1, strides},
                        {strides, fields.end()},
                        box,
                        copy.swizzleBytes,
                        made.getFillsNan(),
                        made.getLower(),
                        made.getUpper(),
                        steps,
                        isUnsigned,
                        made.getChosenBy().value_or("").str()};
  map.isPaddedFP4 = made.getPadsNibbles();
  if (std::vector<int64_t> read = map.address.parameters();
      made.getInferred() && !read.empty())
    map.within = read.front();
  if (llvm::Error error = map.checkStatic())
    return emitError(op->getLoc(), toString(std::move(error)));
  if (!known) {
    addBuilt(op, made, std::move(map), copy, all);
    return success();
  }

  std::string key;
  for (const launch::Expression &field : fields)
    key += field.str() + ";";
  llvm::raw_string_ostream(key)
      << isUnsigned << made->getAttrDictionary() << made.getBase().getType()
      << copy.swizzleBytes << Builder(op).getDenseI64ArrayAttr(box);
  auto [entry, isNew] = keys.try_emplace(key, all.maps.size());
  copy.map = entry->second;
  if (isNew)
    all.maps.push_back(std::move(map));
  return success();
}

int64_t TensorCopies::getScratchOffset(size_t number) const {
  int64_t places = 0;
  for (const BuiltMap &map : ArrayRef(built).take_front(number))
    places += map.places;
  return places * tensorMapBytes;
}

FailureOr<TensorCopies>
tilewright::planTensorCopies(func::FuncOp kernel, const gpu::Machine &machine) {
  TensorCopies all;
  if (machine.target.movesBoxes)
    return all;
  llvm::StringMap<unsigned> keys;
  auto add = [&](auto op, bool multicasts) {
    uint32_t copying =
        multicasts ? getMulticastCtas(op.getBuffer().getType(), machine) : 0;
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
  if (op && gpu::hasMover(op))
    return !llvm::errorToBool(planBoxMove(buffer, false, 0).takeError());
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
