#include "proxy/cdc/feed_leg.h"

#include "proxy/kv/kv_adapter.h"
#include "proxy/log.h"
#include "proxy/relay/grpc_headers.h"
#include "routing/feed_rules.h"

namespace sidecar {

FeedLeg::FeedLeg(Owner& owner, StoreService& store, Upstream& upstream, const Headers& request)
    : owner_(owner), store_(store), stream_(&upstream.Open(request, *this)), quiet_since_(Now()) {}

void FeedLeg::Send(const Bytes& frame) {
  if (stream_ != nullptr) stream_->Send(frame);
}

void FeedLeg::End() {
  if (stream_ != nullptr) stream_->End();
}

void FeedLeg::SetPaused(bool paused) {
  if (std::exchange(paused_, paused) == paused || stream_ == nullptr) return;
  stream_->SetPaused(paused);
  quiet_since_ = Now();
}

void FeedLeg::Cut() {
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->Release();
  store_.adapter().Withdraw(std::exchange(ticket_, 0));
}

void FeedLeg::Watch(RegionId region) {
  if (stream_ == nullptr) return;
  const StoreView& store = store_.view();
  if (!store_.shunned()) {
    // Silence proves nothing, so it only has the store probed.
    if (initialized_ > 0 && !paused_ &&
        Now() >= std::max(quiet_since_ + kFeedSilence, next_complaint_)) {
      next_complaint_ = Now() + kFeedSilence;
      store_.ObserveSilence();
    }
  } else if (!stream_->left_host()) {
    Abandon("it is down");
  } else if (ticket_ == 0 && region != 0 && Now() >= next_complaint_) {
    // A store may stall for a few seconds and go on, and cutting its feeds would cost a scan of
    // every region. So one is cut only when its connection breaks, or a leader has really left.
    next_complaint_ = Now() + kFeedLeaderCheckPeriod;
    ticket_ = store_.adapter().Ask(*this, 0, {store.id, region, &kSubscription, Stage::kBounced});
  }
}

void FeedLeg::OnHeaders(Stream& /*stream*/, Headers headers, bool end) {
  if (end) {
    Cut();
    const bool cut = events_.mid_message() && StatusCodeOf(headers) == absl::StatusCode::kOk;
    owner_.OnLegEnded(*this, cut ? WithStatus({}, CutMessageError()) : std::move(headers));
    return;
  }
  encoding_ = headers.Find("grpc-encoding").value_or("");
  owner_.OnLegHeaders(headers);
}

void FeedLeg::OnData(Stream& /*stream*/, std::string_view data) {
  quiet_since_ = Now();
  for (Message message; stream_ != nullptr && events_.Next(data, message);)
    owner_.OnLegMessage(*this, message);
  if (stream_ != nullptr && !events_.status().ok()) {
    Cut();
    owner_.OnLegEnded(*this, WithStatus({}, events_.status()));
  }
}

void FeedLeg::OnLost(const StreamLoss& loss) {
  stream_ = nullptr;
  Cut();
  owner_.OnLegLost(*this, loss);
}

void FeedLeg::OnVerdict(uint64_t /*id*/, const Verdict& verdict) {
  ticket_ = 0;
  if (verdict.action == Action::kHint && store_.view().state == StoreState::kDown)
    Abandon("its leaders have left");
}

void FeedLeg::Abandon(std::string_view why) {
  Cut();
  owner_.OnLegLost(
      *this, {.cause = fmt::format("store {}: {}", store_id(), why), .connection_failed = true});
}

}  // namespace sidecar
