// Why the sidecar did something. docs/admin.md lists the codes, which are metric labels.
#pragma once

#include <string_view>

namespace sidecar {

struct Reason {
  std::string_view code;
  std::string_view text;
};

namespace reasons {

inline constexpr Reason kLeaderMoved{"leader_moved", "the leader is confirmed on another store"};
inline constexpr Reason kStillLeads{"still_leads", "the store is half-dead and still leads"};
inline constexpr Reason kRouteOutdated{"route_outdated",
                                       "PD no longer has the region on this store"};
inline constexpr Reason kLeaderUnknown{"leader_unknown", "no new leader is known yet"};
inline constexpr Reason kNoLeaderInTime{"no_leader_in_time", "no leader was found in time"};
inline constexpr Reason kMovedInFlight{"moved_in_flight",
                                       "the leader moved while the write was in flight"};
inline constexpr Reason kStoreDown{"store_down", "the store is down, and no other leader is known"};
inline constexpr Reason kCutOff{"cut_off", "the store cannot be reached from this host"};
inline constexpr Reason kConnectionFailed{"connection_failed", "the connection failed"};
inline constexpr Reason kStalled{"stalled",
                                 "the sidecar was stalled, and the write may have been abandoned"};
inline constexpr Reason kFeedBroken{"feed_broken", "the feed's subscriptions could not be moved"};
inline constexpr Reason kPredecessor{"predecessor",
                                     "an earlier capture of the same address may still be listed"};

}  // namespace reasons
}  // namespace sidecar
