// One request to PD's HTTP API, over the data path's dialler and TLS. Destroying it cancels it.
#pragma once

#include "proxy/transport/dialer.h"

namespace sidecar {

inline constexpr size_t kMaxHttpAnswerBytes = size_t{1} << 20U;

class HttpCall {
 public:
  // Gets the body of a 200, and NotFound for a 404. It is posted, and so may destroy the call.
  using OnDone = absl::AnyInvocable<void(absl::StatusOr<std::string>)>;

  // With a body, it is a POST of JSON.
  HttpCall(Loop& loop, const Address& server, std::string_view path, std::string_view body,
           OnDone on_done);

 private:
  void OnConnected(absl::StatusOr<std::unique_ptr<Socket>> socket);
  void Read();
  void Write();
  void Finish(absl::StatusOr<std::string> result);

  Loop& loop_;
  OnDone on_done_;
  ByteQueue request_;
  std::string response_;
  std::unique_ptr<Socket> socket_;
  Dialer dialer_;
  Timer timeout_{loop_, [this] { Finish(absl::DeadlineExceededError("no answer in time")); }};
};

}  // namespace sidecar
