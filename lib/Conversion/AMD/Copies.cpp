//===- Copies.cpp - AMD's copies to and from shared memory ----------------===//

#include "AMDEmitter.h"

using namespace mlir;
using namespace tilewright;

Value AMDEmitter::orZeros(Value pointer, Value reads) {
  if (!reads)
    return pointer;
  if (!zeros) {
    OpBuilder outside(b.getFunction());
    zeros = LLVM::GlobalOp::create(
        outside, b.getUnknownLoc(),
        LLVM::LLVMArrayType::get(b.getI8Type(), target.vectorBytes),
        /*isConstant=*/true, LLVM::Linkage::Internal,
        "__tilewright_zeros_" + b.getFunction().getName().str(),
        b.getStringAttr(std::string(target.vectorBytes, '\0')),
        target.vectorBytes,
        cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace());
  }
  return b.select(reads, pointer, b.make<LLVM::AddressOfOp>(zeros));
}

void AMDEmitter::copyAsync(SharedAddress address, Value pointer, unsigned bytes,
                           Value predicate, Value reads) {
  b.when(predicate, [&] {
    if (isCdna()) {
      // A lane cannot name its own target, so the data passes through
      // registers.
      Values words = b.pack(Values(bytes, b.zero(b.getI8Type())));
      storeShared(SharedCopy::Vector, address, nullptr,
                  loadGlobal(pointer, reads, words, {}));
    } else {
      call("global.load.async.to.lds.b" + Twine(8 * bytes), nullptr,
           {orZeros(pointer, reads), getPointer(address), b.i32(0), b.i32(0)});
      counters.count(Counters::Async);
    }
    return Values();
  });
}

void AMDEmitter::copySideBySide(Value start, GlobalAddress address, Value reads,
                                Value source) {
  Values words =
      address.base
          ? Values{getOffset(address, reads)}
          : b.unpack(b.pack(orZeros(address.pointer, reads)), b.getI32Type());
  for (Value &word : words)
    word = source ? readLane(word, source) : word;
  Value bytes = b.i32(target.vectorBytes), zero = b.i32(0);
  if (address.base) {
    call("raw.ptr.buffer.load.lds", nullptr,
         {getResource(address.base), start, bytes, words[0], zero, zero, zero});
  } else {
    Value pointer = b.bitcast(b.bitcast(b.toVector(words), b.getI64Type()),
                              address.pointer.getType());
    call("global.load.lds", nullptr, {pointer, start, bytes, zero, zero});
  }
  counters.count(Counters::Vector);
}

namespace {
/// The words of a TDM descriptor. Bits are numbered through all four groups.
class Descriptor {
public:
  static constexpr std::array<unsigned, 5> groupStarts = {0, 128, 384, 512,
                                                          640};

  explicit Descriptor(CodeBuilder &b)
      : b(b), words(groupStarts.back() / 32, b.i32(0)) {}

  void set(unsigned group, unsigned first, unsigned bits, Value value) {
    value = b.with<LLVM::AndOp>(
        b.resize(value, 64),
        static_cast<int64_t>(llvm::maskTrailingOnes<uint64_t>(bits)));
    first += groupStarts[group];
    for (unsigned word = first / 32; 32 * word < first + bits; ++word) {
      Value part = 32 * word < first
                       ? b.with<LLVM::ShlOp>(value, first - 32 * word)
                       : b.with<LLVM::LShrOp>(value, 32 * word - first);
      words[word] = b.make<LLVM::OrOp>(words[word], b.resize(part, 32));
    }
  }

  void set(unsigned group, unsigned first, unsigned bits, int64_t value) {
    set(group, first, bits, b.i32(value));
  }

  Value get(unsigned group) {
    return b.toVector(ArrayRef(words).slice(
        groupStarts[group] / 32,
        (groupStarts[group + 1] - groupStarts[group]) / 32));
  }

private:
  CodeBuilder &b;
  Values words;
};

/// A field's group, and its first bit there.
struct Place {
  unsigned group, first;
};
} // namespace

void AMDEmitter::moveBox(const MovedBox &box, bool isStore) {
  // By dimension, the innermost first. That one has no stride.
  static constexpr Place
      extents[] = {{1, 48}, {1, 80}, {2, 0}, {2, 32}, {3, 48}},
      sides[] = {{1, 112}, {1, 128}, {1, 144}, {2, 112}, {3, 80}},
      strides[] = {{1, 160}, {1, 208}, {2, 64}, {3, 0}};
  constexpr int64_t imageType = 2;
  Descriptor descriptor(b);
  descriptor.set(0, 0, 2, box.predicate ? box.predicate : flag(true));
  descriptor.set(0, 32, 32, box.buffer);
  descriptor.set(0, 64, 57, box.address);
  descriptor.set(0, 126, 2, imageType);
  descriptor.set(1, 16, 2, llvm::Log2_32(box.elementBytes));
  if (box.move.gapBytes) {
    descriptor.set(1, 20, 1, 1);
    descriptor.set(1, 22, 3, llvm::Log2_64(box.move.intervalBytes / 8));
    descriptor.set(1, 25, 7, box.move.gapBytes / 4 - 1);
  }
  size_t rank = box.extents.size();
  // A single row is given as a matrix of one.
  for (size_t i = 0; i < std::max<size_t>(rank, 2); ++i) {
    descriptor.set(extents[i].group, extents[i].first, 32,
                   i < rank ? box.extents[rank - 1 - i] : b.i32(1));
    descriptor.set(sides[i].group, sides[i].first, 16,
                   i < rank ? box.move.part[box.move.part.size() - 1 - i] : 1);
  }
  for (auto [place, stride] : llvm::zip(strides, llvm::reverse(box.strides)))
    descriptor.set(place.group, place.first, 48, stride);

  Values operands;
  for (unsigned group = 0; group < (rank > 2 ? 4 : 2); ++group)
    operands.push_back(descriptor.get(group));
  operands.push_back(b.i32(0));
  call(Twine(isStore ? "tensor.store.from.lds" : "tensor.load.to.lds") +
           (rank > 2 ? "" : ".d2"),
       nullptr, operands);
  counters.count(Counters::Tensor);
  // A product that ran between a wait and the loads after it would cover
  // neither the tile before nor the next.
  if (!isStore)
    keepOrder();
}

void AMDEmitter::keepOrder() {
  // A barrier that lets any kind of instruction pass can itself be moved.
  call("sched.barrier", nullptr, b.i32(0));
}

void AMDEmitter::commitCopies() { counters.commit(Counters::Copies); }

void AMDEmitter::waitForCopies(unsigned pending) {
  counters.wait(Counters::Copies, pending);
}

void AMDEmitter::commitStores() { counters.commit(Counters::Stores); }

void AMDEmitter::waitForStores(unsigned pending, bool) {
  counters.wait(Counters::Stores, pending);
}

/// The barrier that follows completes the writes to shared memory.
void AMDEmitter::fenceAsync(bool global) {
  if (global)
    fence(tile::Scope::gpu, nullptr);
}

void AMDEmitter::finish() {
  counters.resolve([&](Counters::Counter counter, unsigned count) {
    // The other two counters' fields are all ones, which waits for nothing.
    constexpr unsigned otherCounters = 0xf70;
    if (counter == Counters::Tensor)
      keepOrder();
    if (counter == Counters::Vector)
      call("s.waitcnt", nullptr,
           b.i32(otherCounters | count % 16 | count / 16 << 14));
    else
      call(counter == Counters::Async ? "s.wait.asynccnt" : "s.wait.tensorcnt",
           nullptr, b.integer(b.getI16Type(), count));
  });
}
