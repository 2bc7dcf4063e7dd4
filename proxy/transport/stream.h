// One HTTP/2 stream, as the relay sees it.
//
// Every method only queues work for the end of the turn. None calls a handler or frees anything, so
// a handler may use any stream from inside any callback.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/transport/byte_queue.h"
#include "proxy/transport/headers.h"

namespace sidecar {

// With this much waiting to be sent, a stream wants its source paused.
inline constexpr size_t kStreamBacklogBytes = size_t{1} << 20U;

class Connection;
class Stream;

// Why a stream ended before its peer had finished.
struct StreamLoss {
  std::string cause;
  bool connection_failed = false;  // Otherwise the peer reset this one stream.
  bool unprocessed = false;        // The peer's application cannot have seen any of it.
  uint32_t reset_code = 0;
  bool own_shortage = false;  // This host lacked the means to connect.

  bool blames_server() const { return connection_failed && !own_shortage; }
};

class StreamHandler {
 public:
  virtual ~StreamHandler() = default;

  // A response's headers, then its trailers. A request's go to Connection::Owner instead.
  virtual void OnHeaders(Stream& stream, Headers headers, bool end) = 0;
  virtual void OnData(Stream& stream, std::string_view data) = 0;
  // The peer has finished, other than with the headers above.
  virtual void OnEnd(Stream& stream) = 0;
  // The backlog is gone.
  virtual void OnDrained(Stream& stream) = 0;
  // Only for streams that were opened from here. The stream is destroyed next.
  virtual void OnLost(const StreamLoss& loss) = 0;
};

class Stream {
 public:
  Stream(Connection& connection, int32_t id) : connection_(connection), id_(id) {}
  Stream(Stream&&) = delete;

  // The response, on a stream that the peer opened.
  void Respond(const Headers& headers, bool end);
  void Send(const Bytes& data);
  // Ends this side after all that was sent, with `trailers` unless they are empty.
  void End(Headers trailers = {});

  // Tells the peer that nothing was done with its stream, which lets gRPC repeat the call unseen.
  void Refuse();
  // Drops what waits to be sent. gRPC reports it as RESOURCE_EXHAUSTED.
  void Shed();
  // Passes on the reset of another stream, after all that was sent, and never as a refusal.
  void ResetLike(const StreamLoss& loss);
  // Closes the whole connection, with all its streams.
  void BreakConnection();
  // As in Connection.
  void Nudge() const;
  bool LosesPackets() const;
  // Gives up a stream that was opened from here, cancelling it unless both sides have finished.
  // Its handler is not called again, and must not use it again.
  void Release();

  // For a stream that was opened from here.
  void HandOver(StreamHandler& handler) { handler_ = &handler; }

  // A paused stream grants its peer no more window. What was already granted still arrives.
  void SetPaused(bool paused);

  // True if it had bytes waiting at the last call, and has sent none since.
  bool CheckStalled() { return std::exchange(stalled_, !outgoing_.empty()) && !outgoing_.empty(); }
  const Connection& connection() const { return connection_; }
  BufferAccount* account() const { return claim_.account(); }
  size_t queued_bytes() const { return outgoing_.size(); }
  bool backlogged() const { return backlogged_; }
  bool responded() const { return responded_; }
  // False as long as the request's headers have not been given to the socket.
  bool left_host() const { return left_host_; }

 private:
  friend class Connection;

  void Reset(uint32_t error_code);
  void Wake();

  Connection& connection_;
  int32_t id_;
  StreamHandler* handler_ = nullptr;
  ByteQueue outgoing_;
  Headers trailers_;
  BufferClaim claim_;     // For the call, on a stream that the peer opened.
  size_t ungranted_ = 0;  // Bytes received while paused.
  std::optional<uint32_t> final_reset_;
  bool paused_ = false;
  bool stalled_ = false;
  bool backlogged_ = false;
  bool responded_ = false;
  bool left_host_ = false;
  bool ending_ = false;
  bool starved_ = false;  // nghttp2 waits to be told that there is data.
  bool end_sent_ = false;
  bool end_received_ = false;
  // The handler of a stream that the peer opened. Last, so that it goes first.
  std::unique_ptr<StreamHandler> owned_handler_;
};

}  // namespace sidecar
