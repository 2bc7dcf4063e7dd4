// The health of all stores. Each is checked on its own, so one that hangs delays no other.
#pragma once

#include <absl/container/btree_map.h>

#include <span>

#include "health/diagnosis.h"
#include "health/eviction_polls.h"
#include "health/schedule.h"

namespace sidecar {

// What the monitor has done for it. None may call back before it returns.
class StoreChecks {
 public:
  virtual ~StoreChecks() = default;
  // Each of these four leads to one call of the monitor's method for its result. `via` is the
  // neighbour that is to pass it on, or 0.
  virtual void Probe(StoreId store, const ProbeOrder& order) = 0;  // Within the order's timeout.
  virtual void Ping(StoreId store, StoreId via) = 0;               // Within kPingTimeout.
  virtual void PingLink(StoreId store, StoreId via) = 0;           // Within kLinkPingTimeout.
  virtual void ListEvictions() = 0;
  // Its status or its treatment has changed.
  virtual void OnStoreChanged(StoreId store, const StoreStatus& previous) = 0;
};

class StoreMonitor {
 public:
  StoreMonitor(StoreChecks& checks, uint64_t seed) : checks_(checks), jitter_(seed) {}

  // Passthrough forgets what was known of the stores, pins included.
  void SetMode(Mode mode, Instant now);
  Mode mode() const { return all_.mode; }
  void SetCures(const Cures& cures, Instant now);

  // A store that is new, or has a new address or version.
  void Watch(StoreId store, std::string_view version, Instant now);
  void Forget(StoreId store);
  void SetPin(StoreId store, const Pin& pin, Instant now);

  // From the clients' traffic.
  void OnEvidence(StoreId store, const Evidence& evidence, Instant now);
  void OnLatency(StoreId store, const LatencySample& sample, Instant now);
  void OnSlowScore(StoreId store, uint64_t score, Instant now);
  void OnLeaderLeft(Instant now) { evictions_.OnLeaderLeft(now); }
  // Requests wait for this store, which a neighbour may reach.
  void OnAwaited(StoreId store, Instant now);

  void OnProbeResult(StoreId store, StoreId via, ProbeOutcome outcome, Instant now);
  void OnPingResult(StoreId store, StoreId via, bool answered, Instant now);
  void OnLinkPing(StoreId store, StoreId via, PingOutcome outcome, Instant now);
  void OnEvictions(std::span<const StoreId> evicted, Instant now);

  void Wake(Instant now);
  Instant next_wake() const {
    return std::min({schedule_.next(), latencies_.next_wake(), evictions_.next_wake()});
  }

  // An unknown store is down.
  StoreStatus StatusOf(StoreId store) const;
  const Treatment& TreatmentOf(StoreId store) const;
  // Whether PD may be asked to take leaders from it: it alone is ill, has been for a while, and not
  // by this host's link.
  bool MayLoseLeaders(StoreId store, Instant now) const;

  // Counts the changes of all treatments.
  uint64_t changes() const { return changes_; }

 private:
  struct Entry {
    Diagnosis diagnosis;
    StoreStatus status;  // These two are as last published.
    Treatment treatment;
  };

  template <typename Change>
  void Update(StoreId store, Instant now, Change change);
  void RunChecks(StoreId store, Diagnosis& diagnosis, Instant now);
  bool IsOnlyOverloaded(const LastReads& last_reads, const ReadClass& read_class, Instant now);
  bool AreMostBusy(Instant now);
  // 0 if none is fit.
  StoreId ChooseNeighbour(StoreId store, StoreId in_use);

  StoreChecks& checks_;
  Jitter jitter_;
  Circumstances all_;
  absl::btree_map<StoreId, Entry> stores_;
  Latencies latencies_;
  EvictionPolls evictions_;
  Schedule schedule_;
  uint64_t changes_ = 0;
  bool most_are_busy_ = false;
  Instant counted_at_ = kLongAgo;
};

}  // namespace sidecar
