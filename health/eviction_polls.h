// When to ask PD which stores it is evicting. A cluster whose leaders stay put is never asked.
#pragma once

#include <algorithm>

#include "health/budget.h"

namespace sidecar {

class EvictionPolls {
 public:
  void OnLeaderLeft(Instant now) {
    if (!out_) next_ = std::min(next_, std::max(now, budget_.next_token()));
  }

  // True if PD is to be asked now, which must lead to OnAnswer.
  bool Wake(Instant now) {
    if (now < next_) return false;
    budget_.Take(now);
    next_ = kNever;
    return out_ = true;
  }

  void OnAnswer(bool any_evicted, bool news, Instant now) {
    out_ = false;
    if (news) news_at_ = now;
    // An eviction for a restart is soon over. Others may stay for days.
    if (any_evicted) next_ = now + (now < news_at_ + 2min ? 5s : 60s);
  }

  Instant next_wake() const { return next_; }

 private:
  Budget budget_{30s, 4};
  Instant next_ = kNever;
  Instant news_at_ = kLongAgo;
  bool out_ = false;
};

}  // namespace sidecar
