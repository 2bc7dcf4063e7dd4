// Wakes a dead store's hibernating regions ahead of the requests for them.
//
// Such a region holds no election until a follower is contacted, so a client that walks through
// them would sit out one election after another. The sign of it is a region that still has no
// leader when first asked about, although others of the same store have found theirs. Each such
// region earns a few wake-ups, so the work follows the client's own demand.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "proto/ids.h"
#include "routing/budget.h"

namespace sidecar {

inline constexpr Budget kWakeUps{500, 512};

class AlarmClock {
 public:
  void OnLeaderFound(StoreId dead, Instant now) { stores_[dead].leader_found_at = now; }

  // The regions to wake now. `led_by_it` lists those that the dead store was last known to lead.
  std::vector<RegionId> OnStillLeaderless(StoreId dead, Instant down_since, Instant now,
                                          absl::FunctionRef<std::vector<RegionId>()> led_by_it) {
    const auto found = stores_.find(dead);
    if (found == stores_.end() || found->second.leader_found_at < down_since) return {};
    Store& store = found->second;
    if (store.listed_at < down_since) {
      store.listed_at = now;
      store.asleep = led_by_it();
      std::ranges::sort(store.asleep, std::greater());
    }
    std::vector<RegionId> woken;
    while (woken.size() < kWakeUpsPerSleeper && !store.asleep.empty() && budget_.Take(now)) {
      woken.push_back(store.asleep.back());
      store.asleep.pop_back();
    }
    return woken;
  }

  void ForgetUnless(absl::FunctionRef<bool(StoreId)> is_down) {
    absl::erase_if(stores_, [&](const auto& entry) { return !is_down(entry.first); });
  }

 private:
  static constexpr size_t kWakeUpsPerSleeper = 8;

  struct Store {
    Instant leader_found_at = kLongAgo;
    Instant listed_at = kLongAgo;
    std::vector<RegionId> asleep;
  };

  absl::flat_hash_map<StoreId, Store> stores_;
  Budget budget_ = kWakeUps;
};

}  // namespace sidecar
