// What a worker asks the control thread about a region, and what it is told.
#pragma once

#include <absl/container/inlined_vector.h>

#include <optional>

#include "health/time.h"
#include "proto/ids.h"

namespace sidecar {

// Names one question until it is answered.
using Ticket = uint64_t;

// From the side of the store that the request was sent to.
struct Whereabouts {
  std::optional<Peer> leader;               // Just confirmed, on another store that can be reached.
  absl::InlinedVector<Peer, 2> neighbours;  // The other voters that serve, and have caught up.
  bool route_outdated = false;              // PD has just said that the store cannot lead it.
  bool leader_may_move = false;  // Waiting can help: another replica could lead, and be found.
  Instant sought_since = kNever;

  bool operator==(const Whereabouts&) const = default;
};

inline constexpr Duration kLongestAnswerDelay = 500ms;
// TiKV's followers stand for election after 10 to 20 s of silence.
inline constexpr Duration kElectionWindow = 25s;

// It is answered exactly once, so nothing has to be withdrawn.
struct Question {
  StoreId store = 0;
  RegionId region = 0;
  // With this, the answer comes once it would differ, or after kLongestAnswerDelay.
  std::optional<Whereabouts> known;
  bool seeks_leader = true;  // Otherwise the replicas will do.
};

}  // namespace sidecar
