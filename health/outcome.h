// How a request ended that did not simply get its store's timely answer. Each has one.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "health/time.h"

namespace sidecar {

// A request of a kind that is always quick is overdue after this.
inline constexpr Duration kLongWait = 1s;

enum class Outcome : uint8_t {
  kRedirected,  // Its client was sent to the new leader, or to PD.
  kFollower,    // Another replica answered in place of an ill store.
  kHedged,      // It was late, and another replica answered first.
  kDetoured,
  kDelayed,  // It was overdue when the server's own answer came.
  kBusy,
  kFailed,     // In transport, or for want of any leader after its store was lost.
  kAbandoned,  // Its client gave up.
};

inline constexpr auto kOutcomeNames = std::to_array<std::string_view>(
    {"redirected", "follower", "hedged", "detoured", "delayed", "busy", "failed", "abandoned"});

struct OutcomeCounts {
  uint64_t& operator[](Outcome outcome) { return counts.at(static_cast<size_t>(outcome)); }
  uint64_t operator[](Outcome outcome) const { return counts.at(static_cast<size_t>(outcome)); }

  void operator+=(const OutcomeCounts& other) {
    for (size_t i = 0; i < counts.size(); ++i) counts.at(i) += other.counts.at(i);
  }
  OutcomeCounts operator-(const OutcomeCounts& earlier) const {
    OutcomeCounts rest = *this;
    for (size_t i = 0; i < counts.size(); ++i) rest.counts.at(i) -= earlier.counts.at(i);
    return rest;
  }
  bool operator==(const OutcomeCounts&) const = default;

  std::array<uint64_t, kOutcomeNames.size()> counts{};
};

}  // namespace sidecar
