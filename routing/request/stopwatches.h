// What one worker keeps of one store's reply times.
#pragma once

#include <optional>
#include <utility>

#include "health/latencies.h"

namespace sidecar {

// Counts the requests of one Gauge, and says when the control thread is to hear of them.
class GaugeTally {
 public:
  // `latency` is zero for one that is late and has no reply yet.
  std::optional<LatencySample> Add(Gauge gauge, bool late, Duration latency, Instant now) {
    sample_.gauge = gauge;
    ++sample_.requests;
    if (latency > Duration()) sample_.latest = latency;
    if (late) {
      ++sample_.late;
      late_at_ = now;
    }
    late_in_a_row_ = late ? std::min(late_in_a_row_ + 1, kMostDoublings) : 0;
    if (now < sampled_at_ + (now < late_at_ + kAttention ? kLatencySlot : kCalmPeriod))
      return std::nullopt;
    sampled_at_ = now;
    return std::exchange(sample_, {});
  }

  // From its last late read, before it is tried with another. Each costs the store twice, as a read
  // and as its hedge's proof, so a fleet's trials could keep a store that is short of CPU behind.
  bool has_rested(Instant now) const {
    return now >= late_at_ + kLatencySlot * (1 << late_in_a_row_);
  }
  bool is_late_now(Instant now) const { return late_in_a_row_ > 0 && now < late_at_ + kCalmPeriod; }

 private:
  static constexpr Duration kCalmPeriod = 1s;
  static constexpr Duration kAttention = 10s;
  static constexpr int kMostDoublings = 5;

  LatencySample sample_;
  Instant sampled_at_ = kLongAgo;
  Instant late_at_ = kLongAgo;
  int late_in_a_row_ = 0;
};

// About the 99th percentile of a kind of read whose time depends on its data, such as scans.
class TailTime {
 public:
  void Add(Duration latency) {
    if (replies_ < kFirstReplies) {
      ++replies_;
      tail_ = std::max(tail_, latency);
    } else {
      tail_ += latency > tail_ ? tail_ / 10 : -tail_ / 1000;
    }
  }

  // Zero while too little is known.
  Duration late_after() const {
    return replies_ < kFirstReplies ? Duration() : std::max(2 * tail_, kLeastLateness);
  }

 private:
  static constexpr int kFirstReplies = 20;
  static constexpr Duration kLeastLateness = 50ms;

  int replies_ = 0;
  Duration tail_{};
};

}  // namespace sidecar
