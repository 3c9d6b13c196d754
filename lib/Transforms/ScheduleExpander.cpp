//===- ScheduleExpander.cpp - Rewrite a loop by its schedule --------------===//
//
// The new loop has the old one's trips, and in trip `t` an op with lead `d`
// works for iteration `t + d`. A prologue runs the trips before the first. No
// epilogue is needed: ops that run past the last iteration are masked off, and
// their values reach nothing.
//
// A value that crosses from one lead to a lower one goes round a ring. Buffers
// become slots, indexed by one counter for each ring size. Registers become a
// chain of carried values, unless the tile is cheap to compute again.
//
//===----------------------------------------------------------------------===//

#include "ScheduleExpander.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;

namespace {
class Expander {
public:
  Expander(scf::ForOp loop, const Schedule &schedule)
      : loop(loop), schedule(schedule), loc(loop.getLoc()), before(loop),
        inside(loop.getContext()) {}

  void run() {
    zero = arith::ConstantIntOp::create(before, loc, 0, 32);
    for (auto [alloc, slots] : schedule.rings)
      rings[alloc] =
          gpu::AllocOp::create(before, alloc.getLoc(), alloc.getType(), slots);
    emitPrologue();
    SmallVector<Value> results = emitLoop();
    for (auto [alloc, slots] : schedule.rings)
      gpu::FreeOp::create(before, alloc.getLoc(), rings[alloc]);
    for (auto [old, result] : llvm::zip(loop.getResults(), results))
      if (result)
        old.replaceAllUsesWith(result);
    loop.erase();
  }

private:
  /// A value of the old loop, for some iteration or lead.
  using Version = std::pair<Value, unsigned>;

  bool isInvariant(Value value) {
    return value.getParentBlock() != loop.getBody();
  }

  Value constant(OpBuilder &builder, int64_t value) {
    return arith::ConstantOp::create(
        builder, loc, builder.getIntegerAttr(loop.getStep().getType(), value));
  }

  Value advance(OpBuilder &builder, Value index, unsigned steps) {
    Value distance = builder.createOrFold<arith::MulIOp>(
        loc, loop.getStep(), constant(builder, steps));
    return builder.createOrFold<arith::AddIOp>(loc, index, distance);
  }

  /// Whether the iteration `steps` after that of `index`, which exists, does
  /// too. Dividing, unlike multiplying the step, cannot overflow.
  Value existsAfter(OpBuilder &builder, Value index, unsigned steps) {
    Value last = arith::SubIOp::create(builder, loc, loop.getUpperBound(),
                                       constant(builder, 1));
    Value room = builder.createOrFold<arith::DivUIOp>(
        loc, builder.createOrFold<arith::SubIOp>(loc, last, index),
        constant(builder, steps));
    return arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::uge, room,
                                 loop.getStep());
  }

  /// `exists` joins the part of a mask that changes from trip to trip. That is
  /// often one bound along K, which all of a thread's vectors share.
  Value both(OpBuilder &builder, Value mask, Value exists) {
    auto parts = mask.getDefiningOp<arith::AndIOp>();
    auto changes = [&](Value part) {
      return part.getParentBlock() == builder.getInsertionBlock();
    };
    if (!parts || changes(parts.getLhs()) == changes(parts.getRhs()))
      return arith::AndIOp::create(builder, loc, mask, exists);
    unsigned changing = changes(parts.getRhs());
    return arith::AndIOp::create(
        builder, loc, parts.getOperand(1 - changing),
        both(builder, parts.getOperand(changing), exists));
  }

