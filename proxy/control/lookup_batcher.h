// Sends the sidecar's own RawGets to one store, many to a call. When a thousand leaders move at
// once, a unary call for each would cost more than the clients' reads themselves.
#pragma once

#include "proxy/control/rpc_client.h"

namespace sidecar {

inline constexpr Duration kLookupTimeout = 1s;

// One call is out at a time, and what is asked meanwhile goes in the next. The finder bounds that.
class LookupBatcher {
 public:
  LookupBatcher(Loop& loop, RpcClient& rpc) : rpc_(rpc), send_(loop, [this] { Send(); }) {}

  // `on_done` is called once, and never from here.
  void Read(const Road& road, std::string_view raw_get, SideCall::OnDone on_done);

 private:
  void Send();
  void OnReplies(std::string_view batch);
  void OnCallEnded(const absl::StatusOr<std::string>& end);

  RpcClient& rpc_;
  Road road_;
  std::vector<std::string> unsent_;
  std::vector<SideCall::OnDone> waiting_;  // For `unsent_`.
  std::vector<SideCall::OnDone> out_;      // By request id; empty once answered.
  Deferred send_;
};

}  // namespace sidecar
