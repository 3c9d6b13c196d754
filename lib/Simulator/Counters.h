//===- Counters.h - What each source line costs -----------------*- C++ -*-===//
//
// Memory serves a warp's lanes together, but here they run one after another.
// So accesses are gathered into requests, by their instruction and the number
// of loop trips that the thread has made, and priced once every lane has
// passed.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SIMULATOR_COUNTERS_H
#define TILEWRIGHT_SIMULATOR_COUNTERS_H

#include "Kernel.h"
#include "tilewright/Runtime/Device.h"

#include "llvm/ADT/DenseMap.h"

namespace tilewright::simulator {

class Counters {
public:
  explicit Counters(Banks banks) : banks(banks) {}

  /// `space` is global or shared.
  void addAccess(const Thread &thread, const Site &site, Space space,
                 uint64_t address, uint64_t bytes, bool writes);
  /// Prices the requests so far, which no more lanes may join.
  void flush();
  runtime::Counts &at(const Site &site) { return totals[site.location]; }

  /// By `Site::location`.
  llvm::DenseMap<const char *, runtime::Counts> totals;

private:
  struct LaneAccess {
    uint64_t address;
    uint32_t bytes;
    uint16_t lane;
    bool writes;
  };
  using Request = std::vector<LaneAccess>;
  /// The instruction, the warp's first thread, the trips and the space.
  using Key = std::tuple<const Site *, unsigned, unsigned, Space>;

  static void priceGlobal(Request &request, runtime::Counts &counts);
  void priceShared(const Request &request, runtime::Counts &counts) const;

  Banks banks;
  llvm::DenseMap<Key, Request> requests;
};

} // namespace tilewright::simulator

#endif // TILEWRIGHT_SIMULATOR_COUNTERS_H
