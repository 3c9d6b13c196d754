//===- Gpu.h - A device with memory and a clock of its own ------*- C++ -*-===//

#ifndef TILEWRIGHT_RUNTIME_GPU_H
#define TILEWRIGHT_RUNTIME_GPU_H

#include "tilewright/Runtime/Device.h"

#include <optional>
#include <string>
#include <vector>

namespace tilewright::runtime {

/// A kernel asks for more than the device has.
class ResourceError : public llvm::ErrorInfo<ResourceError> {
public:
  static char ID;

  ResourceError(std::string resource, int64_t required, int64_t limit)
      : resource(std::move(resource)), required(required), limit(limit) {}

  void log(llvm::raw_ostream &os) const override;
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  std::string resource;
  int64_t required, limit;
};

struct GpuProperties {
  std::string name;
  /// Of an AMD GPU: its processor and features, as in "gfx942:sramecc+:xnack-".
  std::string architecture;
  /// Ten times the major version, plus the minor: 90 for an H100.
  int capability = 0;
  int multiprocessors = 0, multiprocessorThreads = 0, warpSize = 0;
  /// The most that one block may use.
  int sharedBytes = 0, registers = 0;
  int clockKHz = 0, memoryClockKHz = 0, memoryBusBits = 0;
};

/// Every method may be called from any thread, and leaves the GPU that the
/// thread had chosen as it was.
class Gpu : public Device {
public:
  virtual llvm::Expected<GpuProperties> properties() = 0;
  /// Waits for the work of every stream.
  virtual llvm::Error synchronize() = 0;

  virtual llvm::Expected<uint64_t> allocate(size_t bytes) = 0;
  virtual llvm::Error release(uint64_t address) = 0;
  /// Copies come after all earlier work, and are complete when they return.
  virtual llvm::Error copyIn(uint64_t to, const void *from, size_t bytes) = 0;
  virtual llvm::Error copyOut(void *to, uint64_t from, size_t bytes) = 0;
  /// These take their turn on `stream`, and return at once.
  virtual llvm::Error enqueueZero(uint64_t address, size_t bytes,
                                  void *stream) = 0;
  virtual llvm::Error enqueueCopy(uint64_t to, uint64_t from, size_t bytes,
                                  void *stream) = 0;

  /// Makes an event that happens when `stream` gets this far.
  virtual llvm::Expected<void *> recordEvent(void *stream) = 0;
  /// Waits for `end`.
  virtual llvm::Expected<float> millisecondsBetween(void *start, void *end) = 0;
  virtual llvm::Error releaseEvent(void *event) = 0;
};

enum class Vendor : uint8_t { NVIDIA, AMD };

/// The GPUs that one vendor's driver offers.
class Platform {
public:
  virtual ~Platform() = default;
  /// The GPU that the calling thread has chosen through the driver, if any.
  virtual std::optional<int> currentOrdinal() const = 0;

  const Vendor vendor;
  std::vector<std::unique_ptr<Gpu>> gpus;
  /// Why `gpus` is empty.
  std::string absence;

protected:
  explicit Platform(Vendor vendor) : vendor(vendor) {}
  /// Leaves no GPUs if `opening` is a failure.
  void settle(llvm::Error opening);
};

/// Opens CUDA's driver on the first call.
Platform &cudaPlatform();
/// On the first call, opens the first of `libraries` that `dlopen` loads.
Platform &hipPlatform(llvm::ArrayRef<std::string> libraries);

} // namespace tilewright::runtime

#endif // TILEWRIGHT_RUNTIME_GPU_H
