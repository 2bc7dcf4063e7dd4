#include "proxy/kv/opaque_calls.h"

namespace sidecar {

void OpaqueCall::OnUpstreamLost(const StreamLoss& loss) {
  store_.ObserveLoss(loss);
  FinishAfterLoss(loss);
}

void OpaqueBatchCall::OnRequestData(std::string_view data) {
  OpaqueCall::OnRequestData(data);
  ForEachEntry(requests_, data, [this](const BatchEntry& request) {
    ++unanswered_;
    if (!CommandForTag(request.tag).is_read()) open_writes_.insert(request.id);
  });
  lost_count_ |= open_writes_.size() > kMaxBatchEntries;
}

void OpaqueBatchCall::OnResponseData(std::string_view data) {
  OpaqueCall::OnResponseData(data);
  ForEachEntry(replies_, data, [this](const BatchEntry& reply) {
    --unanswered_;
    open_writes_.erase(reply.id);
  });
}

// The store acts on no part of a request until it has all of it, so half of one is not owed.
bool OpaqueBatchCall::OwesAnswer(bool urgent) const {
  return lost_count_ || (urgent ? !open_writes_.empty() : unanswered_ > 0);
}

void OpaqueBatchCall::ForEachEntry(MessageReader& reader, std::string_view data,
                                   absl::FunctionRef<void(const BatchEntry&)> visit) {
  for (Message message; !lost_count_ && reader.Next(data, message);) {
    std::string scratch;
    const absl::StatusOr<std::string_view> batch = message.Payload(scratch);
    lost_count_ = !batch.ok() || !ParseBatch(*batch, entries_).ok();
    for (const BatchEntry& entry : entries_) visit(entry);
  }
  lost_count_ |= !reader.status().ok();
}

}  // namespace sidecar
