//===- Device.h - Something that runs kernels -------------------*- C++ -*-===//
//
// A GPU driver and the simulator stand behind the same interface, so the
// launcher treats them alike.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_RUNTIME_DEVICE_H
#define TILEWRIGHT_RUNTIME_DEVICE_H

#include "tilewright/Launch/Recipe.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace tilewright::runtime {

/// The memory that a pointer argument may reach, as [begin, end).
struct ArgumentSpan {
  /// For memory that is no argument, which only a pointer of unknown origin
  /// reaches.
  static constexpr unsigned noParameter = ~0u;

  unsigned parameter;
  llvm::StringRef name;
  uintptr_t begin, end;
  bool readOnly = false;
  /// The unit in which reports count positions.
  unsigned elementBytes = 1;
};

/// What some code cost. A request is one instruction of one warp.
struct Counts {
  uint64_t globalRequests = 0, sectors = 0, bytesUsed = 0;
  uint64_t sharedRequests = 0, bankConflicts = 0;
  uint64_t barriers = 0, matrixInstructions = 0;
  uint64_t tmaBytesLoaded = 0, tmaBytesStored = 0;
};

/// What a caller asks of a device that checks launches, and what that found.
struct Inspection {
  /// Called now and then on the launching thread. True ends the launch.
  std::function<bool()> isInterrupted;
  bool wantsCounts = false;
  /// Whether an asynchronous copy needs a proxy fence, as a store does, before
  /// a matrix instruction reads its data.
  bool copiesNeedFences = true;
  /// Whether tcgen05 is held to the whole of PTX's text, its fences above all.
  bool strictTcgen05 = true;

  std::string warning;
  /// By "file:line:column" and the calls that led there. A place may repeat.
  std::vector<std::pair<std::string, Counts>> counts;
};

/// A tensor map of one launch, which has passed its checks.
struct MapArgument {
  const launch::TensorMap *map;
  launch::MappedArray array;
};

/// A tensor map as a kernel is given it. Each device has its own encoding.
struct alignas(128) EncodedMap {
  std::array<uint64_t, 16> words;
};

/// One physical launch.
struct LaunchConfig {
  /// In programs. The threads and the bytes are those of one CTA.
  std::array<uint32_t, 3> grid;
  uint32_t threads;
  uint32_t sharedBytes;
  void *stream = nullptr;
  /// Filled in for devices that check accesses.
  llvm::ArrayRef<ArgumentSpan> spans;
  /// As in `launch::Recipe`.
  bool cooperative = false, dependent = false;
  Inspection *inspection = nullptr;
  /// The same maps at every launch of a function, with that launch's arrays.
  llvm::ArrayRef<MapArgument> maps = {};
  /// The number of parameters before the maps.
  size_t firstMap = 0;
  /// For each CTA. Unless it is 0, the last of those parameters is its address.
  uint32_t scratchBytes = 0;
  /// The caller's grid, in which reports name programs; zeros if it is `grid`.
  std::array<uint32_t, 3> logicalGrid = {};
};

/// A kernel that is ready to run on one device.
class Function {
public:
  virtual ~Function() = default;
  /// `parameters[i]` points at the value of the kernel's parameter `i`. The
  /// entries for scratch memory and maps are left for the device to fill in.
  virtual llvm::Error launch(const LaunchConfig &config, void **parameters) = 0;
  /// The value of `processors` in a launch on that logical grid.
  virtual int64_t countProcessors(const launch::Grid &grid) const = 0;
};

class Device {
public:
  virtual ~Device() = default;
  /// `image` is a cubin for CUDA, and the text of LLVM IR for the simulator.
  /// `ctas` is the size of the cluster that the kernel declares, or 1.
  virtual llvm::Expected<std::unique_ptr<Function>> load(llvm::StringRef image,
                                                         llvm::StringRef name,
                                                         uint32_t sharedBytes,
                                                         uint32_t ctas) = 0;
};

} // namespace tilewright::runtime

#endif // TILEWRIGHT_RUNTIME_DEVICE_H
