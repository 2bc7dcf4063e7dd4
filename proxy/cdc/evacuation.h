// The queue of one feed's subscriptions that have no store: finds each one's leader, and hands it
// back to the feed when it is its turn to move.
#pragma once

#include <deque>

#include "proto/feed_messages.h"
#include "proxy/cdc/shared_feeds.h"
#include "proxy/kv/store_service.h"
#include "proxy/transport/lifeline.h"

namespace sidecar {

class Evacuation final {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual bool IsStranded(const SubscriptionKey& key) const = 0;
    // Without a leader, PD no longer has the region on this store.
    virtual void Move(const SubscriptionKey& key, const std::optional<Peer>& leader) = 0;
    // The store is not down after all.
    virtual void Stay(const SubscriptionKey& key) = 0;
  };

  Evacuation(Owner& owner, StoreService& store, SharedFeeds& feeds, FeedStyle style);
  Evacuation(Evacuation&&) = delete;
  ~Evacuation() { feeds_.DropMoves(feed_id()); }

  // With `pause`, it is looked at no sooner than the next sweep.
  void Add(const SubscriptionKey& key, bool pause);
  void Sweep();
  // Keys may stay queued after their subscription has gone.
  size_t size() const { return unasked_.size() + in_hand(); }

 private:
  struct Found {
    SubscriptionKey key;
    std::optional<Peer> leader;
    Instant at;
  };

  void OnAnswer(const SubscriptionKey& key, const Whereabouts& whereabouts);
  void Ask(const SubscriptionKey& key, std::optional<Whereabouts> known);
  void Pump();
  void MoveFound();
  bool IsFresh(const Found& found) const;
  size_t in_hand() const { return asked_.size() + found_.size() + resting_.size(); }
  FeedId feed_id() const { return reinterpret_cast<FeedId>(this); }
  Instant Now() const { return store_.loop().Now(); }

  Owner& owner_;
  StoreService& store_;
  SharedFeeds& feeds_;
  FeedStyle style_;
  std::deque<SubscriptionKey> unasked_;
  absl::flat_hash_map<uint64_t, OpenQuestion> asked_;
  uint64_t last_id_ = 0;
  std::deque<Found> found_;
  std::vector<SubscriptionKey> resting_;
  Instant rest_ends_;
  Deferred pump_{store_.loop(), [this] { Pump(); }};
  Lifeline lifeline_{store_.loop()};
  std::function<void()> on_room_ = lifeline_.Bind([this] { pump_.Schedule(); });
};

}  // namespace sidecar
