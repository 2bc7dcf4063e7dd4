// The feed's life, and what the client sends. feed_events.cc has what the stores send.
#include "proxy/cdc/feed_call.h"

#include "proxy/kv/kv_adapter.h"
#include "proxy/log.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {
namespace {

constexpr size_t kMaxVersionBytes = 64;
constexpr Duration kFeedSweepPeriod = 100ms;

}  // namespace

FeedCall::FeedCall(CallStart start, StoreService& store, SharedFeeds& feeds)
    : Call(std::move(start)),
      Swept(store.adapter().sweeper()),
      store_(store),
      feeds_(feeds),
      multiplexed_(PathOf(request_headers()) == kEventFeedV2),
      opened_at_(loop().Now()) {
  SweepBy(loop().Now() + kFeedSweepPeriod);
}

FeedCall::~FeedCall() { feeds_.Retract(this); }

void FeedCall::Start() {
  if (!store_.is_avoided()) StreamTo(store_);
}

void FeedCall::OnRequestData(std::string_view data) {
  const absl::Status status =
      requests_.ForEach(data, [this](const Message& message, std::string_view payload) {
        if (!finished()) OnRequest(message, payload);
        return absl::OkStatus();
      });
  if (!status.ok()) FinishMalformed("a client", status);
  UpdateFlowControl();
}

void FeedCall::OnRequest(const Message& message, std::string_view payload) {
  const FeedRequest request = InspectFeedRequest(payload);
  if (!style_) {
    client_version_ = request.client_version.substr(0, kMaxVersionBytes);
    style_ = StyleOf(client_version_, multiplexed_);
    Publish();
  }
  if (request.kind == FeedRequest::Kind::kRegister) {
    Register(request.key, message, payload);
    return;
  }
  if (request.kind == FeedRequest::Kind::kDeregister) Deregister(request.key);
  for (const auto& [store, stream] : streams_) stream->Send(message.frame);
}

void FeedCall::Register(const SubscriptionKey& key, const Message& message,
                        std::string_view payload) {
  if (std::max(subscriptions_.size(), evacuation_ ? evacuation_->size() : 0) >=
      kMaxSubscriptionsPerFeed) {
    FinishMalformed("a client",
                    absl::ResourceExhaustedError(fmt::format(
                        "a feed is over the limit of {} subscriptions", kMaxSubscriptionsPerFeed)));
    return;
  }
  Subscription& subscription = subscriptions_[key];
  if (subscription.store != 0) {
    streams_.at(subscription.store)->Send(message.frame);  // A duplicate is for the store to judge.
    return;
  }
  subscription.registration.reset();
  if (rerouted() || store_.is_avoided()) {
    KeptBytes kept = KeptBytes::Of({.body = payload, .encoded = payload});
    subscription.registration = kept ? std::make_unique<KeptBytes>(std::move(kept)) : nullptr;
  }
  if (!store_.is_avoided()) {
    feeds_.Advance(key.region, MoveStep::kRegistered);
    subscription.store = store_.view().id;
    StreamTo(store_).Send(message.frame);
  } else if (rerouted() && !subscription.registration) {
    Break("the store is down, and too many registrations are waiting");
  } else {
    const bool came_back = feeds_.Advance(key.region, MoveStep::kEnded);
    Strand(key, subscription, came_back);
  }
}

void FeedCall::Deregister(const SubscriptionKey& key) {
  const SubscriptionKey last{key.request, key.region == 0 ? UINT64_MAX : key.region};
  auto next = subscriptions_.lower_bound(key);
  while (next != subscriptions_.end() && next->first <= last) next = Forget(next);
}

// A half-close ends all subscriptions. With none before it, it is the client's test for V2.
void FeedCall::OnRequestEnd() {
  if (FinishIfCut(requests_)) return;
  client_ended_ = true;
  for (auto next = subscriptions_.begin(); next != subscriptions_.end();) next = Forget(next);
  for (const auto& [store, stream] : streams_) stream->End();
  if (streams_.empty()) FinishWithoutStore();
}

void FeedCall::FinishWithoutStore() {
  const std::optional<bool> served =
      multiplexed_ && !style_ ? ServesFeedV2(store_.view().version) : true;
  if (!served) {
    Break("the store is down, and its version is not known");
  } else {
    Finish(*served ? absl::OkStatus()
                   : absl::UnimplementedError("the store is older than EventFeedV2"));
  }
}

bool FeedCall::IsStranded(const SubscriptionKey& key) const {
  const auto found = subscriptions_.find(key);
  return !finished() && found != subscriptions_.end() && found->second.store == 0;
}

