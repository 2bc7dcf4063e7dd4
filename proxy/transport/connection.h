// One HTTP/2 connection, in either role: nghttp2's session, joined to a socket and to its streams.
//
// The connection's own window is always given back at once, and a stream's only when it is not
// paused. So a slow reader holds back its own sender, and nobody else on the connection.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>
#include <nghttp2/nghttp2.h>

#include <memory>
#include <optional>
#include <string>

#include "proto/address.h"
#include "proxy/transport/dialer.h"
#include "proxy/transport/socket.h"
#include "proxy/transport/stream.h"

namespace sidecar {

inline constexpr uint32_t kStreamWindowBytes = 2U << 20U;  // As TiKV's own.
inline constexpr uint32_t kWidestStreamWindowBytes = 16U << 20U;
inline constexpr uint32_t kMaxStreamsPerConnection = 16'384;
inline constexpr size_t kMaxUnsentFrames = size_t{8} * kMaxStreamsPerConnection;
// What nghttp2 and the relay keep for each, beside messages and headers.
inline constexpr size_t kIdleConnectionBytes = size_t{32} * 1024;
inline constexpr size_t kIdleCallBytes = 2048;
inline constexpr size_t kMaxHeaderBytes = size_t{256} * 1024;

class Connection {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    // The handler for a stream that the peer has opened. It lives as long as the stream.
    virtual std::unique_ptr<StreamHandler> OnRequest(Stream& stream, Headers headers) = 0;
    // All streams are gone. The owner must retire the connection, not destroy it.
    virtual void OnClosed(Connection& connection) = 0;
  };

  // Serves a client. Either kind charges its buffers to the account that is in scope here.
  Connection(Loop& loop, Owner& owner, std::unique_ptr<Socket> accepted);
  // Dials a server after `delay`. Streams can be opened at once, and wait for its first SETTINGS.
  Connection(Loop& loop, Owner& owner, const Address& server, Duration delay,
             uint32_t stream_window);
  Connection(Connection&&) = delete;

  // Null once the connection takes no more streams: after a GOAWAY, or 2^30 of them.
  Stream* Open(const Headers& request, StreamHandler& handler);

  // Takes bytes that were read from the socket before it came here.
  void Receive(std::string_view input);

  // Has the client take its new calls elsewhere, loses none that is on its way, and closes after
  // the last.
  void Drain();
  void ForEachHandler(absl::FunctionRef<void(StreamHandler&)> visit);

  // A reply is late. On a link that loses packets, this sends a ping: TCP notices a gap before a
  // later packet at once, but a lost last one only after 200 ms. gRPC's own clients get the same
  // from the pings that size their windows. It is paced, and only for servers that allow any pings.
  void Nudge();
  // Whether the kernel has lately had to send anything again.
  bool LosesPackets();

  void CloseWhenIdle();
  // Must not be called from a stream's callback.
  void Close(std::string_view cause);

  // A further stream would have to wait for one of these to end.
  bool IsFull();
  bool TakesStreams() { return !closed_ && nghttp2_session_check_request_allowed(session()) != 0; }
  bool idle() const { return streams_.empty(); }
  bool established() const { return established_; }
  // What the peer lets a new stream send.
  uint32_t PeerWindow();
  std::string PeerName() const { return dialled() || !socket_ ? authority_ : socket_->PeerName(); }
  // When a client last sent headers or data.
  Instant last_request_at() const { return last_request_at_; }

 private:
  friend class Stream;
  struct Callbacks;

  enum class Farewell : uint8_t { kNotBegun, kAnnounced, kFinal, kLingering };

  void StartSession(uint32_t stream_window);
  void Attach(std::unique_ptr<Socket> socket);
  void OnReadable();
  void Flush();
  bool Serialize();
  void CheckLiveness();
  void RefuseNewStreams();
  void Linger();
  void WarnMalformed(std::string_view detail) const;

  Stream* Find(int32_t id);
  void OnHeadersReceived(Stream& stream, const nghttp2_frame& frame);
  void OnStreamClosed(int32_t id, uint32_t error_code);
  void FailQueuedStreams();
  void SubmitResponse(Stream& stream, const Headers& headers, bool end);
  void ScheduleFlush() { flush_.Schedule(); }
  nghttp2_session* session() { return session_.get(); }
  bool dialled() const { return !authority_.empty(); }

  Loop& loop_;
  Owner& owner_;
  BufferClaim claim_{kIdleConnectionBytes};
  std::string authority_;  // The server's address, if dialled from here.
  std::unique_ptr<nghttp2_session, FreeWith<nghttp2_session_del>> session_;
  std::optional<Dialer> dialer_;
  std::unique_ptr<Socket> socket_;
  ByteQueue outgoing_{size_t{32} * 1024};
  Headers incoming_headers_;  // Header blocks never interleave.
  Deferred flush_{loop_, [this] { Flush(); }};
  Timer liveness_{loop_, [this] { CheckLiveness(); }};
  Instant last_heard_;
  Instant last_request_at_ = loop_.Now();
  Instant nudged_at_;
  Instant counted_at_;
  Instant lossy_until_;
  uint32_t retransmissions_ = 0;
  bool pinged_ = false;
  bool established_ = false;  // The peer has shown that it speaks HTTP/2.
  bool close_when_idle_ = false;
  Farewell farewell_ = Farewell::kNotBegun;
  bool broken_ = false;
  bool own_shortage_ = false;
  bool peer_leaving_ = false;
  bool closed_ = false;
  std::string protocol_error_;
  absl::flat_hash_map<int32_t, std::unique_ptr<Stream>> streams_;
};

}  // namespace sidecar
