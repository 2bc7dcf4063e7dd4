// Spells protobuf by field number, so that a test does not depend on the .proto files that it
// checks.
#pragma once

#include <string>

#include "proto/wire.h"

namespace sidecar {

inline std::string VarintField(uint32_t number, uint64_t value) {
  std::string field;
  AppendVarintField(field, number, value);
  return field;
}

inline std::string BytesField(uint32_t number, std::string_view bytes) {
  std::string field;
  AppendBytesField(field, number, bytes);
  return field;
}

}  // namespace sidecar
