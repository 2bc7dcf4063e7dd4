#pragma once

#include <optional>

#include "proto/address.h"

namespace sidecar {

// Nothing if the socket has no such IP address.
std::optional<Address> LocalAddressOf(int socket);
std::optional<Address> PeerAddressOf(int socket);

// In its usual spelling. Nothing for a name.
std::optional<std::string> IpAddressOf(const std::string& host);

// Each takes an IP address in its usual spelling.
bool IsLoopback(std::string_view ip);
inline bool IsWildcard(std::string_view ip) { return ip == "0.0.0.0" || ip == "::"; }

}  // namespace sidecar
