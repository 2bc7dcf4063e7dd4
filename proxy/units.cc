#include "proxy/units.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>
#include <optional>

#include "routing/pin.h"

namespace sidecar {
namespace {

using TimeUnit = std::pair<std::string_view, Duration>;

constexpr auto kTimeUnits =
    std::to_array<TimeUnit>({{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}});
constexpr Duration kLongestDuration = 365 * 24h;

constexpr std::string_view kSizePrefixes = "KMGT";
constexpr double kLargestSize = 1e18;

struct Quantity {
  double number = 0;
  std::string unit;  // In lower case.
};

std::string TakeWhile(std::string_view& text, bool (*wanted)(unsigned char)) {
  const size_t size = std::ranges::find_if_not(text, wanted) - text.begin();
  const std::string taken(text.substr(0, size));
  text.remove_prefix(size);
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return absl::AsciiStrToLower(taken);
}

std::optional<Quantity> TakeQuantity(std::string_view& text) {
  Quantity quantity;
  const std::string digits =
      TakeWhile(text, [](unsigned char c) { return absl::ascii_isdigit(c) || c == '.'; });
  if (!absl::SimpleAtod(digits, &quantity.number)) return std::nullopt;
  quantity.unit = TakeWhile(text, absl::ascii_isalpha);
  return quantity;
}

}  // namespace

absl::StatusOr<Duration> ParseDuration(std::string_view text) {
  if (text == "0") return Duration::zero();
  std::chrono::duration<double, std::milli> total{};
  const auto* unused_units = kTimeUnits.begin();
  do {
    const std::optional<Quantity> part = TakeQuantity(text);
    const auto* unit =
        std::ranges::find(unused_units, kTimeUnits.end(), part ? part->unit : "", &TimeUnit::first);
    if (unit == kTimeUnits.end()) {
      return absl::InvalidArgumentError(
          "write a duration with its units, the largest first, as in 500ms, 15s or 1h30m");
    }
    total += part->number * unit->second;
    unused_units = unit + 1;
  } while (!text.empty());
  if (total > kLongestDuration) return absl::InvalidArgumentError("it is longer than a year");
  return std::chrono::round<std::chrono::milliseconds>(total);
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
  std::optional<Quantity> size = TakeQuantity(text);
  if (size && !size->unit.empty()) {
    const size_t power = kSizePrefixes.find(absl::ascii_toupper(size->unit.front()));
    if (power != std::string_view::npos) {
      size->number *= static_cast<double>(uint64_t{1} << (10 * (power + 1)));
      size->unit.erase(0, size->unit.substr(1) == "ib" ? 2 : 1);
    }
  }
  if (!size || !text.empty() || (!size->unit.empty() && size->unit != "b")) {
    return absl::InvalidArgumentError("write a size, as in 64KiB, 512MB or 1GiB");
  }
  if (size->number > kLargestSize) return absl::InvalidArgumentError("it is too large");
  return static_cast<uint64_t>(size->number);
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
