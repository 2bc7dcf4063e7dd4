// A cluster without sockets, around one real Router, on simulated time. It carries out the router's
// orders, and notes each one that breaks an invariant.
#pragma once

#include <absl/functional/any_invocable.h>

#include <array>
#include <deque>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "routing/router.h"

namespace sidecar::simulated {

inline constexpr StoreId kStores = 5;

enum class Condition : uint8_t { kWell, kSlow, kHalfDead, kHung, kRefusing, kSilent, kCutOff };

// What the sidecar has sent, by the second.
struct Traffic {
  std::map<int64_t, int> pd_lookups;
  std::map<int64_t, int> pd_scans;
  std::map<int64_t, int> replica_lookups;
  std::map<int64_t, int> follower_reads;
  std::array<std::map<int64_t, int>, kStores + 1> probes;  // Pings included.
};

// How a store treats one request: its reply after `delay`, or none at all.
struct Treatment {
  enum Kind : uint8_t { kReplies, kRefuses, kIgnores } kind = kReplies;
  Duration delay = 1ms;
  Reply reply;
};

class World final : Effects {
 public:
  using OnVerdict = absl::AnyInvocable<void(const Verdict&)>;

  World(uint64_t seed, size_t regions);

  void SetCondition(StoreId store, Condition condition);
  void SetPd(bool up, Duration lag);
  // To another voter that can lead, if there is one. Followers and PD hear of it later.
  void MoveLeader(RegionId region);
  void MoveLeadersOff(StoreId store);
  void MoveReplica(RegionId region);

  void After(Duration delay, absl::AnyInvocable<void()> event);
  void RunFor(Duration duration);

  // For callers.
  Treatment Treat(StoreId store, RegionId region, bool read) const;
  StoreId LookUp(RegionId region);
  Ticket Ask(const Question& question, OnVerdict on_verdict);
  void Withdraw(Ticket ticket);
  void Require(bool holds, std::string_view invariant);

  uint64_t Random(uint64_t below) { return random_() % below; }
  Duration RandomUpTo(Duration limit) {
    return Duration(Random(static_cast<uint64_t>(limit.count()) + 1));
  }
  Router& router() { return router_; }
  Instant now() const { return now_; }
  size_t regions() const { return regions_.size(); }
  // Counts the changes to the cluster, and to what its parts know.
  uint64_t changes() const { return changes_; }
  size_t open_questions() const { return questions_.size(); }
  int verdicts(Action action) const { return verdicts_.at(static_cast<size_t>(action)); }
  const Traffic& traffic() const { return traffic_; }
  const std::string& violation() const { return violation_; }

 private:
  struct View {
    uint64_t term = 0;
    StoreId leader = 0;
    std::array<StoreId, 3> voters{};
  };

  struct Region {
    View truth;
    View at_pd;
    std::array<View, kStores + 1> at_store;
    Instant said_not_found_at = kLongAgo;
  };

  struct OpenQuestion {
    OnVerdict on_verdict;
    Instant asked_at;
    bool held = false;
  };

  void Probe(StoreId store, const ProbeOrder& order) override;
  void Ping(StoreId store) override;
  void ProbeThrough(StoreId neighbour, StoreId store) override;
  void AskPd(RegionId region) override;
  void ScanPd(RegionId region) override;
  void AskReplica(const Route& route) override;
  void Tell(Ticket ticket, const Question& question, const Verdict& verdict) override;
  void StoreChanged(StoreId /*store*/, StoreState /*previous*/) override { ++changes_; }

  void Check(const Question& question, const Verdict& verdict, const OpenQuestion& open);
  void Read(StoreId store, RegionId region, Duration timeout,
            absl::AnyInvocable<void(ProbeResult)> on_result);
  void Announce(RegionId id);
  bool CanLead(StoreId store) const;
  RegionReport ReportOf(RegionId region) const;
  int64_t second() const { return now_.time_since_epoch() / 1s; }

  std::mt19937_64 random_;
  Instant now_;
  std::multimap<Instant, absl::AnyInvocable<void()>> events_;
  std::array<Condition, kStores + 1> conditions_{};
  std::array<bool, kStores + 1> probe_out_{};
  std::vector<Region> regions_;  // Region ids count from 1.
  bool pd_up_ = true;
  Duration pd_lag_ = 100ms;
  uint64_t changes_ = 0;

  Router router_;
  Ticket last_ticket_ = 0;
  std::map<Ticket, OpenQuestion> questions_;
  std::array<int, 8> verdicts_{};
  Traffic traffic_;
  std::string violation_;
};

}  // namespace sidecar::simulated
