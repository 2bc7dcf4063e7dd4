// Reads the settings' values from text. No error names the setting or quotes the value.
#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "proxy/options.h"

namespace sidecar::values {

std::string Trimmed(std::string_view text);
std::vector<std::string> Items(std::string_view text, const char* separators);
// Empty if it is not set.
std::string_view Environment(const char* name);

absl::StatusOr<std::vector<Address>> Endpoints(const std::vector<std::string>& texts);
absl::StatusOr<Address> LocalAddress(std::string_view text);
// Where to find running sidecars: names too, and the port may be left out.
absl::StatusOr<std::vector<Address>> AdminAddresses(const std::vector<std::string>& texts);
// A time in RFC 3339, a date, or a duration before now. In Unix milliseconds.
absl::StatusOr<uint64_t> PastTime(std::string_view text);
absl::StatusOr<PortRange> Ports(std::string_view text);
absl::StatusOr<Mode> ModeOf(std::string_view text);
absl::StatusOr<GhostRule> GhostRuleOf(std::string_view text);
absl::StatusOr<size_t> Workers(std::string_view text);
absl::StatusOr<bool> Switch(std::string_view text);
absl::StatusOr<uint64_t> BufferLimit(std::string_view text);
absl::StatusOr<bool> IsJsonFormat(std::string_view text);
absl::StatusOr<LogOptions::Level> LogLevel(std::string_view text);
absl::StatusOr<std::filesystem::path> Directory(std::string_view text);

// For these, empty text means none.
absl::StatusOr<std::filesystem::path> Path(std::string_view text);
absl::StatusOr<std::string> AdvertisedHost(std::string_view text);
absl::StatusOr<std::vector<std::string>> Names(const std::vector<std::string>& texts);
absl::StatusOr<AddressMap> Mappings(const std::vector<std::string>& texts);

}  // namespace sidecar::values
