// Sends the sidecar's own RawGets to one store, many to a call. When a thousand leaders move at
// once, a unary call for each would cost more than the clients' reads themselves.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "proxy/relay/grpc_message.h"
#include "proxy/relay/upstream.h"

namespace sidecar {

inline constexpr Duration kLookupTimeout = 1s;

// One call is out at a time, and what is asked meanwhile goes in the next. The router bounds that.
class BatchReader final : StreamHandler {
 public:
  using OnDone = absl::AnyInvocable<void(const absl::StatusOr<std::string_view>& response)>;

  explicit BatchReader(Loop& loop) : upstream_(loop, server_) {}
  ~BatchReader() override;

  // `on_done` is called once, and never from here.
  void Read(const Address& server, std::string_view raw_get, OnDone on_done);
  void Redial() { upstream_.Redial(); }

 private:
  void OnHeaders(Stream& stream, Headers headers, bool end) override;
  void OnData(Stream& stream, std::string_view data) override;
  void OnEnd(Stream& stream) override { OnHeaders(stream, {}, true); }
  void OnDrained(Stream& /*stream*/) override {}
  void OnLost(const StreamLoss& loss) override;

  void Send();
  void EndCall(const absl::Status& for_the_unanswered);

  Address server_;
  Upstream upstream_;
  std::vector<std::string> unsent_;
  std::vector<OnDone> waiting_;  // For `unsent_`.
  std::vector<OnDone> out_;      // By request id; empty once answered.
  Stream* stream_ = nullptr;
  MessageReader replies_;
  Deferred send_{upstream_.loop(), [this] { Send(); }};
  Timer timeout_{upstream_.loop(), [this] { EndCall(absl::DeadlineExceededError("no answer")); }};
};

}  // namespace sidecar
