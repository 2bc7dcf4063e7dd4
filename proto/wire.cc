#include "proto/wire.h"

namespace sidecar {
namespace {

void AppendTag(std::string& out, uint32_t number, WireType type) {
  AppendVarint(out, uint64_t{number} << 3U | static_cast<uint64_t>(type));
}

}  // namespace

size_t WireReader::GroupSize(std::string_view input) {
  WireReader reader(input);
  for (size_t depth = 1; depth > 0;) {
    std::string_view after_tag = reader.rest_;
    uint64_t tag = 0;
    if (!TakeVarint(after_tag, tag)) return std::string_view::npos;
    const auto type = static_cast<WireType>(tag & 7U);
    if (type == WireType::kGroup || type == WireType::kGroupEnd) {
      depth = type == WireType::kGroup ? depth + 1 : depth - 1;
      reader.rest_ = after_tag;
    } else if (WireField field; !reader.Next(field)) {
      return std::string_view::npos;
    }
  }
  return input.size() - reader.rest_.size();
}

std::optional<std::string_view> FindBytes(std::string_view message, uint32_t number) {
  std::optional<std::string_view> found;
  WireReader reader(message);
  for (WireField field; reader.Next(field);) {
    if (field.IsBytes(number)) found = field.bytes;
  }
  return found;
}

uint64_t FindVarint(std::string_view message, uint32_t number) {
  uint64_t found = 0;
  WireReader reader(message);
  for (WireField field; reader.Next(field);) {
    if (field.IsVarint(number)) found = field.value;
  }
  return found;
}

void AppendVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80U; value >>= 7U) out.push_back(static_cast<char>(value | 0x80U));
  out.push_back(static_cast<char>(value));
}

void AppendVarintField(std::string& out, uint32_t number, uint64_t value) {
  AppendTag(out, number, WireType::kVarint);
  AppendVarint(out, value);
}

void AppendBytesHead(std::string& out, uint32_t number, size_t size) {
  AppendTag(out, number, WireType::kBytes);
  AppendVarint(out, size);
}

void AppendBytesField(std::string& out, uint32_t number, std::string_view bytes) {
  AppendBytesHead(out, number, bytes.size());
  out.append(bytes);
}

}  // namespace sidecar
