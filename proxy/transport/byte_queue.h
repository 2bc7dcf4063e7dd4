// Bytes on their way to a socket. Small runs are copied together, and large ones are shared, so a
// big message is copied once between two sockets. (An evbuffer copies whatever part of a chain it
// hands on, and HTTP/2 hands on 16 KiB at a time.)
#pragma once

#include <absl/container/inlined_vector.h>
#include <sys/uio.h>

#include <span>
#include <string_view>

#include "proxy/transport/block.h"

namespace sidecar {

// A view, and the block that keeps it alive. Without one it lasts until the callee returns.
struct Bytes {
  std::string_view view;
  Block block;

  // The same bytes, safe to keep.
  Bytes Owned() const;
};

class ByteQueue {
 public:
  ByteQueue() = default;
  // For a queue that is soon emptied: its copies then lie in one run, which is cheaper to send.
  explicit ByteQueue(size_t smallest_block) : smallest_block_(smallest_block) {}

  void Append(std::string_view bytes);
  void Append(const Bytes& bytes);

  // Moves the first `count` bytes to the end of `other`.
  void MoveTo(ByteQueue& other, size_t count);

  // Points `vectors` at the front of the queue, and says how many it used.
  size_t Peek(std::span<iovec> vectors) const;
  // As much of the front as `scratch` holds, in one piece. It is copied there only if need be.
  std::string_view Front(std::span<char> scratch) const;
  void Drop(size_t count);

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  absl::InlinedVector<Bytes, 2> runs_;
  size_t first_run_ = 0;
  size_t size_ = 0;

  Block tail_;  // Where copies go.
  size_t tail_used_ = 0;
  size_t tail_size_ = 0;
  size_t smallest_block_ = 512;
};

}  // namespace sidecar
