#include "proxy/relay/front_door.h"

#include <optional>

#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr std::string_view kHttp2Start = "PRI ";
constexpr Duration kFirstBytesTimeout = 20s;
constexpr Duration kFirstBytesTimeoutInDrain = 1s;

std::string Unavailable(std::string_view cause) {
  const std::string body = fmt::format("tikv-sidecar: {}\n", cause);
  return fmt::format(
      "HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n"
      "Connection: close\r\n\r\n{}",
      body.size(), body);
}

}  // namespace

struct FrontDoor::Visitor {
  std::shared_ptr<void> slot;
  std::unique_ptr<Socket> socket;
  std::string first_bytes;
  std::optional<Timer> patience;
  std::optional<Tunnel> tunnel;
};

void FrontDoor::Admit(Fd client, std::shared_ptr<void> slot) {
  auto owned = std::make_shared<Visitor>();
  Visitor& visitor = *owned;
  visitors_.emplace(&visitor, std::move(owned));
  visitor.slot = std::move(slot);
  visitor.socket = std::make_unique<Socket>(loop_, std::move(client));
  visitor.socket->Watch([this, &visitor] { Greet(visitor); }, [] {});
  visitor.patience.emplace(loop_, [this, &visitor] { Dismiss(visitor); });
  visitor.patience->FireIn(kFirstBytesTimeout);
}

void FrontDoor::Drain() {
  draining_ = true;
  for (auto next = visitors_.begin(); next != visitors_.end();) {
    Visitor& visitor = *(next++)->first;
    if (visitor.tunnel) {
      visitor.tunnel->CloseWhenQuiet();
    } else {
      visitor.patience->FireIn(kFirstBytesTimeoutInDrain);
    }
  }
}

void FrontDoor::CloseTunnels() {
  for (auto next = visitors_.begin(); next != visitors_.end();) {
    Visitor& visitor = *(next++)->first;
    if (visitor.tunnel) Dismiss(visitor);
  }
}

void FrontDoor::CloseAll() {
  while (!visitors_.empty()) Dismiss(*visitors_.begin()->first);
}

std::vector<std::string> FrontDoor::BusyTunnels() const {
  std::vector<std::string> peers;
  for (const auto& [key, visitor] : visitors_) {
    if (visitor->tunnel && !visitor->tunnel->IsQuiet())
      peers.push_back(visitor->tunnel->PeerName());
  }
  return peers;
}

void FrontDoor::Greet(Visitor& visitor) {
  const absl::StatusOr<std::string_view> input = visitor.socket->Read();
  if (!input.ok()) {
    Dismiss(visitor);
    return;
  }
  const std::string& bytes = visitor.first_bytes.append(*input);
  if (bytes.size() < kHttp2Start.size()) return;

  if (bytes.starts_with(kHttp2Start)) {
    owner_.ServeHttp2(std::move(visitor.socket), std::move(visitor.slot), bytes);
    Dismiss(visitor);
  } else if (bytes.front() >= 'A' && bytes.front() <= 'Z') {
    OpenTunnel(visitor);
  } else {
    static ThrottledWarning warning;
    warning.Log(fmt::format("malformed request from {}: it is neither HTTP/2 nor HTTP/1.1{}",
                            visitor.socket->PeerName(),
                            bytes.front() == '\x16' ? ", and looks like TLS" : ""));
    Dismiss(visitor);
  }
}

void FrontDoor::OpenTunnel(Visitor& visitor) {
  visitor.patience.reset();
  visitor.tunnel.emplace(loop_, std::move(visitor.socket), std::exchange(visitor.first_bytes, {}),
                         [this, &visitor] { Dismiss(visitor); });
  if (const absl::StatusOr<Address> server = owner_.HttpServer(); server.ok()) {
    visitor.tunnel->Connect(*server, Unavailable);
  } else {
    visitor.tunnel->Refuse(Unavailable(MessageOf(server.status())));
  }
  if (draining_) visitor.tunnel->CloseWhenQuiet();
}

void FrontDoor::Dismiss(Visitor& visitor) {
  if (visitor.socket) visitor.socket->Close();
  if (visitor.patience) visitor.patience->Cancel();
  if (auto node = visitors_.extract(&visitor)) loop_.Retire(std::move(node.mapped()));
}

}  // namespace sidecar
