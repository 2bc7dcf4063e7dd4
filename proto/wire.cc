#include "proto/wire.h"

namespace sidecar {
namespace {

void AppendTag(std::string& out, uint32_t number, WireType type) {
  AppendVarint(out, uint64_t{number} << 3U | static_cast<uint64_t>(type));
}

}  // namespace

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
