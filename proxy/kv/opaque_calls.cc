#include "proxy/kv/opaque_calls.h"

namespace sidecar {

void OpaqueCall::OnUpstreamLost(const StreamLoss& loss) {
  store_.NoteLoss(loss);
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
  const auto visit_batch = [&](const Message& /*message*/, std::string_view batch) {
    absl::Status status = ParseBatch(batch, entries_);
    for (const BatchEntry& entry : entries_) visit(entry);
    return status;
  };
  lost_count_ = lost_count_ || !reader.ForEach(data, visit_batch).ok();
}

}  // namespace sidecar
