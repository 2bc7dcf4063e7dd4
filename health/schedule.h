#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <utility>

#include "health/time.h"

namespace sidecar {

// Ids in the order that they fall due, each at most once.
class Schedule {
 public:
  void Set(uint64_t id, Instant when) {
    Cancel(id);
    if (when == kNever) return;
    times_.emplace(id, when);
    order_.emplace(when, id);
  }

  // One that is due sooner keeps its place.
  void SetBy(uint64_t id, Instant latest) {
    if (latest < TimeOf(id)) Set(id, latest);
  }

  void Cancel(uint64_t id) {
    if (auto node = times_.extract(id)) order_.erase({node.mapped(), id});
  }

  std::optional<uint64_t> TakeDue(Instant now) {
    if (next() > now) return std::nullopt;
    const uint64_t id = order_.begin()->second;
    Cancel(id);
    return id;
  }

  std::optional<uint64_t> FirstAfter(Instant when) const {
    const auto found = order_.upper_bound({when, UINT64_MAX});
    return found == order_.end() ? std::nullopt : std::optional(found->second);
  }

  Instant TimeOf(uint64_t id) const {
    const auto found = times_.find(id);
    return found == times_.end() ? kNever : found->second;
  }

  bool contains(uint64_t id) const { return times_.contains(id); }
  size_t size() const { return times_.size(); }
  Instant next() const { return order_.empty() ? kNever : order_.begin()->first; }

 private:
  absl::flat_hash_map<uint64_t, Instant> times_;
  absl::btree_set<std::pair<Instant, uint64_t>> order_;
};

}  // namespace sidecar
