//===- GlobalWrites.cpp - Programs that overwrite each other --------------===//

#include "GlobalWrites.h"

#include <bit>
#include <cstring>

using namespace llvm;

namespace tilewright::simulator {

void GlobalWrites::write(Writer &writer, const Site &site, Pointer pointer,
                         const uint8_t *data, uint64_t bytes) {
  if (!isWatching.load(std::memory_order_relaxed)) {
    std::memmove(std::bit_cast<void *>(pointer.address), data, bytes);
    return;
  }
  writer.hasUnreleased = true;
  for (ArrayRef<uint8_t> rest(data, bytes); !rest.empty();) {
    uint64_t number = pointer.address / PageBytes;
    ArrayRef<uint8_t> part =
        rest.take_front(PageBytes - pointer.address % PageBytes);
    // The lock keeps a word's record and its value together.
    Shard &shard =
        shards[DenseMapInfo<uint64_t>::getHashValue(number) % Shards];
    std::lock_guard lock(shard.mutex);
    auto page = shard.pages.find(number);
    if (page == shard.pages.end() && shard.pages.size() < MaxPages / Shards)
      page = shard.pages.try_emplace(number, std::make_unique<Page>()).first;
    if (page != shard.pages.end())
      watch(*page->second, writer, site, pointer, part);
    std::memmove(std::bit_cast<void *>(pointer.address), part.data(),
                 part.size());
    pointer.address += part.size();
    rest = rest.drop_front(part.size());
  }
}

void GlobalWrites::watch(Page &page, const Writer &writer, const Site &site,
                         Pointer pointer, ArrayRef<uint8_t> data) {
  uint32_t now = time;
  const auto *memory = std::bit_cast<const uint8_t *>(pointer.address);
  for (size_t done = 0; done < data.size();) {
    uint64_t address = pointer.address + done;
    unsigned skipped = address % WordBytes,
             count = std::min<size_t>(WordBytes - skipped, data.size() - done),
             bytes = ((1u << count) - 1) << skipped;
    Word &word = page[address % PageBytes / WordBytes];
    if (word.program != writer.program) {
      for (unsigned i = 0; word.bytes && i < count; ++i)
        if (word.bytes >> (skipped + i) & 1 &&
            memory[done + i] != data[done + i])
          judge(word, writer, site, {address + i, pointer.origin});
    } else if (word.time == now) {
      bytes |= word.bytes;
    }
    word = {&site, writer.program, now, bytes};
    done += count;
  }
}

void GlobalWrites::judge(const Word &earlier, const Writer &writer,
                         const Site &site, Pointer pointer) {
  std::lock_guard lock(mutex);
  if (conflict || (writer.acquired > earlier.time &&
                   released.lookup(earlier.program) > earlier.time))
    return;
  conflict = {
      {earlier.program, writer.program}, {earlier.site, &site}, pointer};
  isWatching = false;
}

void GlobalWrites::release(Writer &writer) {
  if (!std::exchange(writer.hasUnreleased, false))
    return;
  std::lock_guard lock(mutex);
  released[writer.program] = ++time;
}

} // namespace tilewright::simulator
