// gRPC's framing of messages within a stream. Only calls that are inspected need it.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "proxy/transport/byte_queue.h"

namespace sidecar {

inline constexpr size_t kPrefixBytes = 5;
inline constexpr size_t kMaxMessageBytes = (size_t{1} << 31U) - 1;  // Protobuf's own limit.
inline constexpr size_t kMaxInflatedBytes = size_t{1} << 30U;

inline constexpr size_t kMaxHeadBytes = size_t{1} << 20U;

struct Message {
  Bytes frame;  // As it came, with its five-byte prefix.

  bool compressed() const { return frame.view.front() != 0; }

  // The protobuf inside. A gzip or deflate message is inflated into `scratch`.
  absl::StatusOr<std::string_view> Payload(Block& scratch) const;

  struct Head {
    std::string_view fields;
    bool whole = true;
  };
  // The same, but of one that inflates past kMaxHeadBytes only the first field, if that fits.
  absl::StatusOr<Head> Beginning(Block& scratch) const;
};

// `payload` as an uncompressed message, which is valid under any `grpc-encoding`.
Bytes Framed(std::string_view payload);
void WritePrefix(char* frame, size_t payload_size);

// Each side of a unary call has exactly one message.
absl::Status SecondMessageError();
absl::Status NoMessageError();
// A reader keeps half a message to itself, so the other side would not see this by itself.
absl::Status CutMessageError();

// Knows whether a stream that passes unread is between two messages.
class MessageBoundary {
 public:
  // The number of messages that begin in `data`.
  int Pass(std::string_view data);
  bool mid_message() const { return prefix_seen_ > 0 || left_ > 0; }

 private:
  uint32_t left_ = 0;  // Of the body; while the prefix is cut, the part of its length seen so far.
  uint8_t prefix_seen_ = 0;
};

// Cuts a stream into messages, wherever its frames happen to end.
class MessageReader {
 public:
  MessageReader() = default;
  explicit MessageReader(size_t limit) : limit_(limit) {}

  // Takes from `input` until a message is whole. One that lies within `input` is not copied. False
  // when `input` is used up, and after an error.
  bool Next(std::string_view& input, Message& message);

  // Calls `visit(message, payload)` for each message that `input` completes. Stops at the first
  // error, be it the stream's or one that `visit` returns.
  template <typename Visit>
  absl::Status ForEach(std::string_view input, Visit visit) {
    for (Message message; Next(input, message);) {
      Block scratch;
      const absl::StatusOr<std::string_view> payload = message.Payload(scratch);
      if (!payload.ok()) return payload.status();
      if (absl::Status status = visit(message, *payload); !status.ok()) return status;
    }
    return status_;
  }

  const absl::Status& status() const { return status_; }
  bool mid_message() const { return gathered_ > 0; }

 private:
  // The whole frame's size; 0 on an error.
  size_t ReadPrefix(const char* prefix);
  void Gather(std::string_view& input, size_t target);

  size_t limit_ = kMaxMessageBytes;
  absl::Status status_;
  Block block_;
  size_t capacity_ = 0;
  size_t gathered_ = 0;
  size_t frame_size_ = 0;  // 0 until the prefix is whole.
};

}  // namespace sidecar
