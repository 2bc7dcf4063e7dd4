// The health of all stores. Each is probed on its own, so one that hangs delays no other.
#pragma once

#include <absl/container/node_hash_map.h>

#include <vector>

#include "health/store_health.h"
#include "routing/agenda.h"
#include "routing/effects.h"
#include "routing/pin.h"

namespace sidecar {

struct StoreStatus {
  StoreState state = StoreState::kDown;
  std::string_view reason = "PD does not list it";
  Instant since;
  bool cut_off = false;  // Down from here, but other stores reach it, so no election will come.
  Pin pin;
  StoreState judged = state;  // Without the pin.
  bool silent = false;
  bool sound_follower = false;  // Its version is known to get follower reads right.
};

class StoreMonitor {
 public:
  StoreMonitor(Effects& effects, Jitter& jitter) : effects_(effects), jitter_(jitter) {}

  // A store that is new, or has a new address or version.
  void Watch(StoreId store, std::string_view version, Instant now);
  void Forget(StoreId store);
  void ProbeAfresh(StoreId store, Instant now);
  void SetPin(StoreId store, const Pin& pin, Instant now);

  void OnEvidence(StoreId store, const Evidence& evidence, Instant now);
  void OnProbeResult(StoreId store, ProbeOutcome outcome, Instant now);
  void OnPingResult(StoreId store, bool answered, Instant now);

  // As in StoreHealth, but never for a store that is pinned.
  bool TakeTrial(StoreId store);

  // Asks a neighbour whether a down store lives. Paced, so call it whenever that matters.
  void CheckForCutLink(StoreId store, StoreId neighbour, Instant now);
  void OnNeighbourResult(StoreId store, bool reached, Instant now);

  void Wake(Instant now);
  Instant next_wake() const { return agenda_.next(); }

  // An unknown store is down.
  StoreStatus StatusOf(StoreId store) const;
  StoreState StateOf(StoreId store) const { return StatusOf(store).state; }

  // The stores whose status has changed since the last call.
  std::vector<StoreId> TakeChanged() { return std::exchange(changed_, {}); }

 private:
  struct Entry {
    Entry(Instant now, Jitter& jitter) : health(now, jitter), since(now) {}

    StoreState state() const;
    std::string_view reason() const;

    StoreHealth health;  // It goes on judging under a pin.
    Pin pin;
    Instant pin_changed_at = kLongAgo;
    Instant since;
    bool cut_off = false;
    bool sound_follower = false;
    bool asking_neighbour = false;
    Instant ask_neighbour_at = kLongAgo;  // At the earliest.
    int neighbour_sightings = 0;          // In a row.
  };

  template <typename Change>
  void Update(StoreId store, Change change);

  Effects& effects_;
  Jitter& jitter_;
  absl::node_hash_map<StoreId, Entry> stores_;
  Agenda agenda_;
  std::vector<StoreId> changed_;
};

}  // namespace sidecar
