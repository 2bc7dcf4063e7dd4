// Calls to a store that pass byte for byte.
#pragma once

#include <absl/container/flat_hash_set.h>

#include "proto/batch.h"
#include "proxy/kv/store_service.h"

namespace sidecar {

// A call that is not inspected still shows when the connection fails.
class OpaqueCall : public Call {
 public:
  OpaqueCall(CallStart start, StoreService& store) : Call(std::move(start)), store_(store) {}

 private:
  void OnUpstreamLost(const StreamLoss& loss) override;

  StoreService& store_;
};

// BatchCommands. It notes the entries as they pass, only so that a restart can end it when none is
// unanswered. If it loses count, it goes on for as long as it may.
class OpaqueBatchCall final : public OpaqueCall {
 public:
  using OpaqueCall::OpaqueCall;

 private:
  void OnRequestData(std::string_view data) override;
  void OnResponseData(std::string_view data) override;
  bool OwesAnswer(bool urgent) const override;
  void ForEachEntry(MessageReader& reader, std::string_view data,
                    absl::FunctionRef<void(const BatchEntry&)> visit);

  MessageReader requests_;
  MessageReader replies_;
  std::vector<BatchEntry> entries_;
  int64_t unanswered_ = 0;
  absl::flat_hash_set<uint64_t> open_writes_;
  bool lost_count_ = false;
};

}  // namespace sidecar
