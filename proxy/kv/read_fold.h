// Carries one connection's concurrent point reads in a single BatchCommands stream, where each
// would cost both ends a stream and three header blocks. No read waits for another to come.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "proto/batch.h"
#include "proxy/kv/store_service.h"

namespace sidecar {

// Past these, a read goes as a call of its own. The first is TiKV's limit on a connection's calls.
inline constexpr size_t kMaxFoldedReads = 1024;
inline constexpr size_t kMaxFoldedRequestBytes = 4096;

class ReadFold final : public StreamHandler {
 public:
  // It hears once, and may then be destroyed.
  class Reader {
   public:
    virtual ~Reader() = default;
    virtual void OnFoldedReply(std::string_view response) = 0;
    virtual void OnFoldLost(const StreamLoss& loss) = 0;
    // The store would not answer it in a batch, and may in a call of its own.
    virtual void OnUnfolded() = 0;
  };

  // One read's place in a fold. Leaving it drops the reply.
  class Seat {
   public:
    Seat() = default;
    Seat(Seat&&) = delete;
    ~Seat() { Leave(); }

    // False if the read is to go as a call of its own. `client` are its client's headers.
    bool Take(StoreService& store, Upstream& upstream, const Headers& client,
              const Command& command, std::string_view request, Reader& reader);
    void Leave();
    // Null unless the read is on its way.
    const Stream* stream() const { return fold_ == nullptr ? nullptr : fold_->stream_; }

   private:
    friend class ReadFold;
    ReadFold* fold_ = nullptr;
    Reader* reader_ = nullptr;
    uint64_t id_ = 0;
    uint32_t tag_ = 0;
  };

  ReadFold(StoreService& store, Upstream& upstream) : store_(store), upstream_(upstream) {}
  ReadFold(ReadFold&&) = delete;
  ~ReadFold() override { Close(); }

 private:
  using Unanswered = absl::flat_hash_map<uint64_t, Seat*>;  // Null for a seat that was left.

  void OnHeaders(Stream& stream, Headers headers, bool end) override;
  void OnData(Stream& stream, std::string_view data) override;
  void OnEnd(Stream& /*stream*/) override { Unfold(); }
  void OnDrained(Stream& /*stream*/) override {}
  void OnLost(const StreamLoss& loss) override;

  bool MakeRoom(const Headers& client);
  void Add(Seat& seat, std::string_view request);
  void SendUnsent();
  absl::Status OnBatch(std::string_view batch);
  // Null if the seat has been left.
  Reader* Unseat(Unanswered::iterator read);
  void EndAll(absl::FunctionRef<void(Reader&)> tell);
  void Unfold();
  void Close();
  void CheckIdle();
  Loop& loop() const { return upstream_.loop(); }

  StoreService& store_;
  Upstream& upstream_;
  Stream* stream_ = nullptr;
  bool ending_ = false;
  Instant paused_until_ = kLongAgo;
  uint64_t last_id_ = 0;
  uint64_t id_at_last_check_ = 0;
  Unanswered unanswered_;
  size_t seated_ = 0;

  std::string unsent_;  // Whole messages, of which the last may still grow.
  size_t last_message_at_ = 0;
  size_t in_last_message_ = 0;
  std::shared_ptr<MessageReader> replies_;
  std::vector<BatchEntry> entries_;
  Deferred send_{loop(), [this] { SendUnsent(); }};
  Timer idle_{loop(), [this] { CheckIdle(); }};
};

}  // namespace sidecar
