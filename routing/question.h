// What an adapter asks about one request, and what it is told to do.
#pragma once

#include <cstdint>
#include <string_view>

#include "health/time.h"
#include "proto/commands.h"
#include "proto/ids.h"
#include "routing/reasons.h"

namespace sidecar {

// Names one question until it is answered or withdrawn.
using Ticket = uint64_t;

// How far the request has come. Only a stuck one can have changed anything.
enum class Stage : uint8_t {
  kUnsent,    // It has just arrived.
  kRejected,  // The store said busy, with no wait estimate. The adapter keeps that reply.
  kBounced,   // The transport failed, and it is a read, or a write that never left this host.
  kStuck,     // It was sent, and there is no reply yet.
};

// Only requests for a region's leader are asked about.
struct Question {
  StoreId store = 0;
  RegionId region = 0;
  const Command* command = nullptr;
  Stage stage = Stage::kUnsent;
  Instant deadline = kNever;  // When the client gives up.
  bool sendable = false;      // The adapter has its bytes, and may still send them to the store.
  bool follower_may_serve = false;  // A snapshot read that no follower has been asked for yet.
  bool short_timeout = false;       // Its client tries a follower if, and only if, it times out.
  bool observed = false;            // Nobody waits: the verdict is only recorded.
};

enum class Action : uint8_t {
  kForward,         // Send it to the store that it was addressed to.
  kPassOn,          // Give the client the store's own reply, now or when it comes.
  kFail,            // Fail it as the transport would.
  kHint,            // Answer NotLeader, naming `peer`.
  kRegionNotFound,  // Answer that, so that the client asks PD.
  kFollowerRead,    // Send it to `peer` as a replica read.
  kHold,            // Not yet. Adapters are never told this: for them, waiting is the default.
};

struct Verdict {
  Action action = Action::kPassOn;
  Reason reason;
  Peer peer;
};

constexpr std::string_view NameOf(Action action) {
  switch (action) {
    case Action::kForward:
      return "forward";
    case Action::kPassOn:
      return "pass_on";
    case Action::kFail:
      return "fail";
    case Action::kHint:
      return "hint";
    case Action::kRegionNotFound:
      return "region_not_found";
    case Action::kFollowerRead:
      return "follower_read";
    case Action::kHold:
      return "hold";
  }
  return "";
}

// Whether the client or the cluster sees something that a direct connection would not have caused.
constexpr bool IsIntervention(Action action) {
  return action != Action::kForward && action != Action::kPassOn;
}

}  // namespace sidecar
