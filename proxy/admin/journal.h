#pragma once

#include <deque>
#include <string_view>

#include "health/store_state.h"
#include "health/time.h"
#include "routing/request/reasons.h"

namespace sidecar {

inline constexpr size_t kMaxJournalEntries = 4096;

// The latest interventions, each with its evidence. The metrics count them all.
class Journal {
 public:
  // All text is literal, so nothing from the cluster or a client is kept.
  struct Entry : Intervention {
    Instant at;
    StoreState state = StoreState::kHealthy;
    std::string_view evidence;  // Why the store was in that state.
  };

  void Record(const Entry& entry) {
    if (entries_.size() == kMaxJournalEntries) entries_.pop_front();
    entries_.push_back(entry);
  }

  const std::deque<Entry>& entries() const { return entries_; }

 private:
  std::deque<Entry> entries_;
};

}  // namespace sidecar
