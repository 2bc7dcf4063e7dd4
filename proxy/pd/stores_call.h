#pragma once

#include <vector>

#include "proto/pd.pb.h"
#include "proxy/pd/rewriting_call.h"
#include "proxy/transport/lifeline.h"

namespace sidecar {

// GetStore or GetAllStores. The answer waits for the control loop, so that a client never learns a
// port that is not yet saved and open.
class StoresCall final : public RewritingCall {
 public:
  using RewritingCall::RewritingCall;

 private:
  void Rewrite(std::string_view answer) override;
  void OnAdmitted(const std::vector<absl::StatusOr<std::string>>& listeners);

  // On the wire, GetStore's answer is a list of one.
  pb::GetAllStoresResponse response_;
  std::vector<pb::Store*> tikv_stores_;
  Lifeline lifeline_{loop()};
};

}  // namespace sidecar
