// What feeds on different workers must know of each other. A region that is told to leave one feed
// turns up on another, after a PD lookup on a third connection.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "routing/feeds/move_table.h"

namespace sidecar {

struct FeedSummary {
  StoreId store = 0;
  std::string_view method;
  std::string client_version;
  size_t subscriptions = 0;
};

// Thread-safe. While nothing is moving, a feed's events take no lock.
class SharedFeeds {
 public:
  // As in MoveTable. After a refusal, `on_room` is called once, on any thread, when one of the
  // feed's moves has advanced. It must not call back.
  bool BeginMove(FeedId feed, const FeedStyle& style, const Departure& departure,
                 const std::function<void()>& on_room);
  // True if the region was moving.
  bool Advance(RegionId region, MoveStep step);
  void GiveUpOverdue();
  void DropMoves(FeedId feed);

  bool any_moves() const { return move_count_ > 0; }
  std::optional<Peer> NewLeaderOf(RegionId region, StoreId from) const;

  // For the admin API. `feed` is any address that is the feed's own.
  void Publish(const void* feed, FeedSummary summary);
  void Retract(const void* feed);
  std::vector<FeedSummary> Feeds() const;

 private:
  std::atomic<size_t> move_count_{0};
  mutable std::mutex mutex_;  // For all below.
  MoveTable moves_;
  absl::flat_hash_map<FeedId, std::function<void()>> blocked_;
  absl::flat_hash_map<const void*, FeedSummary> feeds_;
};

}  // namespace sidecar
