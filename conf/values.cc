#include "conf/values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "proxy/link/control_link.h"
#include "proxy/log.h"
#include "proxy/transport/socket_address.h"
#include "proxy/units.h"

namespace sidecar::values {
namespace {

// Each thread may be 256 KiB behind in its counting, and one message may be several MiB.
constexpr uint64_t kSmallestBufferLimit = uint64_t{1} << 20U;

std::string Lower(std::string_view text) { return absl::AsciiStrToLower(std::string(text)); }

// People also put several addresses in one item of a list.
std::vector<std::string> Flattened(const std::vector<std::string>& texts, const char* separators) {
  std::vector<std::string> items;
  for (const std::string& text : texts)
    std::ranges::move(Items(text, separators), std::back_inserter(items));
  return items;
}

// Whether it is the first word, if it is either.
absl::StatusOr<bool> Either(std::string_view text, std::string_view first,
                            std::string_view second) {
  if (const std::string word = Lower(text); word == first || word == second) return word == first;
  return absl::InvalidArgumentError(fmt::format("it must be {} or {}", first, second));
}

}  // namespace

std::string Trimmed(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace(std::string(text)));
}

std::vector<std::string> Items(std::string_view text, const char* separators) {
  std::vector<std::string> items =
      absl::StrSplit(std::string(text), absl::ByAnyChar(separators), absl::SkipWhitespace());
  for (std::string& item : items) item = Trimmed(item);
  return items;
}

std::string_view Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::StatusOr<std::vector<Address>> Endpoints(const std::vector<std::string>& texts) {
  std::vector<Address> endpoints;
  for (const std::string& item : Flattened(texts, ", \t\r\n")) {
    const absl::StatusOr<Address> address = ParseAddress(item);
    if (!address.ok()) return address.status();
    if (std::ranges::find(endpoints, *address) == endpoints.end()) endpoints.push_back(*address);
    if (endpoints.size() > kMaxPdMembers) {
      return absl::InvalidArgumentError(
          fmt::format("it is over the limit of {} endpoints", kMaxPdMembers));
    }
  }
  if (endpoints.empty()) return absl::InvalidArgumentError("it names no endpoint");
  return endpoints;
}

absl::StatusOr<Address> LocalAddress(std::string_view text) {
  const absl::StatusOr<Address> address = ParseAddress(text);
  if (!address.ok()) return address.status();
  if (const auto ip = IpAddressOf(address->host == "localhost" ? "127.0.0.1" : address->host)) {
    return Address{*ip, address->port};
  }
  return absl::InvalidArgumentError("the host must be an IP address of this machine, or localhost");
}

absl::StatusOr<std::vector<Address>> AdminAddresses(const std::vector<std::string>& texts) {
  std::vector<Address> addresses;
  for (const std::string& text : texts) {
    const absl::StatusOr<Address> address =
        ParseAddress(HasPort(text) ? text : fmt::format("{}:{}", text, Options().admin.port));
    if (!address.ok()) {
      return absl::InvalidArgumentError(
          fmt::format("\"{}\": {}", Printable(text), MessageOf(address.status())));
    }
    if (std::ranges::count(addresses, *address) == 0) addresses.push_back(*address);
  }
  if (addresses.empty()) return absl::InvalidArgumentError("is empty");
  return addresses;
}

absl::StatusOr<uint64_t> PastTime(std::string_view text) {
  absl::Time time;
  if (const absl::StatusOr<Duration> ago = ParseDuration(text); ago.ok()) {
    time = absl::Now() - absl::FromChrono(*ago);
  } else if (!absl::ParseTime(absl::RFC3339_full, std::string(text), &time, nullptr) &&
             !absl::ParseTime("%Y-%m-%d", std::string(text), &time, nullptr)) {
    return absl::InvalidArgumentError(
        "write a duration such as 2h, a date in UTC such as 2026-03-01, or a time with its zone "
        "such as "
        "2026-03-01T14:00:00Z");
  }
  return std::max<int64_t>(absl::ToUnixMillis(time), 1);
}

