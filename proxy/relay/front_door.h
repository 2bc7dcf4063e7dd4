// Tells HTTP/2 from HTTP/1.1 on a listener, by a connection's first bytes, and keeps the tunnels
// that carry HTTP/1.1.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "proxy/transport/tunnel.h"

namespace sidecar {

class FrontDoor {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    // `first_bytes` are those that were read from `client` already.
    virtual void ServeHttp2(std::unique_ptr<Socket> client, std::shared_ptr<void> slot,
                            std::string_view first_bytes) = 0;
    // Where HTTP/1.1 goes. An error is told to the client.
    virtual absl::StatusOr<Address> HttpServer() const = 0;
  };

  FrontDoor(Loop& loop, Owner& owner) : loop_(loop), owner_(owner) {}

  void Admit(Fd client, std::shared_ptr<void> slot);
  void Drain();
  void CloseTunnels();
  void CloseAll();
  // Their clients' addresses.
  std::vector<std::string> BusyTunnels() const;

 private:
  struct Visitor;

  void Greet(Visitor& visitor);
  void OpenTunnel(Visitor& visitor);
  void Dismiss(Visitor& visitor);

  Loop& loop_;
  Owner& owner_;
  bool draining_ = false;
  absl::flat_hash_map<Visitor*, std::shared_ptr<Visitor>> visitors_;
};

}  // namespace sidecar
