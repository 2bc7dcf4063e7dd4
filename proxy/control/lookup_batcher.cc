#include "proxy/control/lookup_batcher.h"

#include "proto/batch.h"
#include "proto/commands.h"

namespace sidecar {
namespace {

uint32_t RawGetTag() { return FindCommand("RawGet")->batch_tag; }

}  // namespace

void LookupBatcher::Read(const Road& road, std::string_view raw_get, SideCall::OnDone on_done) {
  road_ = road;
  unsent_.push_back(EncodeBatchEntry(RawGetTag(), raw_get));
  waiting_.push_back(std::move(on_done));
  send_.Schedule();
}

// TiKV sends every reply after the half-close, and then ends the call.
void LookupBatcher::Send() {
  if (!out_.empty() || unsent_.empty()) return;
  std::vector<BatchEntry> entries;
  entries.reserve(unsent_.size());
  for (const std::string& encoded : unsent_)
    entries.push_back({.id = entries.size(), .encoded = encoded});
  rpc_.Call(road_.Call(kBatchPath, BuildBatch(entries), kLookupTimeout),
            std::bind_front(&LookupBatcher::OnCallEnded, this),
            std::bind_front(&LookupBatcher::OnReplies, this));
  unsent_.clear();
  out_ = std::exchange(waiting_, {});
}

void LookupBatcher::OnReplies(std::string_view batch) {
  std::vector<BatchEntry> entries;
  if (!ParseBatch(batch, entries).ok()) return;
  for (const BatchEntry& entry : entries) {
    if (entry.tag == RawGetTag() && entry.id < out_.size() && out_[entry.id])
      std::exchange(out_[entry.id], nullptr)(entry.body);
  }
}

void LookupBatcher::OnCallEnded(const absl::StatusOr<std::string>& end) {
  for (SideCall::OnDone& on_done : std::exchange(out_, {})) {
    if (on_done) on_done(end.ok() ? absl::UnknownError("no reply") : end.status());
  }
  send_.Schedule();
}

}  // namespace sidecar
