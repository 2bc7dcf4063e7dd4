// What is wrong in an incident.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "health/time.h"

namespace sidecar {

enum class Cause : uint8_t {
  // Symptoms, from the least to the most telling.
  kThrottled,
  kSuspect,
  kFailing,
  kUnanswered,
  kPinned,
  // Diagnoses of a store...
  kSlowReads,
  kSlowWrites,
  kBadLink,
  kCutLink,
  kHalfDead,
  kDown,
  // ...and of PD.
  kNoTimestamps,
  kUnreachable,
};

inline constexpr auto kCauseNames = std::to_array<std::string_view>(
    {"throttled", "suspect", "failing", "unanswered", "pinned", "slow_reads", "slow_writes",
     "bad_link", "cut_link", "half_dead", "down", "no_timestamps", "unreachable"});

constexpr std::string_view NameOf(Cause cause) {
  return kCauseNames.at(static_cast<size_t>(cause));
}
constexpr bool IsDiagnosis(Cause cause) { return cause >= Cause::kSlowReads; }
constexpr bool AppliesToStores(Cause cause) { return cause < Cause::kNoTimestamps; }
constexpr bool AppliesToPd(Cause cause) {
  return !AppliesToStores(cause) || cause == Cause::kFailing || cause == Cause::kUnanswered;
}

struct Ailment {
  Cause cause = Cause::kSuspect;
  std::string_view evidence;  // Literal.

  bool operator==(const Ailment&) const = default;
};

// A brief one does not explain why requests went unanswered for minutes.
inline constexpr int kWeightOfDiagnosis = 10;

struct Lasting {
  Cause cause;
  Duration lasted;
};

// Whether `one` explains an incident better than `other`.
constexpr bool Outweighs(Lasting one, Lasting other) {
  if (!IsDiagnosis(one.cause) && !IsDiagnosis(other.cause)) return one.cause > other.cause;
  const auto weight = [](Lasting lasting) {
    return IsDiagnosis(lasting.cause) ? (lasting.lasted + 1s) * kWeightOfDiagnosis : lasting.lasted;
  };
  return weight(one) > weight(other);
}

}  // namespace sidecar
