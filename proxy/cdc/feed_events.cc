// The half of FeedCall that hears the stores: their events, and the end of their streams.
#include "proto/wire.h"
#include "proxy/cdc/feed_call.h"
#include "proxy/kv/kv_adapter.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {

void FeedCall::OnStoreHeaders(const Headers& headers) {
  if (!client().responded()) client_encoding_ = headers.Find("grpc-encoding").value_or("");
  Respond(headers);
}

void FeedCall::OnStoreMessage(StoreStream& stream, const Message& message) {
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
        !field.IsBytes(kFeedEventsField) || OnEvent(stream, InspectFeedEvent(field.bytes));
    if (!passes && !rest) rest.emplace(payload->data(), field.encoded.data());
    if (passes && rest) rest->append(field.encoded);
  }
  if (rest) {
    if (!rest->empty()) SendToClient(Framed(*rest));
  } else {
    const bool readable = !message.compressed() || stream.encoding() == client_encoding_;
    SendToClient(readable ? message.frame : Framed(*payload));
  }
}

bool FeedCall::OnEvent(StoreStream& stream, const FeedEvent& event) {
  // Rows only tell of subscriptions that are still starting, and mostly there are none.
  if (event.error == FeedEvent::Error::kNone && stream.initialized() == std::ssize(subscriptions_))
    return true;
  const auto found = subscriptions_.find(event.key);
  if (found == subscriptions_.end() || found->second.store != stream.store_id()) return true;
  Subscription& subscription = found->second;

  if (event.error == FeedEvent::Error::kNone) {
    subscription.registration.reset();
    if (!subscription.initialized && event.initializes()) {
      subscription.initialized = true;
      stream.CountInitialized(1);
      feeds_.Advance(event.key.region, MoveStep::kEnded);
    }
    return true;
  }
  if (event.error == FeedEvent::Error::kNotLedHere) {
    store_.adapter().ReportDenial(event.key.region, stream.store_id());
    const bool was_rerouted = stream.store_id() != store_.view().id;
    if (store_.treatment().enforced && was_rerouted && subscription.registration &&
        subscription.reroutes < kMostReroutes) {
      Strand(event.key, subscription);
      return false;
    }
  }
  Forget(found);
  return true;
}

void FeedCall::OnStoreEnded(StoreStream& stream, Headers trailers) {
  // This is how a store that shuts down ends its streams. Any other status is meant for the client.
  const absl::StatusCode code = StatusCodeOf(trailers);
  if (store_.treatment().enforced && !client_ended_ &&
      (code == absl::StatusCode::kOk || code == absl::StatusCode::kCancelled ||
       code == absl::StatusCode::kUnavailable)) {
    OnStoreLost(stream, {.cause = "the store ended the feed", .connection_failed = true});
    return;
  }
  RetireStream(stream);
  if (client_ended_ && !streams_.empty()) return;
  for (const auto& [store, other] : streams_) other->Cut();
  FinishWithTrailers(std::move(trailers));
}

void FeedCall::OnStoreLost(StoreStream& stream, const StreamLoss& loss) {
  const StoreId lost = stream.store_id();
  RetireStream(stream);
  if (StoreService* store = store_.adapter().FindStore(lost)) store->NoteLoss(loss);
  if (lost == store_.view().id) ++unexplained_losses_;
  if (!store_.treatment().enforced) {
    if (loss.blames_server() && store_.treatment().inspected && !subscriptions_.empty()) {
      // One region stands for them all.
      store_.adapter().Observe(Request::ShadowOfLoss(
          store_.context(), kSubscription, subscriptions_.begin()->first.region, loop().Now()));
    }
    for (const auto& [store, other] : streams_) other->Cut();
    FinishAfterLoss(loss);
    return;
  }
  if (client_ended_) {
    if (streams_.empty()) FinishWithoutStore();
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
    if (!subscription.initialized) feeds_.Advance(key.region, MoveStep::kEnded);
    Strand(key, subscription);
  }
}

}  // namespace sidecar
