// How one follower has lately answered one leader's reads.
//
// A follower must first hear from the leader's Raft. If that has stalled, each such read keeps a
// slot in a sound store's pool until the election, and enough of them would make that store ill.
#pragma once

#include <algorithm>

#include "health/time.h"

namespace sidecar {

class FollowerRecord {
 public:
  static constexpr Duration kPatience = 1s;
  static constexpr Duration kTrialPeriod = 2s;

  void OnAsked(Instant now) {
    unanswered_since_ = std::min(unanswered_since_, now);
    last_asked_ = now;
  }
  void OnAnswered(Duration delay, Instant now) {
    unanswered_since_ = kNever;
    Note((3 * ExpectedDelay(now) + delay) / 4, now);
  }
  // Another answer came first, which says nothing of this one.
  void OnWithdrawn(Instant asked_at) {
    if (unanswered_since_ == asked_at) unanswered_since_ = kNever;
  }
  void OnBusy(Instant now) { resting_until_ = now + kPatience; }
  // It is late, or its answer was of no use.
  void OnLetDown(Instant now) { Note(kPatience, now); }

  // Not once it has left all unanswered for kPatience, but for a trial now and then.
  bool MayBeAsked(Instant now) const {
    return now >= resting_until_ &&
           (now - kPatience < unanswered_since_ || now >= last_asked_ + kTrialPeriod);
  }
  // It fades, so that a follower that was passed over is tried again.
  Duration ExpectedDelay(Instant now) const {
    return expected_ / (1 << std::min<int64_t>((now - noted_at_) / kPatience, 16));
  }

 private:
  void Note(Duration expected, Instant now) {
    expected_ = expected;
    noted_at_ = now;
  }

  Instant unanswered_since_ = kNever;
  Instant last_asked_ = kLongAgo;
  Instant resting_until_ = kLongAgo;
  Duration expected_{};
  Instant noted_at_;
};

}  // namespace sidecar
