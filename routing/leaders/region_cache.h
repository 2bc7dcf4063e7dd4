#pragma once

#include <absl/container/flat_hash_map.h>

#include <utility>

#include "proto/ids.h"

namespace sidecar {

// A table of at most `limit` regions that forgets those least recently written, half at a time.
// A write invalidates all pointers and references into it.
template <typename Value>
class RegionCache {
 public:
  explicit RegionCache(size_t limit) : generation_limit_(limit / 2) {}

  const Value* Find(RegionId region) const {
    if (auto found = young_.find(region); found != young_.end()) return &found->second;
    auto found = old_.find(region);
    return found == old_.end() ? nullptr : &found->second;
  }

  // The entry, created if need be.
  Value& Write(RegionId region) {
    if (auto found = young_.find(region); found != young_.end()) return found->second;
    auto survivor = old_.extract(region);
    if (young_.size() >= generation_limit_) Age();
    return young_.emplace(region, survivor ? std::move(survivor.mapped()) : Value{}).first->second;
  }

  template <typename Visit>
  void ForEach(Visit visit) {
    for (auto* generation : {&young_, &old_}) {
      for (auto& [region, value] : *generation) visit(region, value);
    }
  }

  // Forgets what has not been written since the last call.
  void Age() { old_ = std::exchange(young_, {}); }

  size_t size() const { return young_.size() + old_.size(); }

 private:
  size_t generation_limit_;
  absl::flat_hash_map<RegionId, Value> young_;
  absl::flat_hash_map<RegionId, Value> old_;
};

}  // namespace sidecar
