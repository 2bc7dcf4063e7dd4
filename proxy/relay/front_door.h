// Tells gRPC from HTTP/1.1 on the PD port, by a connection's first bytes, and keeps the tunnels
// that carry HTTP/1.1 to PD.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "proxy/link/views.h"
#include "proxy/relay/service.h"
#include "proxy/transport/tunnel.h"

namespace sidecar {

class FrontDoor {
 public:
  // Both must outlive this.
  FrontDoor(Service& grpc, const PdView& pd) : grpc_(grpc), pd_(pd) {}

  void Admit(Fd client, std::shared_ptr<void> lease);
  void Drain();
  void CloseTunnels();
  void CloseAll();

 private:
  struct Visitor;

  void Greet(Visitor& visitor);
  void OpenTunnel(Visitor& visitor);
  void Dismiss(Visitor& visitor);

  Service& grpc_;
  const PdView& pd_;
  bool draining_ = false;
  absl::flat_hash_map<Visitor*, std::shared_ptr<Visitor>> visitors_;
};

}  // namespace sidecar
