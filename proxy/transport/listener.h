#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <vector>

#include "proto/address.h"
#include "proxy/transport/loop.h"

namespace sidecar {

// A listening socket on an IP address. The error is AlreadyExists if the port is in use.
absl::StatusOr<Fd> Listen(const Address& address);

// Listening sockets that another process has passed on.
class InheritedSockets {
 public:
  explicit InheritedSockets(std::vector<Fd> sockets);
  // The one at `address`, or else a new one.
  absl::StatusOr<Fd> TakeOrListen(const Address& address);

 private:
  std::map<std::string, Fd> by_address_;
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
