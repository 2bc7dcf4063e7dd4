// The way to one server, for one client connection.
//
// Each client connection has its own, so that the server sees the parallelism that the client
// chose, and no client can use up another's streams. It dials on demand, and again after a loss.
#pragma once

#include <memory>
#include <vector>

#include "proxy/transport/connection.h"

namespace sidecar {

class Upstream final : Connection::Owner {
 public:
  // `server` must outlive this. When it changes, new streams go to the new address.
  // A `shared` one dials another connection rather than queue behind other clients' streams.
  Upstream(Loop& loop, const Address& server, bool shared = false)
      : loop_(loop), server_(server), shared_(shared) {}

  // Never fails here: a failure is told to `handler` later.
  Stream& Open(const Headers& request, StreamHandler& handler);

  // A client with a wide window wants throughput from distant stores, and one with a narrow window
  // may leave thousands of streams unread. New connections offer the server about the same.
  void FollowWindow(uint32_t client_window);

  // The connection seems to lead to the wrong server, as one does that was made while DNS was
  // stale. Its streams go on, and new ones get a new connection. Paced, so call it on any
  // suspicion.
  void Redial();

  // Fails all open streams. Must not be called from a stream's callback.
  void Disconnect(std::string_view cause);

  // For a stream that many calls share. It goes before the connections do.
  std::unique_ptr<StreamHandler>& standing_handler() { return standing_handler_; }
  // Whether a new stream would join this one on its connection.
  bool Carries(const Stream& stream) const {
    return &stream.connection() == current_ && is_current();
  }
  bool has_calls() const { return connected() && !current_->idle(); }
  bool has_room() const { return connected() && is_current() && !current_->IsFull(); }
  bool connected() const { return current_ != nullptr && current_->established(); }
  bool connecting() const { return current_ != nullptr && !current_->established(); }
  Loop& loop() const { return loop_; }
  // The latest stream was opened on the last of these.
  uint64_t connections_dialled() const { return connections_dialled_; }

 private:
  std::unique_ptr<StreamHandler> OnRequest(Stream& stream, Headers headers) override;
  void OnClosed(Connection& connection) override;
  bool is_current() const { return dialled_ == server_ && current_->TakesStreams(); }

  Loop& loop_;
  const Address& server_;
  bool shared_;
  BufferClaim owner_;  // Names the account that its connections are charged to.
  Address dialled_;
  Instant dialled_at_ = kLongAgo;
  uint32_t window_ = kStreamWindowBytes;
  uint64_t connections_dialled_ = 0;
  Connection* current_ = nullptr;
  std::vector<std::shared_ptr<Connection>> connections_;  // The others only finish their streams.
  std::unique_ptr<StreamHandler> standing_handler_;
};

}  // namespace sidecar
