// What to do about a store. Diagnosis, advisories, pins and the mode all end here, and the code
// that handles requests looks at nothing else.
#pragma once

#include <array>
#include <cstdint>

#include "health/time.h"
#include "proto/ids.h"

namespace sidecar {

// By default, that of a sound store.
struct Treatment {
  // Which served reads are evidence: those that were sent after `since`, or all.
  enum class GoodNews : uint8_t { kNone, kRecent, kAny };

  Instant since;
  bool inspected = true;  // Otherwise its traffic is only relayed.
  bool enforced = true;   // Otherwise steering is only recorded.
  // Its regions' leaders are sought elsewhere, and no lookup or other store's read goes to it.
  bool doubted = false;
  bool abandoned = false;           // Requests that are inside it are not waited for.
  bool reads_at_followers = false;  // While it leads.
  bool unreachable = false;         // Nothing is sent to it, and no hint names it.
  bool cut_off = false;             // Only from this host, so no election will come.
  bool silent = false;              // It hands over no leader, and its followers may be asleep.
  bool hedged = false;              // A read that is late there may be tried at a follower too.
  bool folded = false;              // Point reads that come as calls may go to it in batches.
  bool guards_latest = false;       // It tells a follower of its locks at the maximum timestamp.
  bool serves_as_follower = false;
  bool has_room = false;  // For the reads of a store that could also serve them itself.
  bool evicted = false;   // Its leaders are on their way elsewhere.
  StoreId via = 0;        // The neighbour that is a better way to it than this host's own link.
  // By Gauge. Zero while its requests are not judged.
  std::array<Duration, 2> late_after{};
  GoodNews wanted_news = GoodNews::kNone;
  // With each step, one read is to go to the store that a follower could have taken.
  uint32_t trials = 0;

  // The way that requests really take.
  StoreId path() const { return enforced ? via : 0; }
  bool operator==(const Treatment&) const = default;
};

}  // namespace sidecar
