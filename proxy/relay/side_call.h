// The one way for the sidecar to make a call of its own: one request, over the data path's
// resolver, dialler, TLS and HTTP/2. Destroying it cancels it.
#pragma once

#include <optional>

#include "proxy/relay/unary_reply.h"
#include "proxy/relay/upstream.h"

namespace sidecar {

class SideCall final : StreamHandler {
 public:
  // Gets the response's message or the server's error. The transport's are Unavailable,
  // DeadlineExceeded, and ResourceExhausted if this host lacked the means. It may destroy the call.
  using OnDone = absl::AnyInvocable<void(const absl::StatusOr<std::string_view>&)>;
  using OnMessage = absl::AnyInvocable<void(std::string_view)>;

  SideCall(Upstream& server, const Headers& request, std::string_view payload, OnDone on_done);
  SideCall(SideCall&&) = delete;
  ~SideCall() override;

  void SetTimeout(Duration timeout);
  // For a method that streams its response. `on_done` then gets no message.
  void SetOnMessage(OnMessage on_message) { on_message_ = std::move(on_message); }

 private:
  void OnHeaders(Stream& stream, Headers headers, bool end) override;
  void OnData(Stream& stream, std::string_view data) override;
  void OnEnd(Stream& stream) override { OnHeaders(stream, {}, true); }
  void OnDrained(Stream& /*stream*/) override {}
  void OnLost(const StreamLoss& loss) override;
  void Finish(absl::Status status);

  Loop& loop_;
  Stream* stream_;
  UnaryReply reply_;
  OnDone on_done_;
  OnMessage on_message_;
  Instant deadline_ = kNever;
  std::optional<Timer> timeout_;
};

}  // namespace sidecar
