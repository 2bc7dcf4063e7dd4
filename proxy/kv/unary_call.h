#pragma once

#include "proxy/kv/kv_call.h"
#include "proxy/kv/read_fold.h"

namespace sidecar {

// A unary KV method: a call of one request. Its reply is gathered whole, so that it can be kept
// back before the client has seen any of it.
class UnaryCall final : public KvCall, ReadFold::Reader {
 public:
  UnaryCall(CallStart start, StoreService& store, const Command& command)
      : KvCall(std::move(start), store, /*batched=*/false), command_(command) {}

  // Where the call goes depends on its message.
  void Start() override {}

 private:
  void OnRequestData(std::string_view data) override;
  void OnRequestEnd() override;
  void OnResponseHeaders(Headers&& headers) override;
  void OnResponseData(std::string_view data) override;
  void OnResponseEnd(Headers trailers) override;
  void OnFinished(absl::StatusCode code) override;
  Instant Sweep(bool all) override;
  const Stream* carrier() const override {
    return upstream() != nullptr ? upstream() : seat_.stream();
  }

  void OnFoldedReply(std::string_view response) override;
  void OnFoldLost(const StreamLoss& loss) override { OnUpstreamLost(loss); }
  void OnUnfolded() override { Send(Framed(CopyOf(0))); }

  void Forward(const BatchEntry& entry) override;
  void PassOn(const BatchEntry& entry) override;
  void Answer(uint64_t id, const Command& command, std::string_view response) override;
  void Fail(uint64_t id, const StreamLoss& loss) override;

  bool Fold(std::string_view request);
  void Send(const Bytes& frame);
  BatchEntry EntryOf(const Message::Head& head) const;

  const Command& command_;
  MessageReader reader_;
  bool has_request_ = false;
  bool not_grpc_ = false;  // The response is some other server's, and is only relayed.
  UnaryReply reply_;
  ReadFold::Seat seat_;
};

}  // namespace sidecar
