// How each TiCDC version's subscriptions are moved off a dead store. docs/operators/ticdc.md gives
// the reasons.
#pragma once

#include <optional>
#include <string_view>

#include "health/treatment.h"
#include "proto/commands.h"
#include "routing/leaders/whereabouts.h"

namespace sidecar {

// In observe mode, a subscription without a store is a read whose connection has failed.
inline constexpr Command kSubscription{.method = "EventFeed", .kind = CommandKind::kRead};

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

// For a subscription whose stream to its store is gone.
enum class Stranded : uint8_t {
  kMove,  // To the leader, or without one to wherever PD says.
  kWait,  // For other whereabouts.
  kRest,  // And ask again later.
  kStay,  // The store is not lost after all.
};
Stranded NextStepOf(const Treatment& store, const Whereabouts& region);

// Nothing if the store's version is unknown.
std::optional<bool> ServesFeedV2(std::string_view store_version);

}  // namespace sidecar
