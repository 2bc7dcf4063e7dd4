#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "proto/address.h"
#include "proxy/transport/name_lookup.h"
#include "proxy/transport/socket.h"

namespace sidecar {

// One attempt to connect: resolves the name afresh, without blocking, and tries its addresses in
// turn. Destroying it cancels it.
class Dialer {
 public:
  using OnDone = absl::AnyInvocable<void(absl::StatusOr<std::unique_ptr<Socket>>)>;

  // Starts after `delay`. `on_done` is called once, never from here, and must not destroy this.
  // The error is ResourceExhausted if this host lacked the means.
  Dialer(Loop& loop, Address address, Protocol protocol, Duration delay, OnDone on_done);
  Dialer(Dialer&&) = delete;

 private:
  void Resolve();
  void OnResolved();
  void TryNext();
  void OnConnectEnded(bool timed_out);
  void Fail(std::string_view step, const absl::Status& cause);

  Loop& loop_;
  Address advertised_;
  Address address_;  // After the address map.
  Protocol protocol_;
  OnDone on_done_;
  Timer start_;
  std::shared_ptr<const NameLookup> lookup_;
  const addrinfo* next_ = nullptr;
  int last_error_ = 0;
  Fd fd_;
  std::optional<ReadWatch> resolved_;
  EventHandle awaited_;
};

}  // namespace sidecar
