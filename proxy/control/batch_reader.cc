#include "proxy/control/batch_reader.h"

#include "proto/batch.h"
#include "proto/commands.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {
namespace {

constexpr size_t kMaxReplyBytes = size_t{64} << 20U;

uint32_t RawGetTag() { return FindCommand("RawGet")->batch_tag; }

}  // namespace

BatchReader::~BatchReader() {
  if (stream_ != nullptr) stream_->Release();
}

void BatchReader::Read(const Address& server, std::string_view raw_get, OnDone on_done) {
  server_ = server;
  unsent_.push_back(EncodeBatchEntry(RawGetTag(), raw_get));
  waiting_.push_back(std::move(on_done));
  send_.Schedule();
}

void BatchReader::Send() {
  if (stream_ != nullptr || unsent_.empty()) return;
  std::vector<BatchEntry> entries;
  entries.reserve(unsent_.size());
  for (const std::string& encoded : unsent_)
    entries.push_back({.id = entries.size(), .encoded = encoded});
  stream_ =
      &upstream_.Open(OwnRequestHeaders(std::string(kKvServicePrefix).append(kBatchMethod)), *this);
  stream_->Send(Framed(BuildBatch(entries)));
  stream_->End();  // TiKV still sends every reply, and then ends the call.
  unsent_.clear();
  out_ = std::exchange(waiting_, {});
  replies_ = MessageReader(kMaxReplyBytes);
  timeout_.FireIn(kLookupTimeout);
}

void BatchReader::OnHeaders(Stream& /*stream*/, Headers headers, bool end) {
  if (!end) return;
  const absl::StatusCode code = StatusCodeOf(headers);
  EndCall(
      absl::Status(code == absl::StatusCode::kOk ? absl::StatusCode::kUnknown : code, "no reply"));
}

void BatchReader::OnData(Stream& /*stream*/, std::string_view data) {
  std::vector<BatchEntry> entries;
  for (Message message; replies_.Next(data, message);) {
    Block scratch;
    const absl::StatusOr<std::string_view> batch = message.Payload(scratch);
    if (!batch.ok() || !ParseBatch(*batch, entries).ok()) continue;
    for (const BatchEntry& entry : entries) {
      if (entry.tag != RawGetTag() || entry.id >= out_.size() || !out_[entry.id]) continue;
      std::exchange(out_[entry.id], nullptr)(entry.body);
    }
  }
}

void BatchReader::OnLost(const StreamLoss& loss) {
  stream_ = nullptr;
  EndCall(loss.connection_failed && !loss.own_shortage ? absl::UnavailableError(loss.cause)
                                                       : absl::UnknownError(loss.cause));
}

void BatchReader::EndCall(const absl::Status& for_the_unanswered) {
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->Release();
  if (absl::IsDeadlineExceeded(for_the_unanswered)) Redial();
  timeout_.Cancel();
  for (OnDone& on_done : std::exchange(out_, {})) {
    if (on_done) on_done(for_the_unanswered);
  }
  send_.Schedule();
}

}  // namespace sidecar
