#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "health/time.h"

namespace sidecar {

// A forgotten pin must not outlive the incident by much.
inline constexpr Duration kLongestPin = 24h;

// An operator's word on a store, which overrides the sidecar's own judgement for a while.
struct Pin {
  enum class As : uint8_t {
    kNone,
    kAvoided,  // Half-dead, unless it is down.
    kTrusted,  // Healthy.
  };

  As as = As::kNone;
  Instant until = kNever;

  bool operator==(const Pin&) const = default;
};

constexpr std::string_view NameOf(Pin::As as) {
  if (as == Pin::As::kNone) return "none";
  return as == Pin::As::kAvoided ? "avoided" : "trusted";
}

constexpr std::optional<Pin::As> PinNamed(std::string_view name) {
  for (const Pin::As as : {Pin::As::kNone, Pin::As::kAvoided, Pin::As::kTrusted}) {
    if (NameOf(as) == name) return as;
  }
  return std::nullopt;
}

}  // namespace sidecar
