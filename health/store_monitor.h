// The health of all stores. Each is probed on its own, so one that hangs delays no other.
#pragma once

#include <absl/container/node_hash_map.h>

#include <vector>

#include "health/mode.h"
#include "health/pin.h"
#include "health/schedule.h"
#include "health/store_health.h"
#include "health/treatment.h"

namespace sidecar {

// For operators.
struct StoreStatus {
  StoreState state = StoreState::kDown;
  std::string_view reason = "PD does not list it";
  Instant since;
  Pin pin;
  StoreState judged = state;  // Without the pin.
};

// What the monitor has done for it. None may call back before it returns.
class StoreChecks {
 public:
  virtual ~StoreChecks() = default;
  // Each of these three leads to one call of the monitor's method for its result.
  virtual void Probe(StoreId store, const ProbeOrder& order) = 0;  // Within the order's timeout.
  virtual void Ping(StoreId store) = 0;                            // Within kPingTimeout.
  virtual void ProbeThrough(StoreId neighbour, StoreId store) = 0;
  // Its status or its treatment has changed.
  virtual void OnStoreChanged(StoreId store, const StoreStatus& previous) = 0;
};

class StoreMonitor {
 public:
  StoreMonitor(StoreChecks& checks, uint64_t seed) : checks_(checks), jitter_(seed) {}

  // Passthrough forgets what was known of the stores, pins included.
  void SetMode(Mode mode, Instant now);
  Mode mode() const { return mode_; }

  // A store that is new, or has a new address or version.
  void Watch(StoreId store, std::string_view version, Instant now);
  void Forget(StoreId store);
  void SetPin(StoreId store, const Pin& pin, Instant now);

  void OnEvidence(StoreId store, const Evidence& evidence, Instant now);
  void OnProbeResult(StoreId store, ProbeOutcome outcome, Instant now);
  void OnPingResult(StoreId store, bool answered, Instant now);

  // Asks a neighbour whether a down store lives. Paced, so call it whenever that matters.
  void CheckForCutLink(StoreId store, StoreId neighbour, Instant now);
  void OnNeighbourResult(StoreId store, bool reached, Instant now);

  void Wake(Instant now);
  Instant next_wake() const { return schedule_.next(); }

  // An unknown store is down.
  StoreStatus StatusOf(StoreId store) const;
  Treatment TreatmentOf(StoreId store) const;

  // Counts the changes of all treatments.
  uint64_t changes() const { return changes_; }

 private:
  struct Entry {
    Entry(Instant now, Jitter& jitter) : health(now, jitter), since(now) {}

    StoreState state() const;
    std::string_view reason() const;

    StoreHealth health;  // It goes on judging under a pin.
    Pin pin;
    Instant pin_changed_at = kLongAgo;
    Instant since;
    Treatment treatment;
    uint32_t trials = 0;
    bool cut_off = false;
    bool sound_follower = false;
    bool asking_neighbour = false;
    Instant ask_neighbour_at = kLongAgo;  // At the earliest.
    int neighbour_sightings = 0;          // In a row.
  };

  Treatment Prescribe(const Entry& entry) const;
  template <typename Change>
  void Update(StoreId store, Change change);

  StoreChecks& checks_;
  Jitter jitter_;
  Mode mode_ = Mode::kEnforce;
  absl::node_hash_map<StoreId, Entry> stores_;
  Schedule schedule_;
  uint64_t changes_ = 0;
};

}  // namespace sidecar