  /// Clones `op`. Its accesses to global memory happen only if `exists`.
  Operation *clone(OpBuilder &builder, Operation *op, Value exists,
                   function_ref<Value(Value)> lookup) {
    IRMapping mapping;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (!isInvariant(operand))
          mapping.map(operand, lookup(operand));
    });
    auto restrict = [&](auto access) {
      Value mask = exists;
      Type type = tile::getMaskType(access.getPointer().getType());
      OpBuilder here(access);
      if (type != mask.getType())
        mask = tile::SplatOp::create(here, loc, type, mask);
      if (Value own = access.getMask())
        mask = both(here, own, mask);
      access.getMaskMutable().assign(mask);
    };
    Operation *copy = builder.clone(*op, mapping);
    if (auto load = dyn_cast<tile::LoadOp>(copy); load && exists)
      restrict(load);
    if (auto async = dyn_cast<gpu::AsyncCopyOp>(copy); async && exists)
      restrict(async);
    if (auto box = dyn_cast<gpu::BoxCopyOp>(copy); box && exists) {
      OpBuilder here(box);
      box.getPredicateMutable().assign(
          box.getPredicate()
              ? arith::AndIOp::create(here, loc, box.getPredicate(), exists)
              : exists);
    }
    if (exists)
      op->walk([&](Operation *inner) {
        // Inside the loop, a real iteration has used an invariant divisor.
        if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(
                inner) &&
            (&builder == &before || !isInvariant(inner->getOperand(1)) ||
             inner != op))
          guardDivisor(mapping.lookup(inner), exists);
      });
    return copy;
  }

  /// An iteration that does not exist divides by one. Dividing by zero is
  /// undefined, so LLVM could conclude that the iteration exists.
  static void guardDivisor(Operation *division, Value exists) {
    Value divisor = division->getOperand(1);
    if (matchPattern(divisor, m_NonZero()))
      return;
    OpBuilder builder(division);
    Value one = arith::ConstantOp::create(
        builder, division->getLoc(), builder.getOneAttr(divisor.getType()));
    division->setOperand(1, arith::SelectOp::create(builder, division->getLoc(),
                                                    exists, divisor, one));
  }

  static void record(DenseMap<Version, Value> &versions, Operation *old,
                     Operation *copy, unsigned number) {
    for (auto [from, to] : llvm::zip(old->getResults(), copy->getResults()))
      versions[{from, number}] = to;
  }

  //===--------------------------------------------------------------------===//
  // The prologue
  //===--------------------------------------------------------------------===//

  Value inPrologue(Value value, unsigned iteration) {
    if (isInvariant(value))
      return value;
    if (Value known = early.lookup({value, iteration}))
      return known;
    Value result;
    if (value == loop.getInductionVar()) {
      result = advance(before, loop.getLowerBound(), iteration);
    } else if (gpu::AllocOp ring = rings.lookup(value)) {
      result = gpu::SlotOp::create(before, loc, ring, zero,
                                   iteration % ring.getSlots());
    } else {
      auto carried = cast<BlockArgument>(value);
      result = iteration == 0
                   ? loop.getTiedLoopInit(carried)->get()
                   : inPrologue(loop.getTiedLoopYieldedValue(carried)->get(),
                                iteration - 1);
    }
    return early[{value, iteration}] = result;
  }

  void emitPrologue() {
    Value runs =
        arith::CmpIOp::create(before, loc, arith::CmpIPredicate::slt,
                              loop.getLowerBound(), loop.getUpperBound());
    SmallVector<Value> exists = {runs};
    for (unsigned iteration = 1; iteration < schedule.maxLead(); ++iteration)
      exists.push_back(arith::AndIOp::create(
          before, loc, runs,
          existsAfter(before, loop.getLowerBound(), iteration)));

    for (unsigned tripsLeft = schedule.maxLead(); tripsLeft > 0; --tripsLeft) {
      for (Operation *op : schedule.order) {
        if (schedule.leads.lookup(op) < tripsLeft)
          continue;
        unsigned iteration = schedule.leads.lookup(op) - tripsLeft;
        Operation *copy =
            clone(before, op, exists[iteration],
                  [&](Value value) { return inPrologue(value, iteration); });
        record(early, op, copy, iteration);
      }
    }
  }

  //===--------------------------------------------------------------------===//
  // The loop
  //===--------------------------------------------------------------------===//

  /// Adds a carried value. `next` is asked for once the body is complete.
  BlockArgument carry(Value start, std::function<Value()> next) {
    starts.push_back(start);
    nexts.push_back(std::move(next));
    return body->addArgument(start.getType(), loc);
  }

  /// What `value`, as its own lead computes it, was `age` trips ago.
  Value delayed(Value value, unsigned age) {
    unsigned lead = schedule.leadOf(value);
    if (age == 0)
      return inLoop(value, lead);
    Value &link = chains[{value, age}];
    if (!link)
      link = carry(inPrologue(value, lead - age),
                   [=, this] { return delayed(value, age - 1); });
    return link;
  }

  Value getCounter(unsigned slots) {
    Value &counter = counters[slots];
    if (!counter)
      counter = carry(zero, [=, this]() -> Value {
        return gpu::NextSlotOp::create(inside, loc, counters[slots], slots);
      });
    return counter;
  }

  /// Whether `value` follows from the index and loop invariants by arithmetic.
  /// Scalars that do not can be carried at little cost.
  bool isRecomputable(Value value) {
    if (isInvariant(value) || value == loop.getInductionVar())
      return true;
    if (auto known = recomputable.find(value); known != recomputable.end())
      return known->second;
    Operation *op = value.getDefiningOp();
    bool result = op && isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
                  llvm::all_of(op->getOperands(), [&](Value operand) {
                    return isRecomputable(operand) || isa<tile::SplatOp>(op);
                  });
    return recomputable[value] = result;
  }

  Value inLoop(Value value, unsigned lead) {
    if (isInvariant(value))
      return value;
    if (Value known = current.lookup({value, lead}))
      return known;
    if (value == loop.getInductionVar())
      return current[{value, lead}] =
                 advance(inside, body->getArgument(0), lead);
    if (gpu::AllocOp ring = rings.lookup(value))
      return gpu::SlotOp::create(inside, loc, ring, getCounter(ring.getSlots()),
                                 lead % ring.getSlots());
    if (!isRecomputable(value))
      return delayed(value, schedule.leadOf(value) - lead);
    emit(value.getDefiningOp(), lead);
    return current[{value, lead}];
  }

  void emit(Operation *op, unsigned lead) {
    if (lead && !existsAhead.contains(lead))
      existsAhead[lead] = existsAfter(inside, body->getArgument(0), lead);
    Operation *copy = clone(inside, op, existsAhead.lookup(lead),
                            [&](Value value) { return inLoop(value, lead); });
    record(current, op, copy, lead);
  }

  /// Returns what stands for each of the old loop's results that has a use.
  SmallVector<Value> emitLoop() {
    Region region;
    body = &region.emplaceBlock();
    body->addArgument(loop.getInductionVar().getType(), loc);
    inside.setInsertionPointToStart(body);
    for (BlockArgument old : loop.getRegionIterArgs()) {
      unsigned lead = schedule.leadOf(old);
      current[{old, lead}] = carry(inPrologue(old, lead), [=, this] {
        return inLoop(loop.getTiedLoopYieldedValue(old)->get(), lead);
      });
    }
    for (Operation *op : schedule.order)
      emit(op, schedule.leads.lookup(op));

    // After the last trip, a carried value that ran ahead has overshot. Its
    // chain still holds what the old loop would have returned.
    SmallVector<BlockArgument> finals;
    for (BlockArgument old : loop.getRegionIterArgs())
      finals.push_back(loop.getTiedLoopResult(old).use_empty()
                           ? nullptr
                           : cast<BlockArgument>(inLoop(old, 0)));
    SmallVector<Value> yielded;
    while (yielded.size() < nexts.size())
      yielded.push_back(std::function(nexts[yielded.size()])());
    scf::YieldOp::create(inside, loc, yielded);

    auto pipelined =
        scf::ForOp::create(before, loc, loop.getLowerBound(),
                           loop.getUpperBound(), loop.getStep(), starts);
    pipelined.getRegion().takeBody(region);
    return llvm::map_to_vector(finals, [&](BlockArgument carried) -> Value {
      return carried ? pipelined.getTiedLoopResult(carried) : nullptr;
    });
  }

  scf::ForOp loop;
  const Schedule &schedule;
  Location loc;
  OpBuilder before, inside;
  Value zero;
  DenseMap<Value, gpu::AllocOp> rings;
  /// By iteration in the prologue, by lead in the loop, and by age.
  DenseMap<Version, Value> early, current, chains;
  DenseMap<unsigned, Value> counters, existsAhead;
  DenseMap<Value, bool> recomputable;
  Block *body = nullptr;
  SmallVector<Value> starts;
  SmallVector<std::function<Value()>> nexts;
};
} // namespace

void tilewright::expandSchedule(scf::ForOp loop, const Schedule &schedule) {
  Expander(loop, schedule).run();
}
