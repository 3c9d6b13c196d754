//===- SharedHistory.h - Races in shared memory -----------------*- C++ -*-===//
//
// Remembers the accesses to each byte that a later one may conflict with, and
// ends the program at the first pair that nothing orders. Each function is told
// of an access before memory changes. Offsets are in bounds.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_SHAREDHISTORY_H
#define TILEWRIGHT_SIMULATOR_SHAREDHISTORY_H

#include "Kernel.h"
#include "Ordering.h"

#include "llvm/ADT/ArrayRef.h"

namespace tilewright::simulator {

class SharedHistory {
public:
  /// Forgets everything. `memory` is what will be accessed, and belongs to the
  /// CTA with that `rank`.
  void reset(unsigned rank, llvm::ArrayRef<uint8_t> memory, ClockRef start);
  /// Every thread that is left in the program has seen all that is in `clock`.
  void settle(ClockRef clock) { settled = std::move(clock); }

  /// `time` is that of the `engine` that makes the access for `thread`.
  struct Origin {
    Thread &thread;
    const Site &site;
    Engine engine;
    uint32_t time;
    /// For a bulk load, whose agent is not the thread's.
    Agent mbarrier = {};
  };
  void read(const Origin &origin, uint32_t offset, uint32_t bytes);
  void write(const Origin &origin, uint32_t offset,
             llvm::ArrayRef<uint8_t> data);
  /// A write by the asynchronous proxy, which races even with an equal value.
  void writeInBulk(const Origin &origin, uint32_t offset, uint32_t bytes);
  /// The bytes become an mbarrier, so they no longer hold data.
  void reserve(const Origin &origin, uint32_t offset, uint32_t bytes);
  /// The bytes may be read from now on, even if nothing has written them.
  void excuse(const Origin &origin, uint32_t offset, uint32_t bytes);
  /// An atomic or volatile access. Two of these never race.
  void accessStrongly(const Origin &origin, uint32_t offset, uint32_t bytes,
                      bool reads, bool writes);

private:
  static constexpr unsigned GranuleBytes = 16;
  /// A bit for each byte of a granule.
  using Bytes = uint16_t;

  struct Record {
    const Site *site;
    uint32_t time;
    Agent agent;
    Bytes bytes;
  };
  using Records = std::vector<Record>;
  struct Granule {
    /// Where writes share a byte, they gave it the same value.
    Records writes;
    Records reads, updates;
    Bytes written = 0;
  };
  /// The part of an access that lies in one granule.
  struct Piece {
    const Origin &origin;
    Granule &granule;
    uint32_t start;
    Bytes bytes;
    const char *verb;
    unsigned owner;

    Record record() const;
    bool follows(const Record &other) const;
  };

  template <typename Visit>
  void split(const Origin &origin, uint32_t offset, uint32_t bytes,
             const char *verb, Visit visit);
  void dropSettled(Records &records) const;
  void append(Records &records, Record record) const;
  static void requireWritten(const Piece &piece);
  static void requireAWriteSeen(const Piece &piece);
  static void requireSeen(const Piece &piece, const Records &records,
                          Bytes bytes);
  static void supersedeAll(const Piece &piece);
  static void requireFenced(const Piece &piece, const Records &records);
  [[noreturn]] static void failRace(const Piece &piece, const Record &other,
                                    Bytes bytes);

  unsigned owner = 0;
  const uint8_t *memory = nullptr;
  std::vector<Granule> granules;
  ClockRef settled;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_SHAREDHISTORY_H
