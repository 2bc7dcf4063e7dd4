#include "proxy/kv/read_fold.h"

#include <algorithm>

#include "proxy/relay/grpc_headers.h"

namespace sidecar {
namespace {

// A busy TiKV serves four or more gets of one message as one task. They would then wait for each
// other, share the first one's resource group, and all go unanswered if one has a wrong key.
constexpr size_t kReadsInAMessage = 3;

// Calls of their own would share the connection frame by frame, so a larger reply holds others up.
constexpr size_t kLargeReplyBytes = size_t{16} * 1024;
constexpr Duration kPauseAfterLargeReply = 10s;
constexpr Duration kPauseAfterRefusal = 1min;
constexpr Duration kIdleFoldLife = 10s;

bool IsPlain(const Header& header) {
  const auto& [name, value, sensitive] = header;
  if (name == "content-type")
    return value == "application/grpc" || value == "application/grpc+proto";
  return name.starts_with(':') || name == "te" || name == "user-agent" || name == "grpc-timeout" ||
         name == "grpc-accept-encoding" || name == "accept-encoding" || name == "grpc-encoding" ||
         name == "tikv-batch-conn-index";  // It only numbers a client's streams.
}

// Whether a call's headers say nothing that a batch would lose.
bool HasPlainHeaders(const Headers& request) {
  for (const Header& header : request) {  // NOLINT(readability-use-anyofallof): it is no range.
    if (!IsPlain(header)) return false;
  }
  return true;
}

}  // namespace

bool ReadFold::Seat::Take(StoreService& store, Upstream& upstream, const Headers& client,
                          const Command& command, std::string_view request, Reader& reader) {
  if (!store.treatment().folded || command.gauge != Gauge::kRead ||
      request.size() > kMaxFoldedRequestBytes || !upstream.has_calls() || !HasPlainHeaders(client))
    return false;
  std::unique_ptr<StreamHandler>& standing = upstream.standing_handler();
  if (!standing) standing = std::make_unique<ReadFold>(store, upstream);
  auto& fold = static_cast<ReadFold&>(*standing);
  if (!fold.MakeRoom(client)) return false;
  fold_ = &fold;
  reader_ = &reader;
  tag_ = command.batch_tag;
  fold.Add(*this, request);
  return true;
}

void ReadFold::Seat::Leave() {
  if (fold_ == nullptr) return;
  fold_->unanswered_[id_] = nullptr;
  --std::exchange(fold_, nullptr)->seated_;
}

bool ReadFold::MakeRoom(const Headers& client) {
  if (loop().Now() < paused_until_) return false;
  if (stream_ != nullptr) {
    if (upstream_.Carries(*stream_) && unanswered_.size() < kMaxFoldedReads)
      return !ending_ && !stream_->backlogged();
    if (seated_ > 0) return false;
    Close();
  }
  // Behind other calls, it would take all its reads with it.
  if (!upstream_.has_room()) return false;
  stream_ = &upstream_.Open(
      HeadersOnBehalfOf(client, std::string(kKvServicePrefix).append(kBatchMethod)), *this);
  replies_ = std::make_shared<MessageReader>();
  idle_.FireIn(kIdleFoldLife);
  return true;
}

void ReadFold::Add(Seat& seat, std::string_view request) {
  seat.id_ = ++last_id_;
  unanswered_.emplace(seat.id_, &seat);
  ++seated_;
  store_.traffic().folded_reads.Add();
  if (unsent_.empty() || in_last_message_ == kReadsInAMessage) {
    last_message_at_ = unsent_.size();
    in_last_message_ = 0;
    unsent_.append(kPrefixBytes, '\0');
  }
  ++in_last_message_;
  AppendToBatch(unsent_, seat.id_, seat.tag_, request);
  WritePrefix(&unsent_[last_message_at_], unsent_.size() - last_message_at_ - kPrefixBytes);
  send_.Schedule();
}

void ReadFold::SendUnsent() {
  if (stream_ != nullptr) stream_->Send({unsent_});
  unsent_.clear();
  if (unsent_.capacity() > kLargeReplyBytes) unsent_.shrink_to_fit();
}

void ReadFold::OnHeaders(Stream& /*stream*/, Headers headers, bool end) {
  if (end || headers.Find(":status") != "200") Unfold();
}

void ReadFold::OnData(Stream& /*stream*/, std::string_view data) {
  const std::shared_ptr<MessageReader> reader = replies_;  // A reply may lead to a new stream.
  const auto visit = [this](const Message& /*message*/, std::string_view batch) {
    return OnBatch(batch);
  };
  if (!reader->ForEach(data, visit).ok()) Unfold();
}

absl::Status ReadFold::OnBatch(std::string_view batch) {
  uint64_t slow_score = 0;
  if (absl::Status status = ParseBatch(batch, entries_, &slow_score); !status.ok()) return status;
  if (slow_score != 0) store_.context().NoteSlowScore(slow_score, loop().Now());
  for (const BatchEntry& entry : entries_) {
    if (entry.body.size() > kLargeReplyBytes) paused_until_ = loop().Now() + kPauseAfterLargeReply;
    const auto found = unanswered_.find(entry.id);
    if (found == unanswered_.end()) continue;
    if (found->second != nullptr && entry.tag != found->second->tag_)
      return absl::InternalError("the reply is another command's");
    if (Reader* reader = Unseat(found)) reader->OnFoldedReply(entry.body);
  }
  return absl::OkStatus();
}

ReadFold::Reader* ReadFold::Unseat(Unanswered::iterator read) {
  Seat* const seat = read->second;
  unanswered_.erase(read);
  if (seat == nullptr) return nullptr;
  seat->fold_ = nullptr;
  --seated_;
  return seat->reader_;
}

void ReadFold::OnLost(const StreamLoss& loss) {
  stream_ = nullptr;
  if (!loss.connection_failed) {
    Unfold();
    return;
  }
  EndAll([&](Reader& reader) { reader.OnFoldLost(loss); });
}

// A read is safe to repeat, and in a call of its own it gets its own error, if it has one.
void ReadFold::Unfold() {
  if (!ending_) paused_until_ = loop().Now() + kPauseAfterRefusal;
  EndAll([](Reader& reader) { reader.OnUnfolded(); });
}

// Each reader may leave other seats, but can take none meanwhile.
void ReadFold::EndAll(absl::FunctionRef<void(Reader&)> tell) {
  const Instant paused_until = std::exchange(paused_until_, kNever);
  while (!unanswered_.empty()) {
    if (Reader* reader = Unseat(unanswered_.begin())) tell(*reader);
  }
  Close();
  paused_until_ = paused_until;
}

void ReadFold::Close() {
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->Release();
  ending_ = false;
  unanswered_.clear();
  unsent_.clear();
  idle_.Cancel();
}

// TiKV logs a stream that is cancelled as an error, so that comes second.
void ReadFold::CheckIdle() {
  idle_.FireIn(kIdleFoldLife);
  if (std::exchange(id_at_last_check_, last_id_) != last_id_ || seated_ > 0) return;
  std::exchange(ending_, true) ? Close() : stream_->End();
}

}  // namespace sidecar
