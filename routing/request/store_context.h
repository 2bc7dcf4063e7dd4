// What the requests on one worker share: each store's treatment and recent past, and the budgets.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <atomic>

#include "health/budget.h"
#include "health/evidence.h"
#include "health/treatment.h"
#include "proto/kv_request.h"
#include "routing/leaders/region_cache.h"
#include "routing/leaders/whereabouts.h"
#include "routing/request/follower_record.h"
#include "routing/request/reasons.h"

namespace sidecar {

// Past this, a request gets what it would have got directly.
inline constexpr size_t kMaxHeldRequests = 65'536;
// A store that is half-dead from overload must not pass all of it on to its neighbours.
inline constexpr int kFollowerReadsPerSecond = 2000;
// Made-up errors spend the client's retry budget, and each sends it to PD.
inline constexpr Duration kRegionNotFoundPeriod = 500ms;

// What requests tell the rest of the sidecar. None may call back.
class Reports {
 public:
  virtual ~Reports() = default;
  virtual void Report(StoreId store, const Evidence& evidence) = 0;
  virtual void ReportDenial(RegionId region, StoreId store) = 0;
  virtual void Record(const Intervention& intervention) = 0;
};

class StoreContext;

struct WorkerContext {
  WorkerContext(Reports& to, std::atomic<size_t>& held, int workers)
      : reports(to),
        held_requests(held),
        follower_reads(kFollowerReadsPerSecond / workers, kFollowerReadsPerSecond / 4 / workers) {}

  Reports& reports;
  std::atomic<size_t>& held_requests;  // Over all workers.
  Budget follower_reads;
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
  void Note(Signal signal, Instant now) { Report({.signal = signal, .sent_at = now}, now); }
  void NoteRawWrite(Instant now) { last_raw_write_ = now; }

  // The one that is likely to answer soonest, among those that pass `is_untried`.
  std::optional<Peer> BestFollower(const Whereabouts& region,
                                   absl::FunctionRef<bool(StoreId)> is_untried, Instant now);
  FollowerRecord& RecordOf(StoreId follower) { return followers_[follower]; }
  bool TakeTrial() { return std::exchange(owes_trial_, false); }

  StoreId id() const { return id_; }
  const Treatment& treatment() const { return treatment_; }
  WorkerContext& worker() const { return worker_; }
  Instant last_raw_write() const { return last_raw_write_; }

 private:
  void Report(const Evidence& evidence, Instant now);

  WorkerContext& worker_;
  StoreId id_;
  Treatment treatment_;
  bool owes_trial_ = false;
  Instant last_reply_ = kLongAgo;
  Instant last_raw_write_ = kLongAgo;
  absl::flat_hash_map<StoreId, FollowerRecord> followers_;
  // By the read pool, since one can be stuck while the others serve.
  std::array<Instant, ReadClass::kPools> last_read_reply_{};
  std::array<std::array<Instant, kSignalCount>, ReadClass::kPools> next_report_{};
};

}  // namespace sidecar
