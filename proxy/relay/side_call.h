#pragma once

#include "proxy/relay/unary_reply.h"
#include "proxy/relay/upstream.h"

namespace sidecar {

// A unary call that the sidecar makes over the data path. Destroying it cancels it.
class SideCall final : StreamHandler {
 public:
  // Gets the response's message, or else Unavailable from the transport or Unknown from the server.
  // It may destroy the call.
  using OnDone = absl::AnyInvocable<void(const absl::StatusOr<std::string_view>&)>;

  SideCall(Upstream& server, const Headers& request, std::string_view payload, OnDone on_done);
  SideCall(SideCall&&) = delete;
  ~SideCall() override;

 private:
  void OnHeaders(Stream& stream, Headers headers, bool end) override;
  void OnData(Stream& stream, std::string_view data) override;
  void OnEnd(Stream& stream) override;
  void OnDrained(Stream& /*stream*/) override {}
  void OnLost(const StreamLoss& loss) override;
  void Finish();

  Stream* stream_;
  UnaryReply reply_;
  OnDone on_done_;
};

}  // namespace sidecar
