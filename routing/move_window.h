#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "proto/ids.h"
#include "routing/feed_rules.h"

namespace sidecar {

enum class MoveStep : uint8_t {
  kRegistered,  // The client has asked a living store for the region.
  kEnded,       // That store has scanned it or turned it away.
};

// Paces one feed's moves by their completion, so that it goes as fast as the client and the new
// leaders can, and no faster.
class MoveWindow {
 public:
  bool HasRoom(const FeedStyle& style) const {
    return unregistered_ < style.most_unregistered && moves_.size() < style.most_uninitialized;
  }

  void Begin(RegionId region, Instant now) {
    Advance(region, MoveStep::kEnded, now);
    moves_[region] = {.given_up_at = now + kTimeToRegister};
    ++unregistered_;
  }

  void Advance(RegionId region, MoveStep step, Instant now) {
    const auto found = moves_.find(region);
    if (found == moves_.end()) return;
    if (!found->second.registered) --unregistered_;
    found->second = {.given_up_at = now + kTimeToScan, .registered = true};
    if (step == MoveStep::kEnded) moves_.erase(found);
  }

  // Ends the moves that are overdue at `now`, since the client may have dropped the table.
  std::vector<RegionId> GiveUp(Instant now) {
    std::vector<RegionId> overdue;
    for (const auto& [region, move] : moves_) {
      if (move.given_up_at <= now) overdue.push_back(region);
    }
    for (const RegionId region : overdue) Advance(region, MoveStep::kEnded, Instant());
    return overdue;
  }

 private:
  static constexpr Duration kTimeToRegister = 3s;
  static constexpr Duration kTimeToScan = 1min;

  struct Move {
    Instant given_up_at;
    bool registered = false;
  };

  absl::flat_hash_map<RegionId, Move> moves_;
  size_t unregistered_ = 0;
};

}  // namespace sidecar
