// What one worker has counted of one store's requests. No two workers write to the same memory, so
// counting takes no lock and no atomic addition. A scrape sums them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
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

struct alignas(64) Traffic {
  struct OfKind {
    void CountReply(ReplyKind reply, Duration latency) {
      replies[static_cast<size_t>(reply)].Add();
      latencies[std::ranges::lower_bound(kLatencyBounds, latency) - kLatencyBounds.begin()].Add();
      latency_ns.Add(static_cast<uint64_t>(latency / 1ns));
    }

    Tally requests;
    Tally lost;  // The connection or the stream broke before the reply.
    std::array<Tally, kReplyNames.size()> replies;
    std::array<Tally, kLatencyBounds.size() + 1> latencies;
    Tally latency_ns;
  };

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
uint64_t Sum(const std::vector<Traffic>& workers, auto pick) {
  uint64_t sum = 0;
  for (const Traffic& traffic : workers) sum += std::invoke(pick, traffic).get();
  return sum;
}

}  // namespace sidecar
