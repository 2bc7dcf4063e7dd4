// Answers the workers' questions about regions, and keeps the search going while they wait.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "routing/leaders/denials.h"
#include "routing/leaders/leader_finder.h"
#include "routing/leaders/leader_moves.h"

namespace sidecar {

// Past this, a question is told that waiting cannot help.
inline constexpr size_t kMaxOpenQuestions = 131'072;

class LeaderQuestions {
 public:
  LeaderQuestions(StoreMonitor& stores, LeaderLookups& lookups, uint64_t seed)
      : stores_(stores), lookups_(lookups), jitter_(seed), finder_(stores, lookups, jitter_) {}

  void Ask(Ticket ticket, const Question& question, Instant now);
  // For any thread. It counts before any question that is asked after it.
  void ReportDenial(RegionId region, StoreId store) { denials_.Add(region, store); }
  void OnPdAnswerOverheard(std::span<const RegionReport> reports, Instant now);

  void OnEvicted(StoreId store) { finder_.Anticipate(store); }

  void OnPdLookup(RegionId region, const std::optional<RegionReport>& report, Instant now);
  void OnPdScan(std::span<const RegionReport> page, Instant now);
  void OnReplicaLookup(const Route& asked, const ProbeResult& result, Instant now);

  // Call after any number of the events above or of the monitor's, and at next_wake().
  void Wake(Instant now);
  Instant next_wake() const { return std::min(finder_.next_wake(), reviews_.next()); }

  size_t size() const { return open_.size(); }
  const LeaderFinder& finder() const { return finder_; }

 private:
  struct Open {
    Question question;
    Instant answer_by;
  };

  // True if it has been answered.
  bool Review(Ticket ticket, const Open& open, Instant now);
  void ReviewRegion(RegionId region, Instant now);
  LeaderFinder& AfterDenials();

  StoreMonitor& stores_;
  LeaderLookups& lookups_;
  Jitter jitter_;
  LeaderFinder finder_;
  LeaderMoves moves_;
  Denials denials_;
  uint64_t store_changes_seen_ = 0;
  absl::btree_map<Ticket, Open> open_;
  absl::btree_set<std::pair<RegionId, Ticket>> by_region_;
  Schedule reviews_;
};

}  // namespace sidecar
