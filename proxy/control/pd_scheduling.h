// What PD offers only over HTTP: its list of evictions, the stores' numbers of leaders, and the
// transfer of a leader.
#pragma once

#include <list>

#include "proxy/control/http_call.h"
#include "proxy/control/pd_client.h"

namespace sidecar {

// The policy paces the calls, and each ends within seconds.
class PdScheduling {
 public:
  PdScheduling(Loop& loop, const PdClient& pd) : loop_(loop), pd_(pd) {}

  // None, if PD does not say.
  void ListEvictions(absl::AnyInvocable<void(std::vector<StoreId>)> on_listed);
  // Calls back for each store, unless PD does not say.
  void CountLeaders(absl::AnyInvocable<void(StoreId, uint64_t)> on_count);
  void TransferLeader(RegionId region, StoreId to);

 private:
  void Call(std::string_view path, std::string_view body, HttpCall::OnDone on_done);

  Loop& loop_;
  const PdClient& pd_;
  std::list<std::unique_ptr<HttpCall>> calls_;
};

}  // namespace sidecar
