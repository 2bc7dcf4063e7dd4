// All that is known of one store, and what follows from it: its status, for operators, and its
// treatment, for requests.
#pragma once

#include "health/cause.h"
#include "health/latencies.h"
#include "health/link_watch.h"
#include "health/mode.h"
#include "health/pin.h"
#include "health/store_health.h"
#include "health/treatment.h"

namespace sidecar {

// From 1 to 100, by the time of its Raft disk's writes. client-go calls a store slow from here on.
inline constexpr uint64_t kSlowScore = 80;

enum class Slowness : uint8_t { kNone, kReads, kWrites, kLink };

constexpr std::string_view NameOf(Slowness slowness) {
  return std::array{"none", "reads", "writes", "link"}.at(static_cast<size_t>(slowness));
}

// What operators are told.
struct StoreStatus {
  StoreState state = StoreState::kDown;  // As judged, but half-dead while it is pinned as avoided.
  std::string_view reason = "PD does not list it";
  Instant since;
  Pin pin;
  StoreState judged = state;  // Without the pin.
  Slowness slowness = Slowness::kNone;
  StoreId via = 0;
  bool evicted = false;
  std::optional<Ailment> ailment;
  bool in_doubt = false;  // It is suspect, or on probation.

  // That a new store proves healthy is none.
  bool IsNewsAfter(const StoreStatus& previous) const {
    return state != previous.state &&
           (state != StoreState::kHealthy || previous.state != StoreState::kNotJudged);
  }
  bool operator==(const StoreStatus&) const = default;
};

// What holds for all stores.
struct Circumstances {
  Mode mode = Mode::kEnforce;
  Cures cures;
  bool overloaded = false;
};

// True for a while.
struct Memory {
  explicit operator bool() const { return until != kNever; }
  void Fade(Instant now) { until = now >= until ? kNever : until; }

  Instant until = kNever;
};

// A state, and when it was entered.
struct Spell {
  void Enter(StoreState entered, Instant now) {
    if (std::exchange(state, entered) != entered) since = now;
  }

  StoreState state = StoreState::kHealthy;
  Instant since;
};

struct Diagnosis {
  Diagnosis(Instant now, Jitter& jitter)
      : health(now, jitter), judged{.since = now}, treated_as{.since = now} {}

  // Call after any change, and at next_wake().
  void Conclude(Instant now);
  Instant next_wake() const;
  StoreStatus Status(const Circumstances& all) const;
  Treatment Prescribe(const Circumstances& all) const;
  // The neighbour that its requests should go through, or 0.
  StoreId Via(const Cures& cures) const;
  LinkWatch::Doubt LinkDoubt() const;

  StoreHealth health;  // By the way that requests take. It goes on judging under a pin.
  LinkWatch link;
  Latencies::Findings latency;
  bool loses_packets = false;
  Pin pin;
  Spell judged;
  Spell treated_as;  // With the pin.
  bool heard_from = false;
  LastReads last_reads;
  // It has just come back, with all that its clients sent meanwhile. Each follower's answer would
  // cost it a proof that it cannot refuse, and a fleet's would keep it from catching up.
  Memory catching_up;
  // Advisories: the cluster's own word on it.
  Memory scored_slow;
  Memory was_busy;  // To a read.
  bool evicted = false;
  // By its version.
  bool sound_follower = false;
  bool forwards = false;
  uint32_t trials = 0;

 private:
  std::pair<Slowness, std::string_view> WhatIsSlow() const;
  std::optional<Cause> CauseOfIllness() const;
};

}  // namespace sidecar
