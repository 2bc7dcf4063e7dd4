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

std::string Bracketed(const std::string& host) {
  return host.find(':') == std::string::npos ? host : "[" + host + "]";
}

std::string Address::ToString() const { return Bracketed(host) + ":" + std::to_string(port); }

absl::StatusOr<uint16_t> ParsePort(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
  if (error != std::errc{} || end != text.end() || port == 0) {
    return absl::InvalidArgumentError("the port must be a number from 1 to 65535");
  }
  return port;
}

absl::StatusOr<std::string> ParseHost(std::string_view text) {
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  if (bracketed) text = text.substr(1, text.size() - 2);
  if (text.empty()) return absl::InvalidArgumentError("the host is missing");
  const bool ipv6 = text.find(':') != std::string_view::npos;
  if (ipv6 && !bracketed) {
    return absl::InvalidArgumentError("an IPv6 address needs brackets, as in [::1]:2379");
  }
  if (text.size() > kMaxHostLength ||
      !std::ranges::all_of(text, ipv6 ? IsIpv6Character : IsNameCharacter)) {
    return absl::InvalidArgumentError("the host is neither a name nor an IP address");
  }
  return absl::AsciiStrToLower(std::string(text));
}

bool HasPort(std::string_view text) {
  return text.find(':') != std::string_view::npos && !text.ends_with(']');
}

absl::StatusOr<Address> ParseAddress(std::string_view text) {
  if (const size_t end = text.find("://"); end != std::string_view::npos) {
    const std::string scheme = absl::AsciiStrToLower(std::string(text.substr(0, end)));
    if (scheme != "http" && scheme != "https") {
      return absl::InvalidArgumentError("the scheme must be http or https, or be left out");
    }
    text.remove_prefix(end + 3);
  }
  if (text.ends_with('/')) text.remove_suffix(1);
  if (!HasPort(text)) return absl::InvalidArgumentError("the port is missing; write HOST:PORT");

  const size_t colon = text.rfind(':');
  absl::StatusOr<std::string> host = ParseHost(text.substr(0, colon));
  if (!host.ok()) return host.status();
  const absl::StatusOr<uint16_t> port = ParsePort(text.substr(colon + 1));
  if (!port.ok()) return port.status();
  return Address{*std::move(host), *port};
}

}  // namespace sidecar
