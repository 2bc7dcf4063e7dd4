// Spaces out the rounds of proof in a busy region, so that each serves many answers. A round costs
// three calls, which at thousands of reads a second is more than the reads do.
#pragma once

#include "health/budget.h"
#include "routing/leaders/region_cache.h"

namespace sidecar {

// For one leader, on one worker.
class RoundPacer {
 public:
  // When a round for this follower may begin. If that is `now`, it is taken to have begun.
  Instant Admit(PeerId follower, Instant now) {
    const Instant* last = begun_at_.Find(follower);
    if (!unpaced_.Take(now) && last != nullptr && now < *last + kSpacing) return *last + kSpacing;
    return begun_at_.Write(follower) = now;
  }

 private:
  static constexpr Duration kSpacing = 50ms;

  Budget unpaced_{200, 200};
  RegionCache<Instant> begun_at_{4096};
};

}  // namespace sidecar
