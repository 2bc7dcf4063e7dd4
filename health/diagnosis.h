// All that is known of one store, and what follows from it: its status, for operators, and its
// treatment, for requests.
#pragma once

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

struct StoreStatus {
  StoreState state = StoreState::kDown;
  std::string_view reason = "PD does not list it";
  Instant since;
  Pin pin;
  StoreState judged = state;  // Without the pin.
  Slowness slowness = Slowness::kNone;
  StoreId via = 0;
  bool evicted = false;

  bool operator==(const StoreStatus&) const = default;
};

// What holds for all stores.
struct Circumstances {
  Mode mode = Mode::kEnforce;
  Cures cures;
  bool overloaded = false;
};

struct Diagnosis {
  Diagnosis(Instant now, Jitter& jitter) : health(now, jitter), since(now) {}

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
  Instant since;  // Of its state.
  // Advisories: the cluster's own word on it.
  Instant scored_slow_until = kLongAgo;
  Instant busy_until = kNever;  // Set while a busy reply to a read is remembered.
  bool scored_slow = false;
  bool evicted = false;
  // By its version.
  bool sound_follower = false;
  bool forwards = false;
  uint32_t trials = 0;

 private:
  std::pair<Slowness, std::string_view> WhatIsSlow() const;
};

}  // namespace sidecar
