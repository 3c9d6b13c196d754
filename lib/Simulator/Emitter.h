//===- Emitter.h - Writes the host's code for GPU operations ----*- C++ -*-===//
//
// Host code holds every value as a list of integers: a pointer is its address,
// a float its bits, a vector or a struct its elements. It has no undefined
// behaviour, names no symbol, and keeps to what LLVM's fast instruction
// selector handles, since one exception sends a whole block down the slow path.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_EMITTER_H
#define TILEWRIGHT_SIMULATOR_EMITTER_H

#include "Memory.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/StringSaver.h"

namespace tilewright::simulator {

using Values = llvm::SmallVector<llvm::Value *, 2>;
using Widths = llvm::SmallVector<unsigned, 4>;

inline unsigned widthOf(llvm::Value *value) {
  return value->getType()->getIntegerBitWidth();
}

class Emitter {
public:
  Emitter(llvm::LLVMContext &context, Kernel &kernel)
      : builder(context), kernel(kernel), strings(kernel.sites) {}

  llvm::IRBuilder<> builder;
  Kernel &kernel;
  /// The `Thread *` of the function being written.
  llvm::Value *thread = nullptr;
  /// If set, models are called only where this is true.
  llvm::Value *guard = nullptr;
  /// Where new sites are.
  Site here;

  const char *intern(const llvm::Twine &text) {
    return strings.save(text).data();
  }

  /// Calls `model` with a lasting copy of `site`.
  template <typename Result, typename S, typename... Parameters,
            typename... Arguments>
  llvm::Value *call(Result (*model)(Thread &, const S &, Parameters...), S site,
                    Arguments... arguments) {
    static_assert(std::is_trivially_destructible_v<S>);
    static_assert(sizeof...(Parameters) == sizeof...(Arguments));
    static_assert((std::is_same_v<Parameters, uint64_t> && ...));
    static_cast<Site &>(site) = here;
    return callModel(reinterpret_cast<uintptr_t>(model),
                     new (kernel.sites) S(site), {arguments...},
                     !std::is_void_v<Result>);
  }
  /// Calls a function of integers that has no effects. Gives 64 bits.
  template <typename... Parameters, typename... Arguments>
  llvm::Value *callPure(uint64_t (*function)(Parameters...),
                        Arguments... arguments) {
    static_assert(sizeof...(Parameters) == sizeof...(Arguments));
    static_assert((std::is_same_v<Parameters, uint64_t> && ...));
    return callAddress(builder.getInt64(reinterpret_cast<uintptr_t>(function)),
                       {arguments...}, true);
  }
  /// Write and read the thread's exchange buffer, where each value is aligned
  /// to its size. Sending back what was just received costs nothing, so a
  /// call to a model that writes there must follow a `send`, if only of
  /// nothing, or precede a `receive`.
  void send(llvm::ArrayRef<llvm::Value *> values);
  Values receive(llvm::ArrayRef<unsigned> widths);

  /// Ends the program with `message` if it gets here.
  void fail(const llvm::Twine &message);
  void unsupported(const llvm::Twine &what);
  /// Ends a trip of a loop. `advanced` is whether what it carries has changed.
  void endTrip(llvm::Value *advanced);
  /// The same for a loop in inline assembly.
  void poll();
  void exitThread();

  /// The origin of a `Pointer` whose address is `value`. It is kept beside the
  /// address, so a kernel sees its pointers' true values.
  llvm::Value *originOf(llvm::Value *value);
  void setOrigin(llvm::Value *value, llvm::Value *origin);
  /// Gives `value`, with the origin of `base`.
  llvm::Value *derive(llvm::Value *value, llvm::Value *base);
  llvm::Value *displace(llvm::Value *address, uint64_t offset);

  /// Access consecutive elements, each `width` bits wide.
  Values load(Space space, llvm::Value *address, unsigned width, unsigned count,
              uint64_t alignment, bool isStrong);
  void store(Space space, llvm::Value *address,
             llvm::ArrayRef<llvm::Value *> values, uint64_t alignment,
             bool isStrong);
  llvm::Value *atomic(Space space, llvm::Value *address, AtomicOp op,
                      FloatInstruction arithmetic, llvm::Value *value,
                      llvm::Value *expected = nullptr, uint64_t alignment = 1);

  llvm::ConstantInt *constant(unsigned width, uint64_t value);
  llvm::Value *resize(llvm::Value *value, unsigned width,
                      bool isSigned = false);
  /// Cuts the bits of `values`, lowest first, into `count` pieces of `width`.
  Values repack(llvm::ArrayRef<llvm::Value *> values, unsigned width,
                unsigned count);
  llvm::Value *join(llvm::ArrayRef<llvm::Value *> values);
  llvm::Value *select(llvm::Value *condition, llvm::Value *a, llvm::Value *b);
  llvm::Value *compare(llvm::CmpInst::Predicate predicate, llvm::Value *a,
                       llvm::Value *b);
  /// `a` if it compares so with `b`, or else `b`.
  llvm::Value *extremum(llvm::CmpInst::Predicate predicate, llvm::Value *a,
                        llvm::Value *b);
  llvm::Value *absolute(llvm::Value *value);
  /// Any integer operation. Shifts clamp their amount; division never traps.
  llvm::Value *integer(llvm::Instruction::BinaryOps op, llvm::Value *a,
                       llvm::Value *b);

  llvm::Value *floating(FloatInstruction instruction,
                        llvm::ArrayRef<llvm::Value *> operands);
  llvm::Value *compareFloats(llvm::CmpInst::Predicate predicate, Format format,
                             llvm::Value *a, llvm::Value *b);
  llvm::Value *isInClass(Format format, llvm::Value *value, unsigned classes);
  llvm::Value *copySign(llvm::Value *magnitude, llvm::Value *sign);

private:
  llvm::Value *callModel(uintptr_t model, const void *site,
                         llvm::ArrayRef<llvm::Value *> arguments, bool returns);
  llvm::Value *callAddress(llvm::Value *address,
                           llvm::ArrayRef<llvm::Value *> arguments,
                           bool returns);
  llvm::Value *nextSlot(uint64_t &offset, unsigned width, bool needed = true);
  llvm::Value *asHostFloat(llvm::Value *bits);

  llvm::UniqueStringSaver strings;
  llvm::DenseMap<llvm::Value *, llvm::Value *> origins;
  /// What the exchange buffer starts with, while still in `receivedIn`.
  Values received;
  llvm::BasicBlock *receivedIn = nullptr;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_EMITTER_H
