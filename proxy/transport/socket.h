// A connected, non-blocking socket. All bytes to and from a peer pass through Read and Write, which
// makes this the one place where TLS belongs.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "proxy/transport/byte_queue.h"
#include "proxy/transport/loop.h"

namespace sidecar {

class Socket {
 public:
  Socket(Loop& loop, Fd fd);
  Socket(Socket&&) = delete;

  // Starts reading, for a first or a new owner. `on_readable` is called for as long as there is
  // something to read. `on_writable` is called once, after a Write that left bytes behind.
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

  bool blocked() const { return blocked_; }
  std::string PeerName() const;

 private:
  Loop& loop_;
  Fd fd_;
  std::shared_ptr<Task> on_readable_;
  Task on_writable_;
  EventHandle read_event_;
  EventHandle write_event_;
  bool blocked_ = false;
};

}  // namespace sidecar
