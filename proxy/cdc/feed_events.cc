// The half of FeedCall that hears the stores: their events, and the end of their streams.
#include "proto/wire.h"
#include "proxy/cdc/feed_call.h"
#include "proxy/kv/kv_adapter.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {

void FeedCall::OnLegHeaders(const Headers& headers) {
  if (!client().responded()) client_encoding_ = headers.Find("grpc-encoding").value_or("");
  Respond(headers);
}

void FeedCall::OnLegMessage(FeedLeg& leg, const Message& message) {
  Block scratch;
  const absl::StatusOr<std::string_view> payload = message.Payload(scratch);
  if (!payload.ok()) {
    FinishMalformed("a store", payload.status());
    return;
  }
  std::optional<std::string> rest;  // The message so far, once an event has been left out.
  WireReader reader(*payload);
  for (WireField field; reader.Next(field);) {
    const bool passes =
        !field.IsBytes(kFeedEventsField) || OnEvent(leg, InspectFeedEvent(field.bytes));
    if (!passes && !rest) rest.emplace(payload->data(), field.encoded.data());
    if (passes && rest) rest->append(field.encoded);
  }
  if (rest) {
    if (!rest->empty()) SendToClient(Framed(*rest));
  } else {
    const bool readable = !message.compressed() || leg.encoding() == client_encoding_;
    SendToClient(readable ? message.frame : Framed(*payload));
  }
}

bool FeedCall::OnEvent(FeedLeg& leg, const FeedEvent& event) {
  // Rows only tell of subscriptions that are still starting, and mostly there are none.
  if (event.error == FeedEvent::Error::kNone && leg.initialized() == std::ssize(subscriptions_))
    return true;
  const auto found = subscriptions_.find(event.key);
  if (found == subscriptions_.end() || found->second.store != leg.store_id()) return true;
  Subscription& subscription = found->second;

  if (event.error == FeedEvent::Error::kNone) {
    subscription.registration.reset();
    if (!subscription.initialized && event.initializes()) {
      subscription.initialized = true;
      leg.CountInitialized(1);
      board().Advance(event.key.region, MoveStep::kEnded);
    }
    return true;
  }
  if (event.error == FeedEvent::Error::kNotLedHere) {
    store_.adapter().control().ReportNotLeader(event.key.region, leg.store_id());
    const bool was_rerouted = leg.store_id() != store_.view().id;
    if (store_.steers() && was_rerouted && subscription.registration &&
        subscription.reroutes < kMostReroutes) {
      Strand(event.key, subscription);
      return false;
    }
  }
  Forget(found);
  return true;
}

void FeedCall::OnLegEnded(FeedLeg& leg, Headers trailers) {
  // This is how a store that shuts down ends its streams. Any other status is meant for the client.
  const absl::StatusCode code = StatusCodeOf(trailers);
  if (store_.steers() && !client_ended_ &&
      (code == absl::StatusCode::kOk || code == absl::StatusCode::kCancelled ||
       code == absl::StatusCode::kUnavailable)) {
    OnLegLost(leg, {.cause = "the store ended the feed", .connection_failed = true});
    return;
  }
  RetireLeg(leg);
  if (client_ended_ && !legs_.empty()) return;
  for (const auto& [store, other] : legs_) other->Cut();
  FinishWithTrailers(std::move(trailers));
}

void FeedCall::OnLegLost(FeedLeg& leg, const StreamLoss& loss) {
  const StoreId lost = leg.store_id();
  RetireLeg(leg);
  if (StoreService* store = store_.adapter().FindStore(lost)) store->ObserveLoss(loss);
  if (lost == store_.view().id) ++unexplained_losses_;
  if (!store_.steers()) {
    if (loss.connection_failed && !subscriptions_.empty()) {  // One region stands for them all.
      store_.adapter().control().Observe(
          {lost, subscriptions_.begin()->first.region, &kSubscription, Stage::kBounced});
    }
    for (const auto& [store, other] : legs_) other->Cut();
    FinishAfterLoss(loss);
    return;
  }
  if (client_ended_) {
    if (legs_.empty()) FinishWithoutStore();
    return;
  }
  // A rerouted client must get no errors, so what it has had events of can only end with the
  // stream.
  const auto needs_break = [&](const auto& entry) {
    return entry.second.store == lost && !entry.second.registration;
  };
  if (!loss.connection_failed || (rerouted() && std::ranges::any_of(subscriptions_, needs_break))) {
    Break(loss.cause);
    return;
  }
  for (auto& [key, subscription] : subscriptions_) {
    if (subscription.store != lost) continue;
    if (!subscription.initialized) board().Advance(key.region, MoveStep::kEnded);
    Strand(key, subscription);
  }
}

}  // namespace sidecar
