// What the sidecar can do that a direct connection would not, and why. docs/operators/admin.md
// lists the actions and the codes, which are metric labels.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "health/outcome.h"
#include "proto/ids.h"

namespace sidecar {

enum class Reason : uint8_t {
  kLeaderMoved,
  kStillLeads,
  kSlowStore,
  kLate,
  kIllReplica,
  kBadLink,
  kStuckLeader,
  kRouteOutdated,
  kNoLeaderInTime,
  kLeaderUnknown,
  kPredecessor,
  kMovedInFlight,
  kStoreDown,
  kCutOff,
  kConnectionFailed,
  kStalled,
  kNoReply,
  kAtLimit,
  kFeedBroken,
};

struct ReasonText {
  std::string_view action;
  std::string_view code;
  std::string_view text;
  std::optional<Outcome> outcome;  // If it is how a request ends.
};

// In the order of Reason.
inline constexpr auto kReasonTexts = std::to_array<ReasonText>({
    {"hint", "leader_moved", "the leader is confirmed on another store", Outcome::kRedirected},
    {"follower_read", "still_leads", "the store is half-dead and still leads", Outcome::kFollower},
    {"follower_read", "slow_store", "the store's reads are slow", Outcome::kFollower},
    {"hedge", "late", "the read was late, and another replica answered first", Outcome::kHedged},
    {"replica_read", "ill_replica", "the replica that the client chose lags or is ill",
     Outcome::kFollower},
    {"detour", "bad_link", "a neighbour's link to the store is better than this host's",
     Outcome::kDetoured},
    {"move_leader", "stuck_leader", "the store is half-dead, still leads, and a client waits"},
    {"region_not_found", "route_outdated", "PD no longer has the region on this store",
     Outcome::kRedirected},
    {"region_not_found", "no_leader_in_time", "no leader was found in time", Outcome::kRedirected},
    {"hold", "leader_unknown", "no new leader is known yet"},
    {"hold", "predecessor", "an earlier capture of the same address may still be listed"},
    {"fail", "moved_in_flight", "the leader moved while the write was in flight", Outcome::kFailed},
    {"fail", "store_down", "the store is down, and no other leader is known", Outcome::kFailed},
    {"fail", "cut_off", "the store cannot be reached from this host", Outcome::kFailed},
    {"fail", "connection_failed", "the connection failed", Outcome::kFailed},
    {"fail", "stalled", "the sidecar was stalled, and the write may have been abandoned",
     Outcome::kFailed},
    {"fail", "no_reply", "no reply came, long after the deadline", Outcome::kFailed},
    {"fail", "at_limit", "the client has too many requests open", Outcome::kFailed},
    {"fail", "feed_broken", "the feed's subscriptions could not be moved", Outcome::kFailed},
});

constexpr const ReasonText& TextOf(Reason reason) {
  return kReasonTexts.at(static_cast<size_t>(reason));
}

struct Intervention {
  Reason reason = Reason::kLeaderMoved;
  StoreId store = 0;
  RegionId region = 0;
  std::string_view command;
  StoreId to_store = 0;
  bool enforced = true;  // Otherwise it is what enforce mode would have done.
};

}  // namespace sidecar
