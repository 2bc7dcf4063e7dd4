// The subscriptions that have been told to leave a dead store, and have not settled yet.
//
// Moves are paced by their completion, so they go as fast as the client and the new leaders can,
// and no faster. A registration does not say which feed it has left, so a region's moves complete
// in turn.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "proto/ids.h"
#include "routing/feeds/feed_rules.h"

namespace sidecar {

using FeedId = uintptr_t;

enum class MoveStep : uint8_t {
  kRegistered,  // The client has asked a living store for the region.
  kEnded,       // That store has scanned it or turned it away.
};

struct Departure {
  RegionId region = 0;
  StoreId from = 0;
  std::optional<Peer> to;
};

class MoveTable {
 public:
  // False if the feed, or all feeds together, have too many under way.
  bool Begin(FeedId feed, const FeedStyle& style, const Departure& departure, Instant now);
  // The feed whose move this was, if any.
  std::optional<FeedId> Advance(RegionId region, MoveStep step, Instant now);
  // Ends the moves that are overdue, since the client may have dropped the table.
  void GiveUp(Instant now);
  void Drop(FeedId feed);

  // The leader that the client was given, if the region is moving away from `from`.
  std::optional<Peer> NewLeaderOf(RegionId region, StoreId from) const;
  size_t size() const { return size_; }

 private:
  struct Move {
    FeedId feed = 0;
    Instant given_up_at;
    bool registered = false;
  };

  struct Region {
    Departure latest;
    std::vector<Move> moves;
  };

  struct Window {
    size_t unregistered = 0;
    size_t uninitialized = 0;
  };

  void Uncount(const Move& move);
  template <typename Predicate>
  void EndIf(Predicate ends);

  absl::flat_hash_map<RegionId, Region> regions_;
  absl::flat_hash_map<FeedId, Window> windows_;
  size_t size_ = 0;
  Instant next_look_ = kLongAgo;
};

}  // namespace sidecar
