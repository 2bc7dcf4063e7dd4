#include "proto/address.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <charconv>

namespace sidecar {
namespace {

constexpr size_t kMaxHostLength = 253;

bool IsNameCharacter(unsigned char c) {
  return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
}

bool IsIpv6Character(unsigned char c) { return IsNameCharacter(c) || c == ':' || c == '%'; }

}  // namespace

std::string Address::ToString() const {
  const bool ipv6 = host.find(':') != std::string::npos;
  return (ipv6 ? "[" + host + "]" : host) + ":" + std::to_string(port);
}

absl::StatusOr<uint16_t> ParsePort(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
  if (error != std::errc{} || end != text.end() || port == 0) {
    return absl::InvalidArgumentError("the port must be a number from 1 to 65535");
  }
  return port;
}

absl::StatusOr<Address> ParseAddress(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(std::string(text));
  std::string_view rest = lower;
  if (const size_t end = rest.find("://"); end != std::string_view::npos) {
    if (rest.substr(0, end) == "https") {
      return absl::InvalidArgumentError("https needs TLS, which this version does not support");
    }
    if (rest.substr(0, end) != "http") {
      return absl::InvalidArgumentError("the scheme must be http, or be left out");
    }
    rest.remove_prefix(end + 3);
  }
  if (rest.ends_with('/')) rest.remove_suffix(1);

  const size_t colon = rest.rfind(':');
  if (colon == std::string_view::npos || rest.ends_with(']')) {
    return absl::InvalidArgumentError("the port is missing; write HOST:PORT");
  }
  std::string_view host = rest.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty()) return absl::InvalidArgumentError("the host is missing; write HOST:PORT");
  if (!bracketed && host.find(':') != std::string_view::npos) {
    return absl::InvalidArgumentError("an IPv6 address needs brackets, as in [::1]:2379");
  }
  if (host.size() > kMaxHostLength ||
      !std::ranges::all_of(host, bracketed ? IsIpv6Character : IsNameCharacter)) {
    return absl::InvalidArgumentError("the host is neither a name nor an IP address");
  }
  const absl::StatusOr<uint16_t> port = ParsePort(rest.substr(colon + 1));
  if (!port.ok()) return port.status();
  return Address{std::string(host), *port};
}

}  // namespace sidecar
