// The stores' own word that they do not lead a region, on its way from the workers. None is ever
// lost, since the hint that it refutes would repeat.
#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "proto/ids.h"

namespace sidecar {

// Thread-safe.
class Denials {
 public:
  static constexpr size_t kMostListed = 65'536;

  struct Batch {
    std::vector<std::pair<RegionId, StoreId>> listed;
    bool overflowed = false;  // Any belief may have been denied.
  };

  void Add(RegionId region, StoreId store) {
    const std::lock_guard lock(mutex_);
    batch_.overflowed = batch_.listed.size() == kMostListed;
    if (!batch_.overflowed) batch_.listed.emplace_back(region, store);
  }

  Batch Take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(batch_, {});
  }

 private:
  std::mutex mutex_;
  Batch batch_;
};

}  // namespace sidecar
