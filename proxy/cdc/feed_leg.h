#pragma once

#include "proxy/kv/store_service.h"
#include "proxy/link/asker.h"
#include "proxy/relay/grpc_message.h"

namespace sidecar {

// One client feed's stream to one store. No two client feeds share one.
class FeedLeg final : StreamHandler, Asker {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void OnLegHeaders(const Headers& headers) = 0;
    virtual void OnLegMessage(FeedLeg& leg, const Message& message) = 0;
    // After either of these the leg is silent, and must be retired.
    virtual void OnLegEnded(FeedLeg& leg, Headers trailers) = 0;
    virtual void OnLegLost(FeedLeg& leg, const StreamLoss& loss) = 0;
    virtual void OnLegDrained() = 0;
  };

  FeedLeg(Owner& owner, StoreService& store, Upstream& upstream, const Headers& request);
  FeedLeg(FeedLeg&&) = delete;
  ~FeedLeg() override { Cut(); }

  void Send(const Bytes& frame);
  void End();
  void SetPaused(bool paused);
  // Nothing more is heard of it.
  void Cut();

  // Call a few times a second, with any one of the regions that it carries, or 0.
  void Watch(RegionId region);
  void CountInitialized(int change) { initialized_ += change; }

  int64_t initialized() const { return initialized_; }
  StoreId store_id() const { return store_.view().id; }
  bool backlogged() const { return stream_ != nullptr && stream_->backlogged(); }
  const std::string& encoding() const { return encoding_; }

 private:
  void OnHeaders(Stream& stream, Headers headers, bool end) override;
  void OnData(Stream& stream, std::string_view data) override;
  void OnEnd(Stream& stream) override { OnHeaders(stream, {}, true); }
  void OnDrained(Stream& /*stream*/) override { owner_.OnLegDrained(); }
  void OnLost(const StreamLoss& loss) override;
  void OnVerdict(uint64_t id, const Verdict& verdict) override;

  void Abandon(std::string_view why);
  Instant Now() const { return store_.loop().Now(); }

  Owner& owner_;
  StoreService& store_;
  Stream* stream_;
  MessageReader events_;
  std::string encoding_;
  int64_t initialized_ = 0;
  bool paused_ = false;
  Instant quiet_since_;
  Instant next_complaint_ = kLongAgo;
  Ticket ticket_ = 0;
};

}  // namespace sidecar
