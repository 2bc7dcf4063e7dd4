// The policy's one entrance: takes events, keeps the requests that wait, and orders Effects.
// It does no I/O and reads no clock, so the same events always lead to the same orders.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <optional>
#include <span>
#include <utility>

#include "routing/effects.h"
#include "routing/ladder.h"
#include "routing/leader_finder.h"
#include "routing/store_monitor.h"

namespace sidecar {

// Past this, a request gets what it would have got directly.
inline constexpr size_t kMaxHeldRequests = 65'536;

// A store that is half-dead from overload must not pass all of it on to its neighbours.
inline constexpr Budget kFollowerReads{2000, 500};

// Made-up errors spend the client's retry budget, and each sends it to PD.
inline constexpr Duration kRegionNotFoundPeriod = 500ms;

// How much of each budget's burst is left, from 0 to 1.
struct BudgetShares {
  double follower_reads = 1;
  double pd_lookups = 1;
  double replica_lookups = 1;
};

class Router {
 public:
  Router(Effects& effects, uint64_t seed)
      : effects_(effects),
        jitter_(seed),
        stores_(effects, jitter_),
        finder_(stores_, effects, jitter_) {}

  void WatchStore(StoreId store, std::string_view version, Instant now) {
    stores_.Watch(store, version, now);
  }
  void ForgetStore(StoreId store) { stores_.Forget(store); }
  void ProbeAfresh(StoreId store, Instant now) { stores_.ProbeAfresh(store, now); }
  void SetPin(StoreId store, const Pin& pin, Instant now) { stores_.SetPin(store, pin, now); }
  // While it is not, a request that waits gets what it would have got directly.
  void SetEnforcing(bool enforcing, Instant now);
  StoreStatus StatusOf(StoreId store) const { return stores_.StatusOf(store); }

  // From the adapters.
  void Ask(Ticket ticket, const Question& question, Instant now);
  void Withdraw(Ticket ticket);
  void OnEvidence(StoreId store, const Evidence& evidence, Instant now);
  void OnLeadershipDenied(RegionId region, StoreId store);
  void OnPdAnswerOverheard(std::span<const RegionReport> reports, Instant now);

  // The results of Effects.
  void OnProbeResult(StoreId store, ProbeOutcome outcome, Instant now);
  void OnPingResult(StoreId store, bool answered, Instant now);
  void OnNeighbourResult(StoreId store, bool reached, Instant now);
  void OnPdLookup(RegionId region, const std::optional<RegionReport>& report, Instant now);
  void OnPdScan(std::span<const RegionReport> page, Instant now);
  void OnReplicaLookup(const Route& asked, const ProbeResult& result, Instant now);

  // Call after any number of the events above, and at next_wake().
  void Wake(Instant now);
  Instant next_wake() const;

  size_t held_requests() const { return waiters_.size() - observed_waiters_; }
  BudgetShares budget_shares(Instant now) const;

 private:
  struct Waiter {
    Question question;
    Instant asked_at;
    bool held = false;
    bool held_while_ill = false;
    std::optional<Instant> follower_turn;  // Its reserved share of the budget.
  };

  Situation Assess(Waiter& waiter, Instant now);
  void Review(Ticket ticket, Instant now);
  void ReviewRegion(RegionId region, Instant now);
  void Hold(Ticket ticket, Waiter& waiter, const Situation& situation, Instant now);
  Instant NextRegionNotFound(RegionId region, Instant now) const;

  Effects& effects_;
  Jitter jitter_;
  StoreMonitor stores_;
  LeaderFinder finder_;
  Budget follower_reads_ = kFollowerReads;
  RegionCache<Instant> said_not_found_at_{kMaxHeldRequests};

  absl::btree_map<Ticket, Waiter> waiters_;
  absl::btree_set<std::pair<RegionId, Ticket>> waiters_by_region_;
  Agenda reviews_;
  size_t observed_waiters_ = 0;
  bool enforcing_ = true;
};

}  // namespace sidecar
