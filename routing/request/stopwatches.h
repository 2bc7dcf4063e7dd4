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
    last_was_late_ = late;
    if (now < sampled_at_ + (now < late_at_ + kAttention ? kLatencySlot : kCalmPeriod))
      return std::nullopt;
    sampled_at_ = now;
    return std::exchange(sample_, {});
  }

  bool is_late_now(Instant now) const { return last_was_late_ && now < late_at_ + kCalmPeriod; }

 private:
  static constexpr Duration kCalmPeriod = 1s;
  static constexpr Duration kAttention = 10s;

  LatencySample sample_;
  Instant sampled_at_ = kLongAgo;
  Instant late_at_ = kLongAgo;
  bool last_was_late_ = false;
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