absl::StatusOr<PortRange> Ports(std::string_view text) {
  const size_t dash = text.find('-');
  if (dash == std::string_view::npos)
    return absl::InvalidArgumentError("write a range, as in 24000-25999");
  const absl::StatusOr<uint16_t> first = ParsePort(Trimmed(text.substr(0, dash)));
  const absl::StatusOr<uint16_t> last = ParsePort(Trimmed(text.substr(dash + 1)));
  if (!first.ok()) return first.status();
  if (!last.ok()) return last.status();
  if (*first > *last) return absl::InvalidArgumentError("the lower port must come first");
  return PortRange{*first, *last};
}

absl::StatusOr<Mode> ModeOf(std::string_view text) {
  if (const std::optional<Mode> mode = ModeNamed(Lower(text))) return *mode;
  return absl::InvalidArgumentError("it must be enforce, observe or passthrough");
}

absl::StatusOr<GhostRule> GhostRuleOf(std::string_view text) {
  const absl::StatusOr<bool> revoke = Either(text, "revoke", "wait");
  if (!revoke.ok()) return revoke.status();
  return *revoke ? GhostRule::kRevoke : GhostRule::kWait;
}

absl::StatusOr<size_t> Workers(std::string_view text) {
  if (size_t count = 0;
      absl::SimpleAtoi(std::string(text), &count) && count >= 1 && count <= kMaxWorkers) {
    return count;
  }
  return absl::InvalidArgumentError(fmt::format("it must be a number from 1 to {}", kMaxWorkers));
}

absl::StatusOr<bool> Switch(std::string_view text) { return Either(text, "true", "false"); }

absl::StatusOr<uint64_t> BufferLimit(std::string_view text) {
  absl::StatusOr<uint64_t> bytes = ParseSize(text);
  if (!bytes.ok() || *bytes >= kSmallestBufferLimit) return bytes;
  return absl::InvalidArgumentError("it must be at least " + SizeText(kSmallestBufferLimit));
}

absl::StatusOr<bool> IsJsonFormat(std::string_view text) { return Either(text, "json", "text"); }

absl::StatusOr<LogOptions::Level> LogLevel(std::string_view text) {
  const std::string word = Lower(text);
  if (word == "info") return LogOptions::Level::kInfo;
  if (word == "warning" || word == "warn") return LogOptions::Level::kWarning;
  if (word == "error") return LogOptions::Level::kError;
  return absl::InvalidArgumentError("it must be info, warning or error");
}

absl::StatusOr<std::filesystem::path> Directory(std::string_view text) {
  if (text.empty()) return absl::InvalidArgumentError("the path is empty");
  return Path(text);
}

absl::StatusOr<std::filesystem::path> Path(std::string_view text) {
  if (text.find('\0') != std::string_view::npos)
    return absl::InvalidArgumentError("the path has a NUL in it");
  if (!text.starts_with("~/")) return std::filesystem::path(text);
  // No shell has expanded a path in the file.
  if (Environment("HOME").empty())
    return absl::InvalidArgumentError("~ has no meaning without $HOME");
  return std::filesystem::path(Environment("HOME")) / text.substr(2);
}

absl::StatusOr<std::string> AdvertisedHost(std::string_view text) {
  if (text.empty()) return std::string();
  if (const std::optional<std::string> ip = IpAddressOf(std::string(text))) return *ip;
  if (HasPort(text))
    return absl::InvalidArgumentError("write a host alone, without a scheme or a port");
  absl::StatusOr<std::string> host = ParseHost(text);
  if (!host.ok() || !HasPort(*host)) return host;
  if (const std::optional<std::string> ip = IpAddressOf(*host)) return *ip;
  return absl::InvalidArgumentError("the host is neither a name nor an IP address");
}

absl::StatusOr<std::vector<std::string>> Names(const std::vector<std::string>& texts) {
  if (std::ranges::count(texts, "") > 0) return absl::InvalidArgumentError("a name is empty");
  return texts;
}

absl::StatusOr<AddressMap> Mappings(const std::vector<std::string>& texts) {
  AddressMap map;
  for (const std::string& entry : Flattened(texts, ",\n")) {
    if (const absl::Status status = map.Add(entry); !status.ok()) {
      return absl::InvalidArgumentError(
          fmt::format("in \"{}\": {}", Printable(entry), MessageOf(status)));
    }
  }
  return map;
}

}  // namespace sidecar::values
