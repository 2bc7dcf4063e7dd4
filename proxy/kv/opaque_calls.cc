#include "proxy/kv/opaque_calls.h"

namespace sidecar {

void OpaqueCall::OnUpstreamLost(const StreamLoss& loss) {
  store_.ObserveLoss(loss);
  FinishAfterLoss(loss);
}

void OpaqueBatchCall::OnRequestData(std::string_view data) {
  OpaqueCall::OnRequestData(data);
  unanswered_ += CountEntries(requests_, data);
}

void OpaqueBatchCall::OnResponseData(std::string_view data) {
  OpaqueCall::OnResponseData(data);
  unanswered_ -= CountEntries(replies_, data);
}

// The store acts on no part of a request until it has all of it, so half of one is not owed.
bool OpaqueBatchCall::OwesAnswer(bool /*urgent*/) const { return lost_count_ || unanswered_ > 0; }

int64_t OpaqueBatchCall::CountEntries(MessageReader& reader, std::string_view data) {
  int64_t count = 0;
  for (Message message; !lost_count_ && reader.Next(data, message);) {
    std::string scratch;
    const absl::StatusOr<std::string_view> batch = message.Payload(scratch);
    lost_count_ = !batch.ok() || !ParseBatch(*batch, entries_).ok();
    count += std::ssize(entries_);
  }
  lost_count_ |= !reader.status().ok();
  return count;
}

}  // namespace sidecar
