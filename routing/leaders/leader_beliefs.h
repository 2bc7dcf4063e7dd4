// Who is believed to lead each region, and what it takes to change that belief.
//
// Clients follow hints without sleeping and without limit, so hints must never form a cycle. There
// is one belief per region, a denial by the believed store ends it, and no amount of hearsay
// brings it back: only a successful leader read at that peer does.
#pragma once

#include <absl/container/inlined_vector.h>

#include <optional>

#include "health/store_monitor.h"
#include "routing/leaders/region_cache.h"

namespace sidecar {

inline constexpr size_t kMaxBeliefs = 200'000;
inline constexpr Duration kBeliefLifetime = 10s;

class LeaderBeliefs {
 public:
  explicit LeaderBeliefs(const StoreMonitor& stores) : stores_(stores) {}

  // PD or another replica names `leader`.
  void Hear(RegionId region, const Peer& leader, Instant now);
  // A leader read succeeded at `leader`.
  void Prove(RegionId region, const Peer& leader, Instant now);
  // `store` says that it does not lead `region`.
  void Deny(RegionId region, StoreId store);
  void DenyAll();

  // Nothing if the belief is old, or its store is down.
  std::optional<Peer> LeaderOf(RegionId region, Instant now) const;

  void Age() { beliefs_.Age(); }

 private:
  struct Belief {
    std::optional<Peer> leader;
    Instant confirmed_at;
    absl::InlinedVector<StoreId, 2> denied;
  };

  const StoreMonitor& stores_;
  RegionCache<Belief> beliefs_{kMaxBeliefs};
};

}  // namespace sidecar
