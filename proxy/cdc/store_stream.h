#pragma once

#include "proxy/kv/store_service.h"
#include "proxy/relay/grpc_message.h"

namespace sidecar {

// One client feed's stream to one store. No two client feeds share one.
class StoreStream final : StreamHandler {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void OnStoreHeaders(const Headers& headers) = 0;
    virtual void OnStoreMessage(StoreStream& stream, const Message& message) = 0;
    // After either of these the stream is silent, and must be retired.
    virtual void OnStoreEnded(StoreStream& stream, Headers trailers) = 0;
    virtual void OnStoreLost(StoreStream& stream, const StreamLoss& loss) = 0;
    virtual void OnStoreDrained() = 0;
  };

  StoreStream(Owner& owner, StoreService& store, Upstream& upstream, const Headers& request);
  StoreStream(StoreStream&&) = delete;
  ~StoreStream() override { Cut(); }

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
  void OnDrained(Stream& /*stream*/) override { owner_.OnStoreDrained(); }
  void OnLost(const StreamLoss& loss) override;
  void OnAnswer(RegionId region, const Whereabouts& whereabouts);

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
  OpenQuestion question_;
};

}  // namespace sidecar