void FeedCall::Move(const SubscriptionKey& key, const std::optional<Peer>& leader) {
  Traffic& traffic = store_.traffic();
  const auto found = subscriptions_.find(key);
  if (leader && rerouted()) {
    traffic.moves_rerouted.Add();
    found->second.store = leader->store;
    ++found->second.reroutes;
    StreamTo(*store_.adapter().FindStore(leader->store))
        .Send(Framed(found->second.registration->body()));
    return;
  }
  (leader ? traffic.moves_hinted : traffic.moves_not_found).Add();
  store_.adapter().RecordEnd(
      {leader ? Reason::kLeaderMoved : Reason::kRouteOutdated, store_.view().id, key.region,
       kSubscription.method, leader.value_or(Peer()).store},
      kSubscription);
  Forget(found);
  SendToClient(Framed(FeedError(key, leader)));
}

void FeedCall::Stay(const SubscriptionKey& key) {
  // A break would cost a scan of every other region, so a registration that is at hand is sent.
  Subscription& subscription = subscriptions_.at(key);
  if (!subscription.registration || unexplained_losses_ > 1) {
    Break("the connection to the store failed");
    return;
  }
  subscription.store = store_.view().id;
  StreamTo(store_).Send(Framed(subscription.registration->body()));
}

Instant FeedCall::Sweep(bool /*all*/) {
  if (store_.is_avoided()) unexplained_losses_ = 0;
  // No election will come, and the client should know that it is getting nothing.
  const auto is_starved = [&](const auto& entry) {
    return entry.second.store == 0 || entry.second.store == store_.view().id;
  };
  if (store_.treatment().enforced && store_.treatment().cut_off &&
      loop().Now() > opened_at_ + kShortestFeedLife &&
      std::ranges::any_of(subscriptions_, is_starved)) {
    Break("the store cannot be reached from this host");
  }
  if (!store_.treatment().enforced && evacuation_ && evacuation_->size() > 0)
    Break("the store's feed was lost");
  if (finished()) {
    streams_.clear();
    evacuation_.reset();
    return kNever;
  }
  // Each sweep shows the streams another subscription.
  auto sample = subscriptions_.upper_bound(watched_);
  if (sample == subscriptions_.end()) sample = subscriptions_.begin();
  const StoreId sample_store = sample == subscriptions_.end() ? 0 : sample->second.store;
  if (sample != subscriptions_.end()) watched_ = sample->first;
  for (const auto& [store, stream] : absl::btree_map(streams_))
    stream->Watch(store == sample_store ? watched_.region : 0);

  if (evacuation_) evacuation_->Sweep();
  if (published_ != subscriptions_.size()) Publish();
  return loop().Now() + kFeedSweepPeriod;
}

void FeedCall::UpdateFlowControl() {
  Call::UpdateFlowControl();
  for (const auto& [store, stream] : streams_) stream->SetPaused(client().backlogged());
}

bool FeedCall::MustPauseClient() const {
  // Errors made here have no stream to pause, so they are bounded by the registrations that cause
  // them.
  return (store_.is_avoided() && client().backlogged()) ||
         std::ranges::any_of(streams_,
                             [](const auto& entry) { return entry.second->backlogged(); });
}

void FeedCall::Strand(const SubscriptionKey& key, Subscription& subscription, bool pause) {
  subscription.store = 0;
  subscription.initialized = false;
  if (!evacuation_)
    evacuation_.emplace(static_cast<Evacuation::Owner&>(*this), store_, feeds_,
                        style_.value_or(FeedStyle()));
  evacuation_->Add(key, pause);
}

FeedCall::Subscriptions::iterator FeedCall::Forget(Subscriptions::iterator subscription) {
  const auto& [key, state] = *subscription;
  if (state.initialized) {
    streams_.at(state.store)->CountInitialized(-1);
  } else if (state.store != 0) {
    feeds_.Advance(key.region, MoveStep::kEnded);
  }
  return subscriptions_.erase(subscription);
}

StoreStream& FeedCall::StreamTo(StoreService& store) {
  std::shared_ptr<StoreStream>& stream = streams_[store.view().id];
  if (!stream) {
    Upstream& upstream = &store == &store_ ? server() : store.side_upstream();
    stream = std::make_shared<StoreStream>(static_cast<StoreStream::Owner&>(*this), store, upstream,
                                           request_headers());
    stream->SetPaused(client().backlogged());
  }
  return *stream;
}

void FeedCall::RetireStream(StoreStream& stream) {
  loop().Retire(std::move(streams_.extract(stream.store_id()).mapped()));
  UpdateFlowControl();
}

void FeedCall::Break(std::string_view cause) {
  if (!finished() && store_.treatment().enforced)
    store_.adapter().RecordEnd({Reason::kFeedBroken, store_.view().id, 0, kSubscription.method},
                               kSubscription);
  for (const auto& [store, stream] : streams_) stream->Cut();
  Finish(absl::UnavailableError(std::string(cause)));
}

void FeedCall::Publish() {
  published_ = subscriptions_.size();
  feeds_.Publish(this, {store_.view().id, multiplexed_ ? "EventFeedV2" : "EventFeed",
                        client_version_, published_});
}

}  // namespace sidecar
