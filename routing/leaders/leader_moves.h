// Which leaders PD is asked to take from a stuck store, and where to. Only a transfer of one region
// is ever asked for: PD carries it out or drops it within a minute, so nothing is left behind.
#pragma once

#include <algorithm>

#include "health/budget.h"
#include "routing/leaders/region_cache.h"
#include "routing/leaders/whereabouts.h"

namespace sidecar {

inline constexpr Budget kLeaderMoves{10, 20};

class LeaderMoves {
 public:
  using Heirs = decltype(Whereabouts::neighbours);

  // The target, or 0 if the region is not to be moved now. It depends on nothing but the region and
  // PD's word on its replicas, so all sidecars choose the same.
  StoreId Begin(RegionId region, Heirs heirs, Instant now) {
    const Instant* asked_at = asked_at_.Find(region);
    if (heirs.empty() || (asked_at != nullptr && now < *asked_at + kPatience) || !budget_.Take(now))
      return 0;
    asked_at_.Write(region) = now;
    std::ranges::sort(heirs, {}, &Peer::store);
    return heirs[region % heirs.size()].store;
  }

 private:
  static constexpr Duration kPatience = 10s;

  Budget budget_ = kLeaderMoves;
  RegionCache<Instant> asked_at_{1024};  // More than the budget allows within that patience.
};

}  // namespace sidecar
