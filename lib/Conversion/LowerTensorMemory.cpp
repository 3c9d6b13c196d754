//===- LowerTensorMemory.cpp - Tensor memory and its products -------------===//
//
// A buffer there is an i32, with a lane in its upper half and a column in its
// lower. Every op has the fences that tie it to the threads' synchronisation,
// whichever that is.
//===----------------------------------------------------------------------===//

#include "Positions.h"
#include "tilewright/Dialect/TileGPU/TensorMemory.h"

#include "llvm/ADT/TypeSwitch.h"

#include <map>

using namespace mlir;
using namespace tilewright;

static gpu::BufferType getType(Value buffer) {
  return cast<gpu::BufferType>(buffer.getType());
}

/// Columns are taken in powers of two.
static int64_t countColumns(func::FuncOp kernel) {
  constexpr uint64_t leastColumns = 32;
  auto used = kernel->getParentOp()->getAttrOfType<IntegerAttr>(
      gpu::tensorColumnsAttrName);
  return static_cast<int64_t>(llvm::PowerOf2Ceil(std::max(
      leastColumns, used ? used.getValue().getLimitedValue(INT16_MAX) : 0)));
}

static void inFirstWarp(Lowering &lowering, Value isFirst,
                        function_ref<void()> body) {
  lowering.b.when(isFirst, [&] {
    body();
    return Values();
  });
}

static Value isFirstWarpOfCta(Lowering &lowering) {
  CodeBuilder &b = lowering.b;
  Value warp = lowering.emitter->uniform(b.with<LLVM::LShrOp>(
      lowering.emitter->threadId(), lowering.machine.target.laneBits()));
  return b.compare(LLVM::ICmpPredicate::eq, warp, 0);
}

void tilewright::takeTensorMemory(Lowering &lowering, func::FuncOp kernel) {
  auto all = kernel.getOps<gpu::HoldTensorMemoryOp>();
  if (all.empty())
    return;
  gpu::HoldTensorMemoryOp hold = *all.begin();
  const gpu::Machine &machine = lowering.machine;
  if (countColumns(kernel) > machine.target.tensorColumns ||
      (hold.getPair() && !machine.ctaBits))
    return lowering.refuse(hold, "needs more columns or CTAs than there are");
  Emitter &emitter = *lowering.emitter;
  lowerShared(lowering, hold.getNote().getDefiningOp());
  SharedAddress note{lowering.getScalar(hold.getNote()), 0};
  lowering.isPaired = hold.getPair();
  inFirstWarp(lowering, isFirstWarpOfCta(lowering), [&] {
    lowering.units->allocateColumns(note, countColumns(kernel), hold.getPair());
  });
  lowering.units->fenceTensors(/*isBefore=*/true);
  if (hold.getPair())
    lowering.units->clusterBarrier(gpu::Publishes::shared);
  else
    emitter.barrier(0, 0);
  lowering.units->fenceTensors(/*isBefore=*/false);
  lowering.tensorMemory = emitter.uniform(emitter.loadShared(
      SharedCopy::Vector, note, nullptr, lowering.b.i32(0))[0]);
}

