// EventFeed and EventFeedV2. Events pass as they came. The call keeps track of each subscription,
// so that when the store dies the client's stream can stay, and its regions be moved one by one.
//
// A subscription that has delivered anything is never registered again by the sidecar: only the
// client knows the resolved timestamp to go on from.
#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <optional>

#include "proxy/cdc/evacuation.h"
#include "proxy/cdc/store_stream.h"
#include "proxy/kv/kept_bytes.h"
#include "proxy/kv/sweeper.h"

namespace sidecar {

inline constexpr size_t kMaxSubscriptionsPerFeed = size_t{1} << 22U;
inline constexpr size_t kMaxFeedRequestBytes = size_t{4} << 20U;

class FeedCall final : public Call, StoreStream::Owner, Evacuation::Owner, Swept {
 public:
  FeedCall(CallStart start, StoreService& store, SharedFeeds& feeds);
  ~FeedCall() override;

  void Start() override;

 private:
  struct Subscription {
    StoreId store = 0;  // Whose stream carries it; 0 while it is stranded.
    bool initialized = false;
    uint8_t reroutes = 0;
    // Kept until the first event, for a rerouted client or a store that was down.
    std::unique_ptr<KeptBytes> registration;
  };
  using Subscriptions = absl::btree_map<SubscriptionKey, Subscription>;

  // From the client.
  void OnRequestData(std::string_view data) override;
  void OnRequestEnd() override;
  void OnRequest(const Message& message, std::string_view payload);
  void Register(const SubscriptionKey& key, const Message& message, std::string_view payload);
  void Deregister(const SubscriptionKey& key);
  void FinishWithoutStore();

  // From the stores.
  void OnStoreHeaders(const Headers& headers) override;
  void OnStoreMessage(StoreStream& stream, const Message& message) override;
  void OnStoreEnded(StoreStream& stream, Headers trailers) override;
  void OnStoreLost(StoreStream& stream, const StreamLoss& loss) override;
  void OnStoreDrained() override { UpdateFlowControl(); }
  // False if the client is not to see it.
  bool OnEvent(StoreStream& stream, const FeedEvent& event);

  // From the evacuation.
  bool IsStranded(const SubscriptionKey& key) const override;
  void Move(const SubscriptionKey& key, const std::optional<Peer>& leader) override;
  void Stay(const SubscriptionKey& key) override;

  Instant Sweep(bool all) override;
  void UpdateFlowControl() override;
  bool MustPauseClient() const override;

  void Strand(const SubscriptionKey& key, Subscription& subscription, bool pause = false);
  Subscriptions::iterator Forget(Subscriptions::iterator subscription);
  StoreStream& StreamTo(StoreService& store);
  void RetireStream(StoreStream& stream);
  // Always UNAVAILABLE: today's client does not recover from a feed that ends OK or CANCELLED.
  void Break(std::string_view cause);
  void Publish();
  bool rerouted() const { return style_ && style_->rerouted; }

  StoreService& store_;
  SharedFeeds& feeds_;
  bool multiplexed_;
  Instant opened_at_;
  std::optional<FeedStyle> style_;  // From the first request.
  std::string client_version_;
  std::string client_encoding_;
  MessageReader requests_{kMaxFeedRequestBytes};
  bool client_ended_ = false;
  int unexplained_losses_ = 0;
  size_t published_ = 0;
  SubscriptionKey watched_;
  Subscriptions subscriptions_;
  absl::btree_map<StoreId, std::shared_ptr<StoreStream>> streams_;
  std::optional<Evacuation> evacuation_;
};

}  // namespace sidecar
