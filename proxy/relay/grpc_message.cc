#include "proxy/relay/grpc_message.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "proto/wire.h"
#include "proxy/transport/handles.h"

namespace sidecar {
namespace {

// A length is only a claim, so past this the buffer grows with what really arrives.
constexpr size_t kTrustedBytes = size_t{4} << 20U;

// What a gzip stream ends by saying that it inflates to, if it can be that much; otherwise 0.
size_t ClaimedSize(std::string_view input) {
  constexpr size_t kBestRatio = 1032;
  if (!input.starts_with("\x1f\x8b") || input.size() < 4) return 0;
  size_t size = 0;
  for (size_t i = 1; i <= 4; ++i) size = size << 8U | static_cast<uint8_t>(input[input.size() - i]);
  return size <= kBestRatio * input.size() ? size : 0;
}

// Stops once it has more than `enough`.
absl::StatusOr<std::string_view> Inflate(std::string_view input, size_t enough, Block& output) {
  constexpr int kEitherHeader = MAX_WBITS + 32;
  z_stream stream{};
  if (inflateInit2(&stream, kEitherHeader) != Z_OK) return absl::InternalError("out of memory");
  const std::unique_ptr<z_stream, FreeWith<inflateEnd>> end(&stream);
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
  stream.avail_in = static_cast<uInt>(input.size());

  size_t size = 0;
  for (int result = Z_OK; (result != Z_STREAM_END || stream.avail_in > 0) && size <= enough;) {
    if (result == Z_STREAM_END) inflateReset(&stream);  // Gzip members may be concatenated.
    if (stream.avail_out == 0) {
      const size_t capacity =
          std::min(std::max({2 * size, 2 * input.size(), ClaimedSize(input)}) + 256, enough + 1);
      if (BuffersAreFull(capacity)) return absl::ResourceExhaustedError(BuffersAreFullText());
      Block larger = NewBlock(capacity);
      std::copy_n(output.get(), size, larger.get());
      output = std::move(larger);
      stream.next_out = reinterpret_cast<Bytef*>(output.get() + size);
      stream.avail_out = static_cast<uInt>(capacity - size);
    }
    result = inflate(&stream, Z_NO_FLUSH);
    size = reinterpret_cast<char*>(stream.next_out) - output.get();
    if (result != Z_OK && result != Z_STREAM_END) {
      return absl::InternalError("malformed message: it is marked compressed but does not inflate");
    }
  }
  return std::string_view(output.get(), size);
}

}  // namespace

absl::StatusOr<std::string_view> Message::Payload(Block& scratch) const {
  const std::string_view body = frame.view.substr(kPrefixBytes);
  if (!compressed() || body.empty()) return body;
  if (ClaimedSize(body) <= kMaxInflatedBytes) {
    absl::StatusOr<std::string_view> payload = Inflate(body, kMaxInflatedBytes, scratch);
    if (!payload.ok() || payload->size() <= kMaxInflatedBytes) return payload;
  }
  return absl::ResourceExhaustedError(
      fmt::format("a message inflates past the limit of {} bytes", kMaxInflatedBytes));
}

absl::StatusOr<Message::Head> Message::Beginning(Block& scratch) const {
  const std::string_view body = frame.view.substr(kPrefixBytes);
  if (!compressed() || body.empty()) return Head{body, true};
  const absl::StatusOr<std::string_view> start = Inflate(body, kMaxHeadBytes, scratch);
  if (!start.ok()) return start.status();
  if (start->size() <= kMaxHeadBytes) return Head{*start, true};
  WireField first;
  return Head{WireReader(*start).Next(first) ? first.encoded : std::string_view(), false};
}

void WritePrefix(char* frame, size_t payload_size) {
  frame[0] = 0;
  for (size_t i = 1; i < kPrefixBytes; ++i) {
    frame[i] = static_cast<char>(payload_size >> (8 * (kPrefixBytes - 1 - i)));
  }
}

Bytes Framed(std::string_view payload) {
  Block block = NewBlock(kPrefixBytes + payload.size());
  char* const frame = block.get();
  WritePrefix(frame, payload.size());
  std::ranges::copy(payload, frame + kPrefixBytes);
  return {{frame, kPrefixBytes + payload.size()}, std::move(block)};
}

absl::Status SecondMessageError() {
  return absl::InternalError("malformed call: two messages in a unary call");
}

absl::Status NoMessageError() {
  return absl::InternalError("malformed call: it ends before its message");
}

absl::Status CutMessageError() {
  return absl::InternalError("malformed call: it ends inside a message");
}

int MessageBoundary::Pass(std::string_view data) {
  int begun = 0;
  while (!data.empty()) {
    size_t count = 1;
    if (prefix_seen_ == 0 && left_ > 0) {
      count = std::min<size_t>(left_, data.size());
      left_ -= static_cast<uint32_t>(count);
    } else {
      if (prefix_seen_ == 0) ++begun;
      // The flag is shifted out by the four bytes after it.
      left_ = left_ << 8U | static_cast<uint8_t>(data.front());
      if (++prefix_seen_ == kPrefixBytes) prefix_seen_ = 0;
    }
    data.remove_prefix(count);
  }
  return begun;
}

bool MessageReader::Next(std::string_view& input, Message& message) {
  if (input.empty() || !status_.ok()) return false;
  if (gathered_ == 0 && input.size() >= kPrefixBytes) {
    frame_size_ = ReadPrefix(input.data());
    if (frame_size_ == 0) return false;
    if (frame_size_ <= input.size()) {
      message.frame = {input.substr(0, frame_size_)};
      input.remove_prefix(std::exchange(frame_size_, 0));
      return true;
    }
  } else if (frame_size_ == 0) {
    Gather(input, kPrefixBytes);
    if (gathered_ < kPrefixBytes) return false;
    frame_size_ = ReadPrefix(block_.get());
    if (frame_size_ == 0) return false;
  }

  Gather(input, frame_size_);
  if (gathered_ < frame_size_) return false;
  message.frame.view = {block_.get(), frame_size_};
  message.frame.block = std::move(block_);
  capacity_ = gathered_ = frame_size_ = 0;
  return true;
}

size_t MessageReader::ReadPrefix(const char* prefix) {
  size_t size = 0;
  for (size_t i = 1; i < kPrefixBytes; ++i) size = size << 8U | static_cast<uint8_t>(prefix[i]);
  if (const auto flag = static_cast<uint8_t>(prefix[0]); flag > 1) {
    status_ =
        absl::InternalError(fmt::format("malformed message: its compression flag is {}", flag));
  } else if (size > limit_) {
    status_ = absl::ResourceExhaustedError(
        fmt::format("a message of {} bytes is over the limit of {}", size, limit_));
  }
  return status_.ok() ? kPrefixBytes + size : 0;
}

void MessageReader::Gather(std::string_view& input, size_t target) {
  const size_t count = std::min(input.size(), target - gathered_);
  if (count == 0) return;
  if (gathered_ + count > capacity_) {
    capacity_ = std::min(target, std::max(kTrustedBytes, 4 * (gathered_ + count)));
    if (BuffersAreFull(capacity_)) {
      status_ = absl::ResourceExhaustedError(BuffersAreFullText());
      return;
    }
    Block larger = NewBlock(capacity_);
    std::copy_n(block_.get(), gathered_, larger.get());
    block_ = std::move(larger);
  }
  std::memcpy(block_.get() + gathered_, input.data(), count);
  gathered_ += count;
  input.remove_prefix(count);
}

}  // namespace sidecar
