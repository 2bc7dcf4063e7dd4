// Protobuf at the wire level, for the data path: finds a few fields without decoding or copying
// the rest. It never recurses, so nesting depth costs nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sidecar {

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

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
  bool TakePayload(WireField& field);

  std::string_view rest_;
  bool malformed_ = false;
};

// The last occurrence of a field, which is the one that a parser keeps.
std::optional<std::string_view> FindBytes(std::string_view message, uint32_t number);
uint64_t FindVarint(std::string_view message, uint32_t number);

void AppendVarint(std::string& out, uint64_t value);
void AppendVarintField(std::string& out, uint32_t number, uint64_t value);
void AppendBytesField(std::string& out, uint32_t number, std::string_view bytes);

}  // namespace sidecar
