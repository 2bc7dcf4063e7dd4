#include "proxy/units.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <optional>

#include "health/pin.h"

namespace sidecar {
namespace {

using TimeUnit = std::pair<std::string_view, Duration>;

constexpr auto kTimeUnits =
    std::to_array<TimeUnit>({{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}});

constexpr std::string_view kSizePrefixes = "KMGT";
constexpr double kLargestSize = 1e18;

}  // namespace

absl::StatusOr<Duration> ParseDuration(std::string_view text) {
  std::string rest = absl::StrReplaceAll(absl::AsciiStrToLower(std::string(text)), {{" ", ""}});
  // Abseil has no days, which TiKV's settings may begin with.
  absl::Duration days;
  if (const size_t unit = rest.find('d');
      unit != std::string::npos && absl::ParseDuration(rest.substr(0, unit) + "h", &days)) {
    rest = "0s" + rest.substr(unit + 1);
  }
  absl::Duration total;
  if (!absl::ParseDuration(rest, &total) || std::min(days, total) < absl::ZeroDuration()) {
    return absl::InvalidArgumentError("write a duration with its units, as in 500ms, 15s or 1h30m");
  }
  total += 24 * days;
  if (total > absl::Hours(365 * 24)) return absl::InvalidArgumentError("it is longer than a year");
  return std::chrono::round<std::chrono::milliseconds>(absl::ToChronoNanoseconds(total));
}

std::string DurationText(Duration duration) {
  std::string text;
  for (const auto& [name, length] : kTimeUnits) {
    if (duration >= length) text += std::to_string(duration / length).append(name);
    duration %= length;
  }
  return text.empty() ? "0s" : text;
}

absl::StatusOr<Duration> ParsePinLength(std::string_view text) {
  absl::StatusOr<Duration> length = ParseDuration(text);
  if (!length.ok() || (*length > 0s && *length <= kLongestPin)) return length;
  return absl::InvalidArgumentError("a pin lasts from 1ms to 24h");
}

absl::StatusOr<uint64_t> ParseSize(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789. "), text.size());
  std::string unit = absl::AsciiStrToUpper(std::string(text.substr(digits)));
  double number = 0;
  const bool has_number = absl::SimpleAtod(std::string(text.substr(0, digits)), &number);
  if (const size_t power = kSizePrefixes.find(unit[0]); power != std::string_view::npos) {
    number *= static_cast<double>(uint64_t{1} << (10 * (power + 1)));
    unit.erase(0, unit.substr(1) == "IB" ? 2 : 1);
  }
  if (!has_number || (!unit.empty() && unit != "B"))
    return absl::InvalidArgumentError("write a size, as in 64KiB, 512MB or 1GiB");
  if (number > kLargestSize) return absl::InvalidArgumentError("it is too large");
  return static_cast<uint64_t>(number);
}

std::string SizeText(uint64_t bytes) {
  std::string unit = "B";
  for (const char prefix : kSizePrefixes) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    unit = {prefix, 'i', 'B'};
  }
  return std::to_string(bytes) + unit;
}

}  // namespace sidecar
