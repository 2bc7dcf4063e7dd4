// The control loop's calls to PD and the stores. They share no connection with the clients'
// traffic, so a probe measures the store and not a queue inside the sidecar.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "proto/commands.h"
#include "proxy/relay/side_call.h"

namespace sidecar {

struct Rpc {
  Address server;
  std::string_view method;
  std::string request;
  Duration timeout;
  std::pair<std::string, std::string> metadata;  // Optional.
  // It dials afresh. The new connection replaces the one in use only if it brings an answer.
  bool on_new_connection = false;
  // It is sent once more, within `timeout`, if a connection that was kept turns out to be lost. A
  // NAT or the server's keepalive may have ended that one, which says nothing about the server.
  bool repeatable = true;
};

// The way to a store.
struct Road {
  Rpc Call(std::string_view method, std::string request, Duration timeout) const {
    Rpc rpc{server, method, std::move(request), timeout};
    if (!forward_to.empty()) rpc.metadata = {std::string(kForwardedHost), forward_to};
    return rpc;
  }

  Address server;
  std::string forward_to;  // The store's real address, if `server` is a neighbour's.
};

inline constexpr std::string_view kBatchPath = "/tikvpb.Tikv/BatchCommands";

inline bool IsUnanswered(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

class RpcClient {
 public:
  using OnDone = absl::AnyInvocable<void(absl::StatusOr<std::string>)>;

  explicit RpcClient(Loop& loop) : loop_(loop) {}

  // `on_done` is called once, on the loop, and never from here. Errors are as in SideCall.
  void Call(Rpc rpc, OnDone on_done, SideCall::OnMessage on_message = nullptr);
  bool IsConnectedTo(const Address& server) const;
  // The next call to `server` resolves and dials afresh.
  void Redial(const Address& server) { servers_.erase(server.ToString()); }

 private:
  struct Line {
    Line(Loop& loop, const Address& to)
        : server(to), dialled(loop.network()->address_map.Apply(to)), upstream(loop, server) {}

    Address server;
    Address dialled;
    Upstream upstream;
  };

  struct Server {
    std::shared_ptr<Line> line;
    // One whose call timed out while it connected. It goes on beside the later attempts, or a
    // server whose name or handshake takes longer than a call's timeout would never be reached.
    std::shared_ptr<Line> slow;
    Instant last_used;
  };

  struct OpenCall {
    Rpc rpc;
    Instant deadline;
    OnDone on_done;
    SideCall::OnMessage on_message;
    std::shared_ptr<Line> line;
    std::optional<SideCall> call;
  };

  std::shared_ptr<Line> LineTo(const Address& address);
  void OnEnded(OpenCall& open, absl::StatusOr<std::string> answer);
  void KeepOrDropLine(const OpenCall& open, const absl::Status& status);

  Loop& loop_;
  absl::flat_hash_map<std::string, Server> servers_;
  absl::flat_hash_map<const OpenCall*, std::unique_ptr<OpenCall>> calls_;
  Timer hang_up_{loop_, [this] {
                   absl::erase_if(servers_, [&](const auto& each) {
                     return each.second.last_used + 1min < loop_.Now();
                   });
                 }};
};

}  // namespace sidecar
