//===- MemoryRules.cpp - PTX's loads, stores, atomics and copies ----------===//
//
// Cache hints and the orderings of accesses are accepted and change nothing: a
// program's threads take turns, and the host's memory orders at least as much
// as PTX promises.
//
//===----------------------------------------------------------------------===//

#include "PTXLowering.h"
#include "TensorMaps.h"

using namespace llvm;

namespace tilewright::simulator::nvidia {
namespace {

/// Returns whether a cache policy ends the operands.
bool takeHints(Step &step) {
  bool hasPolicy = step.take("L2::cache_hint");
  step.ignore({"weak",    "volatile", "relaxed", "acquire", "release",
               "acq_rel", "cta",      "cluster", "gpu",     "sys",
               "nc",      "ca",       "cg",      "cs",      "lu",
               "cv",      "wb",       "wt",      "L1::*",   "L2::*"});
  return hasPolicy;
}

unsigned takeVectorSize(Step &step) {
  std::optional<unsigned> index = step.takeOneOf({"v2", "v4", "v8"});
  return index ? 2 << *index : 1;
}

void lowerAccess(Step &step) {
  if (step.opcode == "st" && step.take("async"))
    return lowerAsyncStore(step);
  bool isStrong =
      step.takeOneOf({"volatile", "relaxed", "acquire", "release"}).has_value();
  bool hasPolicy = takeHints(step);
  Space space = step.takeSpace();
  unsigned count = takeVectorSize(step);
  PTXType type = step.takeType();
  if (type.kind == PTXType::Predicate)
    return step.refuse("a predicate has no place in memory");
  unsigned bytes = count * type.width / 8;
  if (step.opcode == "st") {
    Value *address = step.readAddress();
    step.emit.store(space, address, step.read(step.nextList(count), type),
                    bytes, isStrong);
  } else {
    ArrayRef<PTXOperand> targets = step.nextList(count);
    step.write(targets,
               step.emit.load(space, step.readAddress(), type.width, count,
                              bytes, isStrong),
               type.isSigned());
  }
  if (hasPolicy)
    step.next();
}

void lowerAtomic(Step &step) {
  static constexpr struct {
    StringLiteral name;
    AtomicOp forUnsigned, forSigned = forUnsigned;
    std::optional<FloatOp> forFloat;
  } table[] = {
      {"add", AtomicOp::Add, AtomicOp::Add, FloatOp::Add},
      {"min", AtomicOp::UnsignedMin, AtomicOp::SignedMin, FloatOp::Min},
      {"max", AtomicOp::UnsignedMax, AtomicOp::SignedMax, FloatOp::Max},
      {"and", AtomicOp::And},
      {"or", AtomicOp::Or},
      {"xor", AtomicOp::Xor},
      {"inc", AtomicOp::Increment},
      {"dec", AtomicOp::Decrement},
      {"exch", AtomicOp::Exchange},
      {"cas", AtomicOp::CompareExchange}};
  Emitter &emit = step.emit;
  bool hasPolicy = takeHints(step);
  step.take("noftz");
  Space space = step.takeSpace();
  unsigned count = takeVectorSize(step);
  PTXType type = step.takeType();
  const auto *row =
      find_if(table, [&](auto &row) { return step.take(row.name); });
  if (row == std::end(table) || (type.isFloat() && !row->forFloat))
    return step.refuse("expected an operation on this type");
  AtomicOp op = type.isFloat()    ? AtomicOp::Float
                : type.isSigned() ? row->forSigned
                                  : row->forUnsigned;
  FloatInstruction arithmetic{row->forFloat.value_or(FloatOp::Add),
                              type.format};
  arithmetic.flushSubnormals =
      type.format == Format::F32 && space == Space::Global;

  ArrayRef<PTXOperand> targets;
  if (step.opcode == "atom")
    targets = step.nextList(count);
  Value *address = step.readAddress();
  Value *expected = op == AtomicOp::CompareExchange ? step.read(type) : nullptr;
  // Each lane of a vector is atomic on its own.
  unsigned width = type.width / type.lanes;
  Values lanes = emit.repack(step.read(step.nextList(count), type), width,
                             count * type.lanes);
  uint64_t alignment = count * type.width / 8;
  for (Value *&lane : lanes) {
    lane = emit.atomic(space, address, op, arithmetic, lane, expected,
                       std::exchange(alignment, 1));
    address = emit.displace(address, width / 8);
  }
  step.write(targets, emit.repack(lanes, type.width, count));
  if (hasPolicy)
    step.next();
}

void lowerCopy(Step &step) {
  Emitter &emit = step.emit;
  step.require("async");
  if (step.take("bulk"))
    return lowerBulkCopy(step);
  if (step.take("mbarrier"))
    return lowerCopyArrival(step);
  if (step.take("commit_group")) {
    emit.call(commitCopies, Site{});
    return;
  }
  if (step.take("wait_group")) {
    emit.call(awaitCopies, Site{}, step.read(B32));
    return;
  }
  if (step.take("wait_all")) {
    emit.call(commitCopies, Site{});
    emit.call(awaitCopies, Site{}, emit.constant(32, 0));
    return;
  }
  bool bypassesL1 = step.take("cg"), hasPolicy = takeHints(step);
  if (step.takeSpace() != Space::Shared || step.takeSpace() != Space::Global)
    return step.refuse("expected a copy from global to shared memory");
  Value *target = step.readAddress(), *source = step.readAddress();
  uint64_t bytes = step.readConstant();
  if (bytes != 16 && (bypassesL1 || (bytes != 4 && bytes != 8)))
    return step.refuse("cannot copy " + Twine(bytes) + " bytes");
  Value *sourceBytes = emit.constant(32, bytes);
  if (step.operandsLeft() > hasPolicy) {
    const PTXOperand &operand = step.next();
    sourceBytes = step.isPredicate(operand)
                      ? emit.select(step.read(operand, Pred),
                                    emit.constant(32, 0), sourceBytes)
                      : step.read(operand, B32);
  }
  emit.call(startCopy, AccessSite{{}, {Space::Shared, bytes, bytes}}, target,
            source, emit.originOf(source), sourceBytes);
  if (hasPolicy)
    step.next();
}

void lowerAddressCast(Step &step) {
  bool isToSpace = step.take("to");
  uint64_t window = windowOf(step.takeSpace());
  if (step.takeType().width != 64)
    step.refuse("generic addresses have 64 bits");
  const PTXOperand &target = step.next();
  step.write(target,
             step.emit.displace(step.read(B64), isToSpace ? -window : window));
}

void lowerFence(Step &step) {
  bool isProxy = step.take("proxy"), isAsync = step.take("async"),
       isOneWay = step.take("async::generic");
  bool isWide = step.takeOneOf({"cluster", "gpu", "gl", "sys"}).has_value();
  bool releases = !step.take("acquire");
  bool isRestricted = step.take("mbarrier_init") ||
                      step.take(releases ? "sync_restrict::shared::cta"
                                         : "sync_restrict::shared::cluster");
  takeHints(step);
  if (isProxy && step.take("tensormap::generic") && !releases) {
    step.emit.call(acquireMap, Site{}, step.readAddress());
    step.readConstant();
  }
  step.ignore({"sc", "alias"});
  if (step.takeSpace() != Space::Global && (isAsync || isOneWay))
    step.emit.call(fenceProxies, Site{});
  if (isWide && releases && (!isProxy || isOneWay))
    emitClusterFence(step.emit, isRestricted);
}

void lowerPrefetch(Step &step) {
  step.ignore({"global", "const", "param", "tensormap", "L1", "L2*"});
  step.readAddress();
}

void lowerPolicy(Step &step) {
  step.ignore({"fractional", "L2::*", "b64"});
  step.write(step.next(), step.emit.constant(64, 0));
  if (step.operandsLeft())
    step.next();
}

} // namespace

ArrayRef<Rule> memoryRules() {
  static constexpr Rule rules[] = {{"ld ldu st", lowerAccess},
                                   {"atom red", lowerAtomic},
                                   {"cp", lowerCopy},
                                   {"cvta", lowerAddressCast},
                                   {"fence membar", lowerFence},
                                   {"prefetch", lowerPrefetch},
                                   {"createpolicy", lowerPolicy}};
  return rules;
}

} // namespace tilewright::simulator::nvidia
