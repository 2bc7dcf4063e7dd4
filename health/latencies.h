// Which stores are slow. Only like commands are compared: a store's point reads and its plain
// writes, each with its own past and with its peers'. So a long scan, a lock wait and a store in a
// far zone are no illness, and neither is a cluster that is slow as a whole.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <vector>

#include "health/time.h"
#include "proto/commands.h"
#include "proto/ids.h"
#include "proto/read_class.h"

namespace sidecar {

// Time is judged in slots, so that a busy client and a quiet one come to the same verdict.
inline constexpr Duration kLatencySlot = 100ms;

// They show how far a store's queues still move.
struct LastReads {
  LastReads() { by_pool.fill(kLongAgo); }
  Instant latest() const { return std::ranges::max(by_pool); }

  std::array<Instant, ReadClass::kPools> by_pool;  // When each last served one.
  Duration point_read_time{};                      // However late it was.
};

// What one worker has seen of one store since its last sample.
struct LatencySample {
  Gauge gauge = Gauge::kRead;
  uint32_t requests = 0;
  uint32_t late = 0;
  Duration latest{};  // The time of one reply, if there was any.
  bool loses_packets = false;
  LastReads last_reads;
};

class Latencies {
 public:
  struct Finding {
    Duration late_after{};  // Zero until the store has answered once.
    bool late = false;      // Often, of late.
    bool slow = false;      // And most others are not.

    bool operator==(const Finding&) const = default;
  };
  using Findings = std::array<Finding, 2>;  // By Gauge.

  void Add(StoreId store, const LatencySample& sample, Instant now);
  // Its requests take another way now, so it starts afresh but for its usual times.
  void Forgive(StoreId store);
  void Forget(StoreId store) { stores_.erase(store); }

  // Returns the stores for which anything below has changed.
  std::vector<StoreId> Wake(Instant now);
  Instant next_wake() const { return next_wake_; }

  Findings FindingsOf(StoreId store) const;
  // Most stores' reads are late, so a second attempt would only add to the load.
  bool overloaded() const { return widespread_[0]; }

 private:
  struct Record {
    void Learn(Duration latency, bool may_rise, Instant now);
    int late_slots() const;

    uint32_t slots = 0;  // A bit for each of the last that had traffic, set if it was late.
    Instant slot_began = kLongAgo;
    uint64_t requests = 0;  // In that slot.
    uint64_t late = 0;
    Duration usual{};  // About the median.
    int learned = 0;
    Instant learned_at = kLongAgo;
    Finding finding;
  };

  // True if `widespread_` has changed.
  bool Review(size_t gauge, Instant now, std::vector<StoreId>& changed);

  absl::flat_hash_map<StoreId, std::array<Record, 2>> stores_;
  std::array<bool, 2> widespread_{};
  Instant next_wake_ = kNever;
  Instant reviewed_at_ = kLongAgo;
};

}  // namespace sidecar
