// Messages on a Unix socket that carry file descriptors.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "proxy/transport/handles.h"

namespace sidecar {

inline constexpr size_t kDescriptorsPerPacket = 250;  // The kernel takes 253.

// Both set errno on a failure.
bool SendPacket(const Fd& socket, std::string_view text, std::span<const int> descriptors);
// The size of the text, or -1. Adds to `descriptors`.
ssize_t ReceivePacket(const Fd& socket, std::span<char> text, std::vector<Fd>& descriptors);

}  // namespace sidecar
