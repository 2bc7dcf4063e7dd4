#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "proto/address.h"
#include "proxy/transport/loop.h"

namespace sidecar {

// A listening socket on an IP address. The error is AlreadyExists if the port is in use.
absl::StatusOr<Fd> Listen(const Address& address);

// Accepts connections until it is destroyed.
class Listener {
 public:
  using OnAccepted = absl::AnyInvocable<void(Fd)>;

  Listener(Loop& loop, Fd listening, OnAccepted on_accepted);

 private:
  void Accept();

  Fd fd_;
  OnAccepted on_accepted_;
  EventHandle event_;
  Timer resume_;
};

}  // namespace sidecar
