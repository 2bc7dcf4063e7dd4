// What stands behind one listener on one worker: its clients' connections, and the choice of a Call
// for each of their requests.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>

#include "proxy/relay/call.h"
#include "proxy/relay/client_connection.h"
#include "proxy/relay/front_door.h"

namespace sidecar {

// For a renewal of streams other than at a stop.
inline constexpr Duration kPatienceForRenewal = 6s;

class Service : FrontDoor::Owner {
 public:
  explicit Service(Loop& loop) : loop_(loop) {}
  Service(Service&&) = delete;
  ~Service() override = default;

  // Takes over a client's connection. `slot` is dropped when that closes.
  void Accept(Fd client, std::shared_ptr<void> slot) {
    door_.Admit(std::move(client), std::move(slot));
  }
  // Has every client open its endless streams anew, or those of one method; see Call::Renew.
  void RenewStreams(Duration patience, std::string_view only_path = {});
  // Also has them do that elsewhere, and closes each connection after its last call.
  void Drain(Duration patience);

  // Calls refer to their service, so this must be called before it is destroyed.
  void DisconnectClients();
  // Closes the HTTP/1.1 tunnels too.
  void DisconnectUpstreams(std::string_view cause);
  void ForEachCall(absl::FunctionRef<void(Call&)> visit);
  // Counts its connections by the client's host and name.
  void CountClients(ClientCounts& clients);
  // Adds the connections that clients still rely on.
  void Survey(std::vector<ClientConnection>& connections);
  void CloseTunnels() { door_.CloseTunnels(); }

  Loop& loop() const { return loop_; }

 protected:
  // The call is started by the caller, unless it is finished already.
  virtual std::unique_ptr<Call> NewCall(CallStart start) = 0;
  // The same object for as long as the service lives.
  virtual const Address& server() const = 0;
  // 0 for PD.
  virtual StoreId store_id() const = 0;
  // Whether a client that makes this call has no further need of its connection.
  virtual bool IsFarewell(std::string_view /*path*/) const { return false; }

 private:
  class Session;

  void ServeHttp2(std::unique_ptr<Socket> client, std::shared_ptr<void> slot,
                  std::string_view first_bytes) final;

  Loop& loop_;
  std::optional<Duration> drain_patience_;
  absl::flat_hash_map<const Session*, std::shared_ptr<Session>> sessions_;
  FrontDoor door_{loop_, *this};
};

// A call that ends at once.
std::unique_ptr<Call> RefusedCall(CallStart start, const absl::Status& status);

}  // namespace sidecar
