// What feeds on different workers must know of each other. A region that is told to leave one feed
// turns up on another, after a PD lookup on a third connection.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/synchronization/mutex.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "routing/move_window.h"

namespace sidecar {

struct FeedSummary {
  StoreId store = 0;
  std::string_view method;
  std::string client_version;
  size_t subscriptions = 0;
};

// Thread-safe. While nothing is moving, a feed's events take no lock.
class FeedBoard {
 public:
  using OnStep = std::shared_ptr<const std::function<void(RegionId, MoveStep)>>;

  // False if kMaxMoves are under way. `on_step` is called on any thread, and must not call back.
  bool BeginMove(RegionId region, StoreId from, const std::optional<Peer>& to,
                 const OnStep& on_step);
  // True if the region was moving.
  bool Advance(RegionId region, MoveStep step);

  bool any_moves() const { return move_count_ > 0; }
  // The leader that the client was given, if the region is moving away from `from`.
  std::optional<Peer> NewLeaderOf(RegionId region, StoreId from) const;

  // For the admin API. `feed` is any address that is the feed's own.
  void Publish(const void* feed, FeedSummary summary);
  void Retract(const void* feed);
  std::vector<FeedSummary> Feeds() const;

 private:
  struct Move {
    StoreId from = 0;
    std::optional<Peer> to;
    absl::InlinedVector<OnStep, 1> listeners;
  };

  std::atomic<size_t> move_count_{0};
  mutable absl::Mutex mutex_;
  absl::flat_hash_map<RegionId, Move> moves_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const void*, FeedSummary> feeds_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sidecar
