#pragma once

#include <optional>

#include "proxy/relay/unary_reply.h"
#include "proxy/relay/upstream.h"

namespace sidecar {

// A unary call that the sidecar makes on a client's behalf. Destroying it cancels it.
class SideCall final : StreamHandler {
 public:
  // Gets the response's message, or nothing if the call failed. It may destroy the call.
  using OnDone = absl::AnyInvocable<void(std::optional<std::string_view>)>;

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
