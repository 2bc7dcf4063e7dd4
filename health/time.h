// Policy takes the time as an argument and never reads a clock, so tests never sleep.
#pragma once

#include <chrono>

namespace sidecar {

using Instant = std::chrono::steady_clock::time_point;
using Duration = Instant::duration;

inline constexpr Instant kNever = Instant::max();
inline constexpr Instant kLongAgo = Instant::min();

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

}  // namespace sidecar
