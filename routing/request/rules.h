// What becomes of a request that has met trouble: the first step that applies.
// docs/operators/steering.md gives the reasons.
#pragma once

#include "health/treatment.h"
#include "proto/commands.h"
#include "routing/leaders/whereabouts.h"
#include "routing/request/reasons.h"

namespace sidecar {

// How far the request has come at its own store. Only a sent one can have changed anything.
enum class Stage : uint8_t {
  kUnsent,
  kSent,      // There is no reply yet.
  kRejected,  // The store said busy, with no wait estimate. That reply is kept back.
  kLost,      // The transport failed, and it is a read, or a write that never left this host.
};

struct Situation {
  const Command* command = nullptr;
  bool for_leader = true;  // Otherwise it is the client's own replica read.
  Stage stage = Stage::kUnsent;
  Instant deadline = kNever;   // When the client gives up.
  bool short_timeout = false;  // Its client tries a follower if, and only if, it times out.
  bool sendable = false;       // There is a copy, which may still be sent to the store.
  Treatment store;
  Whereabouts region;
  Instant troubled_since;
  bool held = false;             // It has been held already...
  bool store_was_left = false;   // ...or gone to a follower, while the store was abandoned.
  std::optional<Peer> follower;  // One that may be asked now.
  bool has_follower = false;     // One that may be asked, if only later.
  bool awaits_follower = false;
  bool may_hedge = false;  // It is late for its kind, and the budget allows a second attempt.
  bool may_say_not_found = false;  // The pace for this region allows it.
};

struct Verdict {
  enum class Step : uint8_t {
    kSend,            // To the store that it was addressed to.
    kLeaveAlone,      // The client gets the store's own reply, now or when it comes.
    kFail,            // As the transport would.
    kHint,            // NotLeader, naming `peer`.
    kRegionNotFound,  // So that the client asks PD.
    kAskFollower,     // `peer`, as a replica read.
    kAwaitFollower,
    kHold,
  };

  Step step = Step::kLeaveAlone;
  Reason reason = Reason::kLeaderUnknown;
  Peer peer;
};

Verdict Decide(const Situation& situation, Instant now);
// The last moment at which Decide() may still say kHold.
Instant HoldLimit(const Situation& situation);

// What a client's health check of an unreachable store gets.
enum class HealthAnswer : uint8_t { kServing, kNotYet, kFailure };
HealthAnswer AnswerHealthCheck(const Treatment& store, bool gets_replica_reads, Instant asked_at,
                               Instant now);

}  // namespace sidecar
