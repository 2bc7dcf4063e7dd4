#pragma once

#include <algorithm>
#include <optional>

#include "health/time.h"

namespace sidecar {

// A token bucket, kept as the time at which it is full again.
class Budget {
 public:
  constexpr Budget(Duration period, int burst) : cost_(period), depth_(cost_ * (burst - 1)) {}
  constexpr Budget(int per_second, int burst) : Budget(Duration(1s) / per_second, burst) {}

  // When the next token can be had, which may be in the past.
  Instant next_token() const { return full_at_ == kLongAgo ? kLongAgo : full_at_ - depth_; }

  // Takes the first token that can be had by `latest`, and says when it may be used.
  std::optional<Instant> Reserve(Instant now, Instant latest) {
    const Instant usable_at = std::max(now, next_token());
    if (usable_at > latest) return std::nullopt;
    full_at_ = std::max(full_at_, now) + cost_;
    return usable_at;
  }

  bool Take(Instant now) { return Reserve(now, now).has_value(); }

  // It keeps its burst, and the tokens that it has.
  void SetRate(int per_second, Instant now) {
    const Duration cost = Duration(1s) / per_second;
    if (cost == cost_) return;
    if (full_at_ > now) full_at_ = now + (full_at_ - now) * cost.count() / cost_.count();
    depth_ = depth_ / cost_ * cost;
    cost_ = cost;
  }

  void Refund(int tokens) {
    if (full_at_ != kLongAgo) full_at_ -= cost_ * tokens;
  }

  // Of a full burst, from 0 to 1.
  double share_left(Instant now) const {
    const std::chrono::duration<double> owed = std::max(full_at_, now) - now;
    return std::max(0.0, 1 - owed / (depth_ + cost_));
  }

  constexpr int64_t most_in_a_second() const { return (1s + depth_) / cost_ + 1; }

 private:
  Duration cost_;
  Duration depth_;
  Instant full_at_ = kLongAgo;
};

}  // namespace sidecar
