//===- GlobalWrites.h - Programs that overwrite each other ------*- C++ -*-===//
//
// Remembers the last program to write each word. Two writes count as ordered if
// each program has run an atomic since the first. That holds for every lock and
// flag, so it errs towards silence, and needs no clock for each program.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_GLOBALWRITES_H
#define TILEWRIGHT_SIMULATOR_GLOBALWRITES_H

#include "Arguments.h"
#include "Kernel.h"

#include "llvm/ADT/DenseMap.h"

#include <atomic>
#include <mutex>
#include <optional>

namespace tilewright::simulator {

class GlobalWrites {
public:
  /// The state of one running program.
  struct Writer {
    uint32_t program = 0;
    /// The time of its last atomic.
    uint32_t acquired = 0;
    bool hasUnreleased = false;
  };
  struct Conflict {
    std::array<uint32_t, 2> programs;
    std::array<const Site *, 2> sites;
    Pointer pointer;
  };

  explicit GlobalWrites(uint64_t programs)
      : isWatching(programs > 1 && programs <= UINT32_MAX) {}

  /// Makes an ordinary write.
  void write(Writer &writer, const Site &site, Pointer pointer,
             const uint8_t *data, uint64_t bytes);
  /// Called before an atomic that writes, and after one that reads.
  void release(Writer &writer);
  void acquire(Writer &writer) const { writer.acquired = time; }

  /// The first that was found. To be read once the programs have ended.
  std::optional<Conflict> conflict;

private:
  static constexpr unsigned WordBytes = 4, PageBytes = 4096, Shards = 16;
  /// Bounds the memory used. Writes to further pages are not watched.
  static constexpr unsigned MaxPages = 16384;

  struct Word {
    const Site *site;
    uint32_t program;
    uint32_t time : 28, bytes : WordBytes;
  };
  using Page = std::array<Word, PageBytes / WordBytes>;
  struct alignas(64) Shard {
    std::mutex mutex;
    llvm::DenseMap<uint64_t, std::unique_ptr<Page>> pages;
  };

  void watch(Page &page, const Writer &writer, const Site &site,
             Pointer pointer, llvm::ArrayRef<uint8_t> data);
  void judge(const Word &earlier, const Writer &writer, const Site &site,
             Pointer pointer);

  std::atomic<bool> isWatching;
  std::array<Shard, Shards> shards;
  std::atomic<uint32_t> time = 0;
  /// Guards `released` and `conflict`.
  std::mutex mutex;
  /// The time of each program's last release.
  llvm::DenseMap<uint64_t, uint32_t> released;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_GLOBALWRITES_H
