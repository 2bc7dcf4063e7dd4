#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sidecar {

enum class StoreState : uint8_t {
  kHealthy,    // Real reads succeed.
  kSuspect,    // There is evidence against it, and probes are checking that.
  kHalfDead,   // It answers, but its reads are rejected or never finish.
  kDown,       // It refuses, resets or is silent.
  kProbation,  // It serves again, and one relapse sends it back.
  kSlow,       // It serves, but later than its peers do and than it used to, or its link is bad.
  kNotJudged,  // Nothing has been heard from it yet, or the mode is passthrough.
};

inline constexpr std::array kStoreStates = {
    StoreState::kHealthy,   StoreState::kSuspect, StoreState::kHalfDead, StoreState::kDown,
    StoreState::kProbation, StoreState::kSlow,    StoreState::kNotJudged};

constexpr std::string_view NameOf(StoreState state) {
  constexpr std::array<std::string_view, kStoreStates.size()> kNames = {
      "healthy", "suspect", "half-dead", "down", "probation", "slow", "not-judged"};
  return kNames.at(static_cast<size_t>(state));
}

constexpr bool IsServing(StoreState state) {
  return state == StoreState::kHealthy || state == StoreState::kProbation ||
         state == StoreState::kSlow;
}

constexpr bool IsIll(StoreState state) {
  return state == StoreState::kHalfDead || state == StoreState::kDown;
}

}  // namespace sidecar
