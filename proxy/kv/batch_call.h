#pragma once

#include <vector>

#include "proxy/kv/former_stream.h"
#include "proxy/kv/kv_call.h"

namespace sidecar {

// Past this, the requests on the oldest are failed.
inline constexpr size_t kMaxFormerStreams = 16;

// BatchCommands. A batch that needs no change passes as it came; otherwise the requests or replies
// that go on are put in a new envelope.
//
// The client's stream stays open when the store is lost, and its requests fail one by one:
// client-go would reopen a failed stream at once, over and over.
class BatchCall final : public KvCall {
 public:
  BatchCall(CallStart start, StoreService& store)
      : KvCall(std::move(start), store, /*batched=*/true) {}

  void Start() override;

 private:
  void OnRequestData(std::string_view data) override;
  void OnRequestEnd() override;
  void OnResponseHeaders(Headers&& headers) override;
  void OnResponseData(std::string_view data) override;
  void OnResponseEnd(Headers trailers) override;
  bool MustPauseClient() const override;
  void UpdateFlowControl() override;
  Instant Sweep(bool all) override;
  void LeaveUpstream() override;

  void Forward(const BatchEntry& entry) override;
  void PassOn(const BatchEntry& entry) override;
  void Answer(uint64_t id, const Command& command, std::string_view response) override;
  void Fail(uint64_t id, const StreamLoss& loss) override;
  void OnRequestMoved() override;

  absl::Status OnRequestBatch(const Message& message, std::string_view batch);
  void ReadReplies(MessageReader& reader, Way way, std::string_view data);
  absl::Status OnReplyBatch(Way way, const Message& message, std::string_view batch);
  void SendBatch(const Bytes& frame);

  MessageReader requests_;
  // Shared, since the way can change while a reply is being read.
  std::shared_ptr<MessageReader> replies_ = std::make_shared<MessageReader>();
  std::vector<std::pair<Way, std::unique_ptr<FormerStream>>> former_;
  std::vector<BatchEntry> entries_;  // Of the batch in hand; a member only to keep its memory.
  bool client_ended_ = false;
  // The client was told this upstream's encoding, so compressed replies can pass as they are.
  bool encoding_agreed_ = false;
  std::string client_encoding_;
};

}  // namespace sidecar
