// Network addresses as PD advertises them and as people type them.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace sidecar {

struct Address {
  std::string host;  // A name or an IP address, in lower case, without brackets.
  uint16_t port = 0;

  // HOST:PORT, with an IPv6 address in brackets.
  std::string ToString() const;

  bool operator==(const Address&) const = default;
};

// HOST:PORT, also with a scheme before it or a slash after it. The error says what is wrong, and
// does not quote `text`.
absl::StatusOr<Address> ParseAddress(std::string_view text);

// A name or an IP address, as Address::host holds it.
absl::StatusOr<std::string> ParseHost(std::string_view text);
// The reverse: an IPv6 address gets its brackets back.
std::string Bracketed(const std::string& host);
bool HasPort(std::string_view text);

// A port from 1 to 65535.
absl::StatusOr<uint16_t> ParsePort(std::string_view text);

}  // namespace sidecar
