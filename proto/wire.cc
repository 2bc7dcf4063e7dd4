#include "proto/wire.h"

namespace sidecar {
namespace {

constexpr uint64_t kMaxFieldNumber = (1U << 29U) - 1;

void AppendTag(std::string& out, uint32_t number, WireType type) {
  AppendVarint(out, uint64_t{number} << 3U | static_cast<uint64_t>(type));
}

}  // namespace

bool WireReader::Next(WireField& field) {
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

bool WireReader::TakePayload(WireField& field) {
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
    default:  // Groups, which proto3 does not have.
      return false;
  }
  if (size > rest_.size()) return false;
  rest_.remove_prefix(size);
  return true;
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

void AppendBytesField(std::string& out, uint32_t number, std::string_view bytes) {
  AppendTag(out, number, WireType::kBytes);
  AppendVarint(out, bytes.size());
  out.append(bytes);
}

}  // namespace sidecar
