// What one worker has counted of the requests to one store, or to PD. No two workers write to the
// same memory, so counting takes no lock and no atomic addition. A scrape sums them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "health/evidence.h"
#include "routing/request/reasons.h"

namespace sidecar {

// For one writer and any readers.
class Tally {
 public:
  void Add(uint64_t amount = 1) { count_.store(get() + amount, std::memory_order_relaxed); }
  uint64_t get() const { return count_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> count_{0};
};

inline constexpr auto kLatencyBounds =
    std::to_array<Duration>({250us, 500us, 1ms, 2ms, 5ms, 10ms, 25ms, 50ms, 100ms, 250ms, 1s, 5s});

// In the order of ReplyKind.
inline constexpr auto kReplyNames =
    std::to_array<std::string_view>({"ok", "not_leader", "region_not_found", "stale_range", "busy",
                                     "throttled", "wrong_store", "other_region_error"});

// The requests that clients are waiting for.
struct Backlog {
  void operator+=(const Backlog& other) {
    open += other.open;
    overdue += other.overdue;
    oldest = std::min(oldest, other.oldest);
    oldest_overdue = std::min(oldest_overdue, other.oldest_overdue);
  }

  size_t open = 0;
  size_t overdue = 0;
  Instant oldest = kNever;
  Instant oldest_overdue = kNever;
};

// What clients get of one kind of request, from a store or from PD.
class Experience {
 public:
  void CountLatency(Duration latency) {
    latencies[std::ranges::lower_bound(kLatencyBounds, latency) - kLatencyBounds.begin()].Add();
    latency_ns.Add(static_cast<uint64_t>(latency / 1ns));
  }

  void CountOutcome(Outcome outcome, Duration wait, uint64_t count = 1) {
    // A wait that the control loop takes just now is merely counted in its next look too.
    longest_wait_ = std::max(longest_wait_.load(), wait);
    outcomes.at(static_cast<size_t>(outcome)).Add(count);
    if (wait >= kLongWait) long_waits.Add(count);
  }
  // For the control loop: that of the affected requests since its last call.
  Duration TakeLongestWait() { return longest_wait_.exchange({}); }

  // A worker counts its open requests from time to time, and then publishes the sum.
  void CountOpen(Instant since, bool overdue, size_t count = 1) {
    counted_ += {count, overdue ? count : 0, since, overdue ? since : kNever};
  }
  void PublishBacklog() {
    const std::lock_guard lock(mutex_);
    published_ = std::exchange(counted_, {});
  }
  Backlog backlog() const {
    const std::lock_guard lock(mutex_);
    return published_;
  }

  Tally requests;
  std::array<Tally, kLatencyBounds.size() + 1> latencies;
  Tally latency_ns;
  std::array<Tally, kOutcomeNames.size()> outcomes;
  Tally long_waits;  // Of any outcome.

 private:
  std::atomic<Duration> longest_wait_{};
  Backlog counted_;
  mutable std::mutex mutex_;
  Backlog published_;
};

struct alignas(64) PdTraffic {
  struct OfKind : Experience {
    std::atomic<Instant> answered_at{kLongAgo};
    std::atomic<Instant> lost_at{kLongAgo};
  };

  std::array<Experience*, 2> kinds() { return {&timestamps, &calls}; }

  OfKind timestamps;  // One request may be for many.
  OfKind calls;
};

struct alignas(64) Traffic {
  struct OfKind : Experience {
    void CountReply(ReplyKind reply, Duration latency) {
      replies[static_cast<size_t>(reply)].Add();
      CountLatency(latency);
    }

    Tally lost;  // The connection or the stream broke before the reply.
    std::array<Tally, kReplyNames.size()> replies;
  };

  std::array<Experience*, 3> kinds() { return {&reads, &writes, &store_commands}; }

  OfKind& of(const Command& command) {
    if (command.is_read()) return reads;
    return command.kind == CommandKind::kStore ? store_commands : writes;
  }

  void Count(const Intervention& intervention) {
    (intervention.enforced ? enforced : observed)
        .at(static_cast<size_t>(intervention.reason))
        .Add();
  }

  OfKind reads;
  OfKind writes;
  OfKind store_commands;
  // Interventions, by Reason.
  std::array<Tally, kReasonTexts.size()> enforced;
  std::array<Tally, kReasonTexts.size()> observed;
  Tally folded_reads;
  Tally apply_check_calls;     // That this store has got.
  Tally follower_reads_moved;  // These two have been sent to it as a follower.
  Tally follower_reads_hedged;
  // To reads that were meant for this store.
  Tally follower_answers_used;
  Tally follower_answers_dropped;
  // Subscriptions that were moved off this store.
  Tally moves_hinted;
  Tally moves_not_found;
  Tally moves_rerouted;
  // The start of the last outage in which a read for a follower had to be failed.
  std::atomic<Instant> replica_read_failed_in{kLongAgo};
};

// Over all workers, of the tally that `pick` finds in each one's Traffic.
uint64_t Sum(const auto& workers, auto pick) {
  uint64_t sum = 0;
  for (const auto& traffic : workers) sum += std::invoke(pick, traffic).get();
  return sum;
}

// Over all workers and kinds.
Backlog BacklogOf(auto& workers) {
  Backlog sum;
  for (auto& traffic : workers) {
    for (const Experience* kind : traffic.kinds()) sum += kind->backlog();
  }
  return sum;
}

}  // namespace sidecar
