// Whether to send more of one store's reads to its followers.
//
// A follower must first hear from the leader's Raft. If that has stalled too, each such read keeps
// a slot in a sound store's pool until the election, and enough of them would make that store ill.
#pragma once

#include <algorithm>

#include "health/time.h"

namespace sidecar {

class FollowerGate {
 public:
  static constexpr Duration kPatience = 1s;
  static constexpr Duration kTrialPeriod = 2s;

  void OnAsked(Instant now) {
    unanswered_since_ = std::min(unanswered_since_, now);
    last_asked_ = now;
  }
  void OnAnswered() { unanswered_since_ = kNever; }

  bool HasAnswer() const { return unanswered_since_ == kNever; }
  bool IsOpen(Instant now) const {
    return now - kPatience < unanswered_since_ || now >= last_asked_ + kTrialPeriod;
  }

 private:
  Instant unanswered_since_ = kNever;
  Instant last_asked_ = kLongAgo;
};

}  // namespace sidecar
