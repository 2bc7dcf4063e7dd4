// What stands behind one listener on one worker: its clients' connections, and the choice of a Call
// for each of their requests.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>

#include "proxy/relay/call.h"

namespace sidecar {

class Service {
 public:
  explicit Service(Loop& loop) : loop_(loop) {}
  Service(Service&&) = delete;
  virtual ~Service() = default;

  // Takes over a client's connection. `lease` is dropped when that closes, and
  // `first_bytes` are those that were read from it already.
  void Serve(std::unique_ptr<Socket> client, std::shared_ptr<void> lease,
             std::string_view first_bytes = {});

  // Has every client open its endless streams anew; see Call::Renew.
  void RenewStreams(Duration patience);
  // Also has them do that elsewhere, and closes each connection after its last call.
  void Drain(Duration patience);

  // Calls refer to their service, so this must be called before it is destroyed.
  void DisconnectClients();
  void DisconnectUpstreams(std::string_view cause);

  Loop& loop() const { return loop_; }

 protected:
  // The call is started by the caller, unless it is finished already.
  virtual std::unique_ptr<Call> NewCall(CallStart start) = 0;
  // The same object for as long as the service lives.
  virtual const Address& server() const = 0;

 private:
  class Session;

  Loop& loop_;
  std::optional<Duration> drain_patience_;
  absl::flat_hash_map<const Session*, std::shared_ptr<Session>> sessions_;
};

// A call that ends at once.
std::unique_ptr<Call> RefusedCall(CallStart start, const absl::Status& status);

}  // namespace sidecar
