// What the requests on one worker share: each store's treatment and recent past, and the budgets.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <atomic>

#include "health/evidence.h"
#include "health/treatment.h"
#include "proto/kv_request.h"
#include "routing/leaders/region_cache.h"
#include "routing/leaders/whereabouts.h"
#include "routing/request/follower_record.h"
#include "routing/request/hedge_budget.h"
#include "routing/request/reasons.h"
#include "routing/request/stopwatches.h"

namespace sidecar {

// Past this, a request gets what it would have got directly.
inline constexpr size_t kMaxHeldRequests = 65'536;
// Made-up errors spend the client's retry budget, and each sends it to PD.
inline constexpr Duration kRegionNotFoundPeriod = 500ms;

// What requests tell the rest of the sidecar. None may call back.
class Reports {
 public:
  virtual ~Reports() = default;
  virtual void Report(StoreId store, const Evidence& evidence) = 0;
  virtual void ReportLatency(StoreId store, const LatencySample& sample) = 0;
  virtual void ReportSlowScore(StoreId store, uint64_t score) = 0;
  virtual void ReportLeaderLeft() = 0;
  virtual void ReportDenial(RegionId region, StoreId store) = 0;
  virtual void Record(const Intervention& intervention) = 0;
};

class StoreContext;

struct WorkerContext {
  Reports& reports;
  std::atomic<size_t>& held_requests;  // Over all workers.
  HedgeBudget point_hedges;
  HedgeBudget other_hedges;
  HedgeBudget overdue_hedges;  // For point reads, once mere jitter has spent their own budget.
  RegionCache<Instant> said_not_found_at{kMaxHeldRequests};
  absl::flat_hash_map<StoreId, const StoreContext*> stores;
};

class StoreContext {
 public:
  StoreContext(WorkerContext& worker, StoreId id) : worker_(worker), id_(id) {
    worker.stores[id] = this;
  }
  StoreContext(StoreContext&&) = delete;

  void SetTreatment(const Treatment& treatment);

  void NoteReply(const Command& command, const RequestFacts& facts, Instant sent_at,
                 const Reply& reply, Instant now);
  // Ignored if the store has since answered others of its kind: then this one is merely long.
  void NoteOverdue(const Command& command, const RequestFacts& facts, Instant sent_at, Instant now);
  // For a signal that stems from no one request.
  void Note(Signal signal, Instant now);
  // Whether its regions may still be electing, since it was lost.
  bool WasJustLost(Instant now) const { return now < lost_at_ + kElectionWindow; }
  void NoteRawWrite(Instant now) { last_raw_write_ = now; }
  void NoteLossyLink(Instant now) { lossy_at_ = now; }
  void NoteSlowScore(uint64_t score, Instant now);
  // Once for each request: when it turns late, with no latency, or else when it is served.
  void NoteTime(const Command& command, Duration latency, Instant now);
  // At least so long, whether or not its reply came.
  void NoteReadTook(const Command& command, Duration time);
  bool IsSlowerThan(StoreId follower, Instant now) {
    return RecordOf(follower).ExpectedDelay(now) <=
           std::max(slow_read_time_, treatment_.late_after[0]);
  }
  bool HasStoppedReading(const ReadClass& read_class, Instant now) const {
    return last_read_reply_.at(read_class.pool()) + kOverdue <= now;
  }
  // Zero if that is not known of such a command.
  Duration LateAfter(const Command& command) const;
  HedgeBudget& BudgetFor(const Command& command) const {
    return command.gauge == Gauge::kRead ? worker_.point_hedges : worker_.other_hedges;
  }

  // The one that is likely to answer soonest, among those that pass `is_untried`. While this
  // store could still serve, a follower must have room.
  std::optional<Peer> BestFollower(const Whereabouts& region,
                                   absl::FunctionRef<bool(StoreId)> is_untried, Instant now);
  FollowerRecord& RecordOf(StoreId follower) { return followers_[follower]; }
  bool TakeTrial() { return std::exchange(owes_trial_, false); }
  // Whether a slow store is to get this read, to show its recovery. It gets one at a time for as
  // long as they are on time, since a moved read costs the followers three calls.
  bool TakeTrickle(Instant now);

  StoreId id() const { return id_; }
  const Treatment& treatment() const { return treatment_; }
  WorkerContext& worker() const { return worker_; }
  Instant last_raw_write() const { return last_raw_write_; }

 private:
  bool HasRoom(Instant now) const;
  void Report(const Evidence& evidence, Instant now);

  WorkerContext& worker_;
  StoreId id_;
  Treatment treatment_;
  bool owes_trial_ = false;
  Instant lost_at_ = kLongAgo;
  Instant lossy_at_ = kLongAgo;
  Instant throttled_at_ = kLongAgo;
  Instant next_trickle_ = kLongAgo;
  Instant next_score_ = kLongAgo;
  Instant next_departure_ = kLongAgo;
  bool scored_slow_ = false;
  Duration slow_read_time_{};  // The longest of its last few point reads.
  LastReads last_reads_;
  std::array<GaugeTally, 2> gauges_;
  std::array<TailTime, 3> tails_;  // Of batches of keys, scans and the coprocessor.
  Instant last_reply_ = kLongAgo;
  Instant last_raw_write_ = kLongAgo;
  absl::flat_hash_map<StoreId, FollowerRecord> followers_;
  // By the read pool, since one can be stuck while the others serve.
  std::array<Instant, ReadClass::kPools> last_read_reply_{};
  std::array<std::array<Instant, kSignalCount>, ReadClass::kPools> next_report_{};
};

}  // namespace sidecar
