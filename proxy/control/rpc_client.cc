#include "proxy/control/rpc_client.h"

#include "proxy/relay/grpc_headers.h"

namespace sidecar {

void RpcClient::Call(Rpc rpc, OnDone on_done, SideCall::OnMessage on_message) {
  auto owned = std::make_unique<OpenCall>();
  OpenCall& open = *owned;
  calls_.emplace(&open, std::move(owned));
  open.line =
      rpc.on_new_connection ? std::make_shared<Line>(loop_, rpc.server) : LineTo(rpc.server);
  rpc.repeatable &= open.line->upstream.connected();
  Headers headers = OwnRequestHeaders(rpc.method);
  headers.Add({"grpc-timeout", std::to_string(rpc.timeout / 1ms) + "m"});
  if (!rpc.metadata.first.empty()) headers.Add({rpc.metadata.first, rpc.metadata.second});
  // Posted, since a line cannot be dropped inside its connection's callback.
  open.call.emplace(
      open.line->upstream, headers, rpc.request,
      [this, &open](const absl::StatusOr<std::string_view>& answer) {
        loop_.Post([this, &open, kept = absl::StatusOr<std::string>(answer)]() mutable {
          OnEnded(*calls_.extract(&open).mapped(), std::move(kept));
        });
      });
  open.call->SetTimeout(rpc.timeout);
  if (on_message)
    open.call->SetOnMessage([&open](std::string_view message) { open.on_message(message); });
  open.deadline = loop_.Now() + rpc.timeout;
  open.rpc = std::move(rpc);
  open.on_done = std::move(on_done);
  open.on_message = std::move(on_message);
}

void RpcClient::OnEnded(OpenCall& open, absl::StatusOr<std::string> answer) {
  KeepOrDropLine(open, answer.status());
  const Duration time_left = open.deadline - loop_.Now();
  if (open.rpc.repeatable && absl::IsUnavailable(answer.status()) &&
      !open.line->upstream.connected() && time_left >= 1ms) {
    open.rpc.repeatable = false;
    open.rpc.timeout = time_left;
    Call(std::move(open.rpc), std::move(open.on_done), std::move(open.on_message));
  } else {
    open.on_done(std::move(answer));
  }
}

bool RpcClient::IsConnectedTo(const Address& server) const {
  const auto found = servers_.find(server.ToString());
  return found != servers_.end() && found->second.line && found->second.line->upstream.connected();
}

// A connection that works outlives a rotation of the certificates, as the clients' do.
std::shared_ptr<RpcClient::Line> RpcClient::LineTo(const Address& address) {
  Server& server = servers_[address.ToString()];
  if (server.slow && !server.slow->upstream.connecting()) {
    const std::shared_ptr<Line> settled = std::exchange(server.slow, nullptr);
    if (settled->upstream.connected() && !IsConnectedTo(address)) server.line = settled;
  }
  if (!server.line || server.line->dialled != loop_.network()->address_map.Apply(address))
    server.line = std::make_shared<Line>(loop_, address);
  server.last_used = loop_.Now();
  if (!hang_up_.armed()) hang_up_.FireIn(1min);
  return server.line;
}

void RpcClient::KeepOrDropLine(const OpenCall& open, const absl::Status& status) {
  const auto found = servers_.find(open.line->server.ToString());
  if (found == servers_.end()) return;
  Server& server = found->second;
  if (!IsUnanswered(status)) {
    if (open.rpc.on_new_connection) server.line = open.line;
  } else if (server.line == open.line) {
    // The policy paces the attempts, so each one after a failure resolves and dials afresh.
    server.line = nullptr;
    if (!server.slow && open.line->upstream.connecting()) server.slow = open.line;
  }
}

}  // namespace sidecar
