// The sidecar's own unary calls, over gRPC C++. They share no connection with the clients' traffic,
// so a probe measures the store and not a queue inside the sidecar.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <string_view>

#include "proto/address.h"
#include "proxy/transport/loop.h"

namespace sidecar {

inline constexpr int kMaxOwnAnswerBytes = 64 << 20;

struct Rpc {
  Address server;
  std::string_view method;
  std::string request;
  Duration timeout;
  std::pair<std::string, std::string> metadata;  // Optional.
  // It dials afresh. The new connection replaces the one in use only if it brings an answer.
  bool on_new_connection = false;
};

class RpcClient {
 public:
  using OnDone = absl::AnyInvocable<void(absl::StatusOr<std::string>)>;

  explicit RpcClient(Loop& loop);
  // Cancels what is out. The loop must not run afterwards.
  ~RpcClient();

  // `on_done` is called once, on the loop, and never from here.
  void Call(const Rpc& rpc, OnDone on_done);
  bool IsConnectedTo(const Address& server) const;
  // The next call to `server` resolves and dials afresh.
  void Redial(const Address& server);

 private:
  class Engine;  // Keeps gRPC's headers, which are slow to compile, in one file.

  std::unique_ptr<Engine> engine_;
};

}  // namespace sidecar
