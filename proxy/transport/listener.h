#pragma once

#include <absl/status/statusor.h>

#include <map>

#include "proto/address.h"
#include "proxy/transport/loop.h"

namespace sidecar {

// A listening socket on an IP address. The error is AlreadyExists if the port is in use.
absl::StatusOr<Fd> Listen(const Address& address);

// Listening sockets that another process has passed on.
class InheritedSockets {
 public:
  // One that is `orphaned` is held open by the service manager, and no process accepts on it.
  void Add(Fd listening, bool orphaned);
  // The one at `address`, or else a new one.
  absl::StatusOr<Fd> TakeOrListen(const Address& address);
  // Frees the ports of the orphans that were not taken.
  void DismissOrphans();

 private:
  struct Inherited {
    Address address;
    Fd fd;
    bool orphaned = false;
  };

  std::multimap<uint16_t, Inherited> by_port_;
};

// Closing it would not be enough while another process holds it too.
void StopListening(int listening);

// Accepts connections until it is destroyed.
class Listener {
 public:
  using OnAccepted = absl::AnyInvocable<void(Fd)>;

  Listener(Loop& loop, Fd listening, OnAccepted on_accepted);

  int fd() const { return fd_.get(); }

 private:
  void Accept();

  Fd fd_;
  OnAccepted on_accepted_;
  EventHandle event_;
  Timer resume_;
};

}  // namespace sidecar
