// When each region's leader may be looked up, at one source.
//
// The first lookup of a region replaces one that the client would have made, so it goes out at
// once. Repeats are polling, and share a small budget, or a smaller one where no election is due:
// those replace no retry of the client's, and may go on for hours. One that finds a leader earns
// two more: leaders move together, and so the rate climbs just when lookups begin to pay.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "health/budget.h"
#include "health/schedule.h"
#include "routing/leaders/region_cache.h"

namespace sidecar {

class LookupPacer {
 public:
  LookupPacer(Budget firsts, Budget repeats, Budget patient)
      : firsts_{firsts}, repeats_{repeats}, patient_{patient} {}

  // Plans a lookup `period` after the last, unless one is planned or out. One that no request is
  // waiting for is dropped when there is a queue.
  void Want(RegionId region, Duration period, bool awaited, bool election_due, Instant now);
  // Plans one for now, from the budget of first lookups.
  void WantAsFirst(RegionId region, Instant now);
  void Cancel(RegionId region);
  void SetRepeatRate(int per_second, Instant now) { repeats_.budget.SetRate(per_second, now); }
  // Brings the next two repeats forward to now.
  void Hasten(Instant now);

  // The next lookup to send. Each must be ended with Finish().
  std::optional<RegionId> Start(Instant now);
  void Finish(RegionId region, bool found_leader, Instant now);

  Instant next_wake() const;
  double share_left(Instant now) const {
    return std::min(firsts_.budget.share_left(now), repeats_.budget.share_left(now));
  }
  void Age() { finished_at_.Age(); }

 private:
  struct Lane {
    Budget budget;
    Schedule schedule;
    int out = 0;

    Instant next_start() const;
  };

  static constexpr size_t kRememberedRegions = 100'000;

  Lane firsts_;
  Lane repeats_;
  Lane patient_;
  absl::flat_hash_map<RegionId, Lane*> out_;
  RegionCache<Instant> finished_at_{kRememberedRegions};
};

}  // namespace sidecar
