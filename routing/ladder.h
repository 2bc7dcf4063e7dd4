// The decision for one request: the first step that applies. docs/decisions.md gives the reasons.
#pragma once

#include <algorithm>
#include <optional>

#include "health/store_state.h"
#include "routing/question.h"

namespace sidecar {

// TiKV's followers stand for election after 10 to 20 s of silence.
inline constexpr Duration kElectionWindow = 25s;

// client-go sleeps 1 to 2 s on its first busy reply, and longer on each one after it.
inline constexpr Duration kBusyHoldLimit = 2s;

// What is known about the request's region, from the side of the store that it was sent to.
struct Whereabouts {
  std::optional<Peer> leader;     // Just confirmed, on another store that is not down.
  std::optional<Peer> neighbour;  // A healthy voter that has caught up.
  std::optional<Peer> follower;   // One of those whose version is sound for follower reads.
  bool route_outdated = false;    // PD has just said that the store cannot lead it.
  bool leader_may_move = false;   // Waiting can help: another replica could lead, and be found.
};

struct Situation {
  StoreState state = StoreState::kHealthy;
  bool cut_off = false;  // The store is down from here, but other stores reach it.
  Whereabouts region;
  Instant waiting_since;  // Since when this region's leader has been sought.

  Instant asked_at;
  bool held = false;            // The request has been held already...
  bool held_while_ill = false;  // ...and the store was found half-dead or down.
  bool follower_budget = false;
  bool may_say_not_found = false;  // The pace for this region allows it.
};

bool WantsFollower(const Question& question, const Situation& situation);

// The last moment at which Decide() may still say kHold.
Instant HoldLimit(const Question& question, const Situation& situation);

Verdict Decide(const Question& question, const Situation& situation, Instant now);

// The rules that a worker applies by itself.

// Only a request that cannot have changed anything may end in a region error after its loss.
inline bool MayBeRedirected(const Command& command, bool unprocessed) {
  return command.is_read() || unprocessed;
}

// A write that was kept back for a verdict, which takes well under a millisecond. After a stall its
// client may have given up on it, and written again.
inline bool MayStillForwardWrite(Instant arrived_at, Instant deadline, Instant now) {
  return now <= std::min(deadline, arrived_at + 1s);
}

// Whether a down store passes the client's health check. That keeps the client's requests coming,
// to be held and then hinted. Once that cannot help, a failure lets the client try followers and
// its own forwarding. Nothing else takes its replica and stale reads off the store.
inline bool PassesHealthCheckWhileDown(bool cut_off, bool gets_replica_reads, Instant down_since,
                                       Instant now) {
  return !cut_off && !gets_replica_reads && now < down_since + kElectionWindow;
}

// Across a cut link a direct check would hang, and pass as soon as the link is back. The first ones
// are failed at once, so that the client's own forwarding starts no later than it would directly.
inline bool HealthCheckWaits(bool cut_off, Instant down_since, Instant asked_at, Instant now) {
  constexpr Duration kConnectTimeout = 20s;  // gRPC's.
  return cut_off && asked_at > down_since + 2s && now < asked_at + kConnectTimeout;
}

}  // namespace sidecar