void tilewright::returnTensorMemory(Lowering &lowering, func::FuncOp kernel) {
  if (!lowering.tensorMemory)
    return;
  finishProducts(lowering);
  // All warps meet at the end of their roles, and the other roles' then exit.
  Operation *last = kernel.front().getTerminator()->getPrevNode();
  while (isa<gpu::FreeOp>(last))
    last = last->getPrevNode();
  if (!isa<gpu::RolesOp>(last)) {
    if (lowering.isPaired)
      lowering.units->clusterBarrier(gpu::Publishes::shared);
    else
      lowering.synchronizeCta();
  }
  lowering.units->fenceTensors(/*isBefore=*/false);
  inFirstWarp(lowering, isFirstWarpOfCta(lowering), [&] {
    lowering.units->freeColumns(lowering.tensorMemory, countColumns(kernel));
  });
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

/// Gives the first point of each of this thread's cells, in the runs' order.
static SmallVector<Point> findCells(Lowering &lowering, Value buffer,
                                    const Layout &layout, bool isStore,
                                    TensorCells &cells) {
  constexpr int64_t longestRun = 64, quarterShift = 21;
  CodeBuilder &b = lowering.b;
  gpu::TensorPlacement placement(getType(buffer));
  const Box &box = layout.box();
  auto getColumn = [&](Point point) {
    return placement.columnOf(box.coordinate(point, 0),
                              box.coordinate(point, 1));
  };
  SmallVector<int64_t> weights = {1 << quarterShift, 2 << quarterShift};
  for (Point step : llvm::drop_begin(layout.warps(), 2))
    weights.push_back(getColumn(step));
  cells.address =
      b.make<LLVM::AddOp>(lowering.getScalar(buffer),
                          b.weigh(weights, lowering.getUniformWarpId()));
  if (placement.isHalf())
    cells.secondHalf = getColumn(layout.lanes()[4]);

  int64_t columns =
      isStore ? placement.storedColumns() : placement.padded().extent(1);
  std::map<int64_t, Point> points;
  forEachPoint(layout.registerMask() & ~box.point(1, placement.perCell() - 1),
               [&](Point point) {
                 if (box.coordinate(point, 0) < placement.padded().extent(0) &&
                     box.coordinate(point, 1) < columns)
                   points[getColumn(point)] = point;
               });
  for (auto next = points.begin(); next != points.end();) {
    int64_t length = 1;
    while (length < longestRun && points.contains(next->first + length))
      ++length;
    length = static_cast<int64_t>(llvm::bit_floor<uint64_t>(length));
    cells.runs.emplace_back(next->first, length);
    std::advance(next, length);
  }
  return llvm::to_vector(llvm::make_second_range(points));
}

static void lower(Lowering &lowering, gpu::TensorLoadOp load) {
  CodeBuilder &b = lowering.b;
  const Layout &layout = lowering.getLayout(load);
  TensorCells cells;
  SmallVector<Point> points =
      findCells(lowering, load.getBuffer(), layout, /*isStore=*/false, cells);
  lowering.units->fenceTensors(/*isBefore=*/false);
  Values words = lowering.units->loadCells(cells);
  lowering.units->fenceTensors(/*isBefore=*/true);

  int64_t perCell =
      std::min(gpu::TensorPlacement(load.getBuffer().getType()).perCell(),
               layout.box().span(1));
  Values result(layout.numRegisters());
  for (auto [first, word] : llvm::zip(points, words)) {
    Values elements = b.unpack(word, CodeBuilder::lowerElement(load.getType()));
    for (int64_t i = 0; i < perCell; ++i)
      result[layout.registerOf(first | layout.box().point(1, i))] = elements[i];
  }
  lowering.define(
      load, [&](Point point) { return result[layout.registerOf(point)]; });
}

static void lower(Lowering &lowering, gpu::TensorStoreOp store) {
  CodeBuilder &b = lowering.b;
  Value tile = store.getValue();
  const Layout &layout = lowering.getLayout(tile);
  TensorCells cells;
  Value zero = b.zero(CodeBuilder::lowerElement(tile.getType()));
  int64_t perCell =
      std::min(gpu::TensorPlacement(store.getBuffer().getType()).perCell(),
               layout.box().span(1));
  Values words;
  for (Point first : findCells(lowering, store.getBuffer(), layout,
                               /*isStore=*/true, cells)) {
    Values elements;
    for (int64_t i = 0; i < perCell; ++i) {
      Point point = first | layout.box().point(1, i);
      elements.push_back(layout.box().isLive(point)
                             ? lowering.get(tile)[layout.registerOf(point)]
                             : zero);
    }
    words.push_back(b.resize(b.pack(elements)[0], 32));
  }
  // Each quarter has its own copy of scales, so only later warps stand aside.
  Value predicate = lowering.getPredicate(store.getPredicate());
  if (uint32_t copying = layout.warps().ignoredInputs() & ~3U)
    predicate = b.both(
        predicate,
        b.compare(LLVM::ICmpPredicate::eq,
                  b.with<LLVM::AndOp>(lowering.getUniformWarpId(), copying),
                  0));
  b.when(predicate, [&] {
    lowering.units->fenceTensors(/*isBefore=*/false);
    lowering.units->storeCells(cells, words);
    lowering.units->fenceTensors(/*isBefore=*/true);
    return Values();
  });
}

//===----------------------------------------------------------------------===//
// What one thread starts
//===----------------------------------------------------------------------===//

/// Runs `body` in the one thread, which a pair has in its even CTA.
static void asLeader(Lowering &lowering, Value predicate,
                     function_ref<void()> body) {
  CodeBuilder &b = lowering.b;
  Value isWanted =
      b.both(b.both(lowering.isFirstWarp(), lowering.getPredicate(predicate)),
             lowering.isFirstCta(lowering.isPaired ? 1 : 0));
  inFirstWarp(lowering, isWanted, [&] {
    inFirstWarp(lowering, lowering.emitter->electLane(), [&] {
      lowering.units->fenceTensors(/*isBefore=*/false);
      body();
    });
  });
}

static int64_t getBytes(Value buffer, unsigned axis, int64_t coordinate) {
  gpu::BufferType type = getType(buffer);
  return type.getLayout().offsetOf(axis, coordinate).total() *
         tile::getElementBytes(type.getElementType());
}

/// `depthAxis` is that of K.
static MatrixView getView(Lowering &lowering, Value buffer,
                          unsigned depthAxis) {
  gpu::BufferType type = getType(buffer);
  Value start =
      lowering.b.bitcast(lowering.getScalar(buffer), lowering.b.getI32Type());
  if (type.isInTensorMemory())
    return {start, /*isContiguousAlongK=*/true};
  gpu::OperandWalk walk = *gpu::getOperandWalk(type);
  const Box &atom = type.getLayout().atom();
  unsigned across = walk.contiguousAxis, down = 1 - across;
  return {start, across == depthAxis, walk.rowBytes,
          getBytes(buffer, down, atom.extent(down)),
          getBytes(buffer, across, atom.extent(across))};
}

static void copy(Lowering &lowering, Value source, Value target) {
  gpu::BufferType type = getType(target);
  gpu::TensorPlacement placement(type);
  bool areScales = type.getPlace() == gpu::Place::scales;
  Box share = type.getLayout().share();
  int64_t step = areScales ? gpu::chunkScales
                           : gpu::tensorStepBytes /
                                 tile::getElementBytes(type.getElementType());
  SmallVector<std::pair<int64_t, int64_t>> steps;
  for (int64_t row = 0; row < share.extent(0); row += gpu::tensorLanes)
    for (int64_t column = 0; column < share.extent(1); column += step)
      steps.emplace_back(placement.columnOf(row, column),
                         getBytes(source, 0, row) +
                             getBytes(source, 1, column));
  // A chunk is 32 rows of 16 bytes, with no swizzle.
  constexpr int64_t rowBytes = 16;
  MatrixView view =
      areScales ? MatrixView{lowering.b.bitcast(lowering.getScalar(source),
                                                lowering.b.getI32Type()),
                             true, rowBytes, 8 * rowBytes, 0}
                : getView(lowering, source, 1);
  lowering.units->copyToCells(lowering.getScalar(target), view, areScales,
                              steps);
}

static void commit(Lowering &lowering, SharedAddress barrier,
                   ArrayRef<int32_t> copying = {}) {
  SmallVector<uint32_t> masks;
  uint32_t pair = lowering.isPaired ? 1 : 0,
           all = (1U << lowering.machine.ctaBits) - 1;
  for (int32_t mask : copying)
    if (mask & all)
      masks.push_back((mask & all) | pair);
  if (masks.empty() && pair)
    masks.push_back(pair);
  lowering.units->arriveAfterTensors(
      barrier, masks.empty() ? nullptr : lowering.getReceivers(masks));
}

static TensorMma describe(Lowering &lowering, gpu::TensorMmaOp mma) {
  gpu::TensorMmaShape shape(mma);
  Value lhs = mma.getLhs(), rhs = mma.getRhs();
  gpu::BufferType acc = mma.getAcc().getType();
  TensorMma all{.lhsElement = getType(lhs).getElementType(),
                .rhsElement = getType(rhs).getElementType(),
                .accElement = acc.getElementType(),
                .rows = shape.rows,
                .scalesPerStep = shape.scalesPerStep,
                .lhs = getView(lowering, lhs, 1),
                .rhs = getView(lowering, rhs, 0),
                .isLhsInTensorMemory = getType(lhs).isInTensorMemory(),
                .acc = lowering.getScalar(mma.getAcc()),
                .accumulates = lowering.getPredicate(mma.getAccumulates())};
  if (shape.scalesPerStep) {
    all.scaleElement = getType(mma.getScales()[0]).getElementType();
    all.lhsScales = lowering.getScalar(mma.getScales()[0]);
    all.rhsScales = lowering.getScalar(mma.getScales()[1]);
  }
  auto getColumn = [](Value buffer, int64_t row, int64_t column) {
    return gpu::TensorPlacement(getType(buffer)).columnOf(row, column);
  };
  int64_t depth = gpu::tensorStepBytes / tile::getElementBytes(all.rhsElement);
  for (int64_t step = 0; step < shape.depthBytes / gpu::tensorStepBytes; ++step)
    for (int64_t row = 0; row < acc.getLayout().share().extent(0);
         row += shape.rows)
      for (int64_t column = 0; column < shape.columns;
           column += gpu::mostTensorColumns) {
        int64_t k = step * depth, scale = step * shape.scalesPerStep;
        all.steps.push_back(
            {.columns =
                 std::min(gpu::mostTensorColumns, shape.columns - column),
             .acc = getColumn(mma.getAcc(), row, column),
             .lhs = all.isLhsInTensorMemory
                        ? getColumn(lhs, row, k)
                        : getBytes(lhs, 0, row) + getBytes(lhs, 1, k),
             .rhs = getBytes(rhs, 0, k) + getBytes(rhs, 1, column),
             .firstScale = scale % gpu::chunkScales,
             .isFirst = step == 0});
        if (shape.scalesPerStep) {
          all.steps.back().lhsScales =
              getColumn(mma.getScales()[0], row, scale);
          all.steps.back().rhsScales =
              getColumn(mma.getScales()[1], column, scale);
        }
      }
  return all;
}

static void waitForProducts(Lowering &lowering, unsigned pending) {
  inFirstWarp(lowering, lowering.isFirstWarp(),
              [&] { lowering.products->wait(pending); });
}

/// The first warp's lanes have all seen a phase before the next one can end.
static void closeGroup(Lowering &lowering) {
  SharedAddress barrier = lowering.products->getOpen();
  lowering.emitter->warpBarrier();
  asLeader(lowering, nullptr, [&] { commit(lowering, barrier); });
  lowering.products->close();
}

void tilewright::finishProducts(Lowering &lowering) {
  // A pair's last group is always waited for, and no commit follows it.
  if (!lowering.products || lowering.isPaired)
    return;
  closeGroup(lowering);
  waitForProducts(lowering, 0);
}

static void lower(Lowering &lowering, gpu::TensorMmaOp mma) {
  if (!mma.getManual() && !lowering.products)
    return lowering.refuse(
        mma, "has no mbarrier; run --tile-gpu-hold-tensor-memory first");
  asLeader(lowering, mma.getPredicate(), [&] {
    for (auto [source, scales] : llvm::zip(mma.getSources(), mma.getScales()))
      copy(lowering, source, scales);
    lowering.units->multiplyInCells(describe(lowering, mma));
  });
  if (mma.getManual())
    return;
  closeGroup(lowering);
  waitForProducts(lowering, lowering.products->size() - 1);
}

static void lower(Lowering &lowering, gpu::TensorCopyOp op) {
  asLeader(lowering, nullptr,
           [&] { copy(lowering, op.getSource(), op.getBuffer()); });
}

static void lower(Lowering &lowering, gpu::TensorCommitOp op) {
  asLeader(lowering, op.getPredicate(), [&] {
    commit(lowering, {lowering.getScalar(op.getBarrier()), 0}, op.getCopying());
  });
}

static void lower(Lowering &lowering, gpu::CountProductsOp count) {
  const GroupCounter &products =
      lowering.products.emplace(lowering, count.getRing());
  for (unsigned slot = 0; slot < products.size(); ++slot)
    lowering.units->initMbarrier(products.get(lowering.b.i32(slot)), 1,
                                 lowering.elect());
  lowering.emitter->warpBarrier();
}

static Value locate(Lowering &lowering, Operation *op) {
  CodeBuilder &b = lowering.b;
  if (auto alloc = dyn_cast<gpu::AllocOp>(op))
    return b.with<LLVM::AddOp>(
        lowering.tensorMemory,
        static_cast<int64_t>(alloc.getOffset().value_or(0)) / gpu::cellBytes);
  Value source = lowering.getScalar(op->getOperand(0));
  gpu::TensorPlacement placement(getType(op->getOperand(0)));
  if (auto slice = dyn_cast<gpu::BufferSliceOp>(op))
    return b.with<LLVM::AddOp>(source,
                               placement.columnOf(0, slice.getOrigin()[1]));
  auto slot = dyn_cast<gpu::SlotOp>(op);
  return slot ? b.make<LLVM::AddOp>(
                    source, b.with<LLVM::MulOp>(getSlotNumber(lowering, slot),
                                                placement.numColumns()))
              : source;
}

bool tilewright::lowerTensorMemory(Lowering &lowering, Operation *op) {
  auto made = op->getNumResults() == 1
                  ? dyn_cast<gpu::BufferType>(op->getResultTypes()[0])
                  : nullptr;
  bool isBuffer = made && made.isInTensorMemory();
  if (!isBuffer && !(lowering.products && isa<gpu::MmaWaitOp>(op)) &&
      !isa<gpu::TensorLoadOp, gpu::TensorStoreOp, gpu::TensorCopyOp,
           gpu::TensorMmaOp, gpu::TensorCommitOp, gpu::CountProductsOp,
           gpu::HoldTensorMemoryOp>(op))
    return false;
  if (!lowering.tensorMemory) {
    lowering.refuse(op, "has no tensor memory; run "
                        "--tile-gpu-hold-tensor-memory first");
    return true;
  }
  if (isBuffer)
    lowering.set(op->getResult(0), {locate(lowering, op)});
  llvm::TypeSwitch<Operation *>(op)
      .Case<gpu::TensorLoadOp, gpu::TensorStoreOp, gpu::TensorCopyOp,
            gpu::TensorMmaOp, gpu::TensorCommitOp, gpu::CountProductsOp>(
          [&](auto typed) { lower(lowering, typed); })
      .Case([&](gpu::MmaWaitOp wait) {
        waitForProducts(lowering, wait.getPending());
        for (auto [value, result] :
             llvm::zip(wait.getValues(), wait.getResults()))
          lowering.set(result, Values(lowering.get(value)));
      });
  return true;
}
