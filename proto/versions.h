// Release numbers, as PD reports a store's and TiCDC its own.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sidecar {

using Version = std::array<uint32_t, 3>;

// "v7.5.1-rc" is 7.5.1.
std::optional<Version> ParseVersion(std::string_view text);

// Before the fix of tikv/tikv#17018, a follower can miss an async or one-phase commit. False too
// for a version that cannot be read.
bool HasSoundFollowerReads(std::string_view store_version);

// An older store takes a call that it is to pass on for its own.
inline bool ForwardsCalls(std::string_view store_version) {
  return ParseVersion(store_version) >= Version{5, 1, 0};
}

// For operators.
inline constexpr std::string_view kSoundVersions = "6.5.12, 7.5.5, 8.1.2, 8.5.0";

}  // namespace sidecar
