// Durations and sizes, written as in TiKV's own configuration.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "health/time.h"

namespace sidecar {

// "500ms", "1.5s", "1h30m", "2d". A number without a unit is refused, unless it is 0.
absl::StatusOr<Duration> ParseDuration(std::string_view text);
// Exact to the millisecond.
std::string DurationText(Duration duration);

// Above 0, and at most kLongestPin.
absl::StatusOr<Duration> ParsePinLength(std::string_view text);

// "4096", "64KiB", "1.5GB". As in TiKV, KB is 1,024 bytes too.
absl::StatusOr<uint64_t> ParseSize(std::string_view text);
std::string SizeText(uint64_t bytes);

}  // namespace sidecar
