#pragma once

#include <string_view>

namespace sidecar {

inline constexpr std::string_view kVersion = SIDECAR_VERSION;  // From CMakeLists.txt.
inline constexpr std::string_view kUserAgent = "tikv-sidecar/" SIDECAR_VERSION;

}  // namespace sidecar
