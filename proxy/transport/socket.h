// A connected, non-blocking socket. It speaks TLS if the loop's Network says so, and its owner
// cannot tell the difference.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "proxy/transport/byte_queue.h"
#include "proxy/transport/loop.h"

namespace sidecar {

class TlsSession;

enum class Protocol : uint8_t { kHttp1, kHttp2 };

class Socket {
 public:
  // From a client.
  Socket(Loop& loop, Fd accepted);
  // To a server, which must prove to be `host`.
  Socket(Loop& loop, Fd dialled, const std::string& host, Protocol protocol);
  Socket(Socket&&) = delete;
  ~Socket();

  // Starts reading, for a first or a new owner. `on_readable` is called for as long as there is
  // something to read. `on_writable` is called when the socket is no longer blocked().
  void Watch(Task on_readable, Task on_writable);

  // What has arrived, which may be nothing, valid until the loop's next read. The end of the stream
  // is an OutOfRange error.
  absl::StatusOr<std::string_view> Read();

  // Sends and drops as much of `queue` as the kernel takes.
  absl::Status Write(ByteQueue& queue);

  void SetReading(bool reading);
  void ShutDownWriting();
  // No callback follows. The object may be destroyed later.
  void Close();

  // Some of what it was given is not with the kernel yet, or it cannot take any yet.
  bool blocked() const { return blocked_; }
  // How many segments the kernel has sent again, so far.
  uint32_t Retransmissions() const;
  std::string PeerName() const;

 private:
  void SetUp();
  absl::StatusOr<std::string_view> Receive(std::span<char> buffer);
  absl::Status Send(ByteQueue& queue);
  absl::StatusOr<std::string_view> ReadTls();
  absl::Status WriteTls(ByteQueue& queue);
  void OnWritable();

  Loop& loop_;
  Fd fd_;
  std::shared_ptr<Task> on_readable_;
  Task on_writable_;
  EventHandle read_event_;
  EventHandle write_event_;
  std::unique_ptr<TlsSession> tls_;
  bool blocked_ = false;
  bool dialled_ = false;
};

}  // namespace sidecar
