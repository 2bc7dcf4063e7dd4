// How each TiCDC version's subscriptions are moved off a dead store. docs/ticdc.md gives the
// reasons.
#pragma once

#include <optional>
#include <string_view>

#include "health/time.h"
#include "proto/commands.h"

namespace sidecar {

// To the router, a subscription without a store is a read whose connection has failed.
inline constexpr Command kSubscription{.method = "EventFeed", .effect = Effect::kRead};

// A store sends resolved timestamps every second, unless PD is away or a quorum is lost.
inline constexpr Duration kFeedSilence = 3s;

// While a store is down and its feed's connection is not, a leader's move is looked for this often.
inline constexpr Duration kFeedLeaderCheckPeriod = 1s;

// Some clients reopen a failed feed at once.
inline constexpr Duration kShortestFeedLife = 1s;

// After this many stores have turned a rerouted registration away, the client is told.
inline constexpr uint8_t kMostReroutes = 8;

// Moves that have been announced and have not finished, over all feeds. A store turns registrations
// away at 10,000 waiting scans, and clients then retry without a pause.
inline constexpr size_t kMaxMoves = 4096;

struct FeedStyle {
  // It takes ten errors a second, so its registrations are sent to the new leaders behind its back.
  bool rerouted = false;
  // Regions that it was told to move: not registered again yet, and not initialized yet.
  size_t most_unregistered = 0;
  size_t most_uninitialized = 0;
};

FeedStyle StyleOf(std::string_view client_version, bool multiplexed);

// Nothing if the store's version is unknown.
std::optional<bool> ServesFeedV2(std::string_view store_version);

}  // namespace sidecar
