#include "proxy/cdc/store_stream.h"

#include "proxy/kv/kv_adapter.h"
#include "proxy/log.h"
#include "proxy/relay/grpc_headers.h"
#include "routing/feeds/feed_rules.h"

namespace sidecar {

StoreStream::StoreStream(Owner& owner, StoreService& store, Upstream& upstream,
                         const Headers& request)
    : owner_(owner), store_(store), stream_(&upstream.Open(request, *this)), quiet_since_(Now()) {}

void StoreStream::Send(const Bytes& frame) {
  if (stream_ != nullptr) stream_->Send(frame);
}

void StoreStream::End() {
  if (stream_ != nullptr) stream_->End();
}

void StoreStream::SetPaused(bool paused) {
  if (std::exchange(paused_, paused) == paused || stream_ == nullptr) return;
  stream_->SetPaused(paused);
  quiet_since_ = Now();
}

void StoreStream::Cut() {
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->Release();
  question_ = nullptr;
}

void StoreStream::Watch(RegionId region) {
  if (stream_ == nullptr) return;
  if (!store_.is_avoided()) {
    // Silence proves nothing, so it only has the store probed.
    if (initialized_ > 0 && !paused_ &&
        Now() >= std::max(quiet_since_ + kFeedSilence, next_complaint_)) {
      next_complaint_ = Now() + kFeedSilence;
      store_.context().Note(Signal::kOverdue, Now());
    }
  } else if (!stream_->left_host()) {
    Abandon("it is down");
  } else if (!question_ && region != 0 && Now() >= next_complaint_) {
    // A store may stall for a few seconds and go on, and cutting its feeds would cost a scan of
    // every region. So one is cut only when its connection breaks, or a leader has really left.
    next_complaint_ = Now() + kFeedLeaderCheckPeriod;
    question_ = store_.adapter().Ask({store_id(), region},
                                     std::bind_front(&StoreStream::OnAnswer, this, region));
  }
}

void StoreStream::OnHeaders(Stream& /*stream*/, Headers headers, bool end) {
  if (end) {
    Cut();
    const bool cut = events_.mid_message() && StatusCodeOf(headers) == absl::StatusCode::kOk;
    owner_.OnStoreEnded(*this, cut ? WithStatus({}, CutMessageError()) : std::move(headers));
    return;
  }
  encoding_ = headers.Find("grpc-encoding").value_or("");
  owner_.OnStoreHeaders(headers);
}

void StoreStream::OnData(Stream& /*stream*/, std::string_view data) {
  quiet_since_ = Now();
  for (Message message; stream_ != nullptr && events_.Next(data, message);)
    owner_.OnStoreMessage(*this, message);
  if (stream_ != nullptr && !events_.status().ok()) {
    Cut();
    owner_.OnStoreEnded(*this, WithStatus({}, events_.status()));
  }
}

void StoreStream::OnLost(const StreamLoss& loss) {
  stream_ = nullptr;
  Cut();
  owner_.OnStoreLost(*this, loss);
}

void StoreStream::OnAnswer(RegionId region, const Whereabouts& whereabouts) {
  question_ = nullptr;
  if (!store_.is_avoided()) return;
  if (whereabouts.leader) {
    Abandon("its leaders have left");
  } else if (NextStepOf(store_.treatment(), whereabouts) == Stranded::kWait &&
             Now() < next_complaint_) {
    question_ = store_.adapter().Ask({store_id(), region, whereabouts},
                                     std::bind_front(&StoreStream::OnAnswer, this, region));
  }
}

void StoreStream::Abandon(std::string_view why) {
  Cut();
  owner_.OnStoreLost(
      *this, {.cause = fmt::format("store {}: {}", store_id(), why), .connection_failed = true});
}

}  // namespace sidecar
