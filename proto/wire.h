// Protobuf at the wire level, for the data path: finds a few fields without decoding or copying
// the rest. It never recurses, so nesting depth costs nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sidecar {

enum class WireType : uint8_t {
  kVarint = 0,
  kFixed64 = 1,
  kBytes = 2,
  kGroup = 3,
  kGroupEnd = 4,
  kFixed32 = 5
};

struct WireField {
  uint32_t number = 0;
  WireType type = WireType::kVarint;
  uint64_t value = 0;        // Of a varint; otherwise 0.
  std::string_view bytes;    // Of a length-delimited field; otherwise empty.
  std::string_view encoded;  // The whole field as it came, tag included.

  bool IsBytes(uint32_t wanted) const { return number == wanted && type == WireType::kBytes; }
  bool IsVarint(uint32_t wanted) const { return number == wanted && type == WireType::kVarint; }
};

// Takes one varint off the front of `input`. False if it is cut short or over ten bytes long.
inline bool TakeVarint(std::string_view& input, uint64_t& value) {
  constexpr size_t kMaxBytes = 10;
  if (!input.empty() && static_cast<uint8_t>(input.front()) < 0x80U) [[likely]] {
    value = static_cast<uint8_t>(input.front());
    input.remove_prefix(1);
    return true;
  }
  value = 0;
  for (size_t i = 0; i < input.size() && i < kMaxBytes; ++i) {
    const auto byte = static_cast<uint8_t>(input[i]);
    value |= static_cast<uint64_t>(byte & 0x7FU) << (7 * i);
    if (byte < 0x80U) {
      input.remove_prefix(i + 1);
      return true;
    }
  }
  return false;
}

// Walks the top-level fields of one message. The views point into the message.
class WireReader {
 public:
  explicit WireReader(std::string_view message) : rest_(message) {}

  // False at the end of the message, and at the first malformed field.
  bool Next(WireField& field);
  bool malformed() const { return malformed_; }

 private:
  static constexpr uint64_t kMaxFieldNumber = (1U << 29U) - 1;

  // What follows a group's first tag, its last included. More than there is, if it is malformed.
  [[gnu::cold]] static size_t GroupSize(std::string_view input);

  bool TakePayload(WireField& field);

  std::string_view rest_;
  bool malformed_ = false;
};

// Inlined, a caller pays only for the parts of a field that it uses.
[[gnu::always_inline]] inline bool WireReader::Next(WireField& field) {
  if (rest_.empty()) return false;
  const std::string_view start = rest_;
  uint64_t tag = 0;
  if (TakeVarint(rest_, tag) && tag >> 3U != 0 && tag >> 3U <= kMaxFieldNumber) {
    field.number = static_cast<uint32_t>(tag >> 3U);
    field.type = static_cast<WireType>(tag & 7U);
    if (TakePayload(field)) {
      field.encoded = start.substr(0, start.size() - rest_.size());
      return true;
    }
  }
  malformed_ = true;
  rest_ = {};
  return false;
}

[[gnu::always_inline]] inline bool WireReader::TakePayload(WireField& field) {
  field.value = 0;
  field.bytes = {};
  uint64_t size = 0;
  switch (field.type) {
    case WireType::kVarint:
      return TakeVarint(rest_, field.value);
    case WireType::kFixed64:
      size = 8;
      break;
    case WireType::kFixed32:
      size = 4;
      break;
    case WireType::kBytes:
      if (!TakeVarint(rest_, size)) return false;
      field.bytes = rest_.substr(0, size);
      break;
    case WireType::kGroup:  // proto3 has none, but its parsers skip one as an unknown field.
      size = GroupSize(rest_);
      break;
    default:
      return false;
  }
  if (size > rest_.size()) return false;
  rest_.remove_prefix(size);
  return true;
}

// The last occurrence of a field, which is the one that a parser keeps.
std::optional<std::string_view> FindBytes(std::string_view message, uint32_t number);
uint64_t FindVarint(std::string_view message, uint32_t number);

void AppendVarint(std::string& out, uint64_t value);
void AppendVarintField(std::string& out, uint32_t number, uint64_t value);
// All of such a field but its bytes.
void AppendBytesHead(std::string& out, uint32_t number, size_t size);
void AppendBytesField(std::string& out, uint32_t number, std::string_view bytes);

}  // namespace sidecar
