#include "proxy/kv/sweeper.h"

namespace sidecar {
namespace {

// A sweep visits every waiting call, so those that fall due close together share one.
constexpr Duration kShortestSweepPause = 4ms;

}  // namespace

Swept::Swept(Sweeper& sweeper) : sweeper_(sweeper), place_(sweeper.calls_.size()) {
  sweeper_.calls_.push_back(this);
}

Swept::~Swept() {
  if (place_ < sweeper_.waiting_) sweeper_.Swap(place_, --sweeper_.waiting_);
  sweeper_.Swap(place_, sweeper_.calls_.size() - 1);
  sweeper_.calls_.pop_back();
}

void Swept::Reschedule(Instant when) {
  due_ = when;
  if (place_ >= sweeper_.waiting_) sweeper_.Swap(place_, sweeper_.waiting_++);
  sweeper_.FireBy(when);
}

void Sweeper::SweepAll() {
  sweeps_all_ = true;
  FireBy(loop_.Now());
}

void Sweeper::SweepDue() {
  const bool all = std::exchange(sweeps_all_, false);
  if (all) waiting_ = calls_.size();
  fires_at_ = kLongAgo;
  Instant next = kNever;
  for (size_t place = waiting_; place-- > 0;) {
    Swept& call = *calls_[place];
    if (all || call.due_ <= loop_.Now()) call.due_ = call.Sweep(all);
    next = std::min(next, call.due_);
    if (call.due_ == kNever) Swap(place, --waiting_);
  }
  fires_at_ = kNever;
  FireBy(std::max(next, loop_.Now() + kShortestSweepPause));
}

void Sweeper::Swap(size_t first, size_t second) {
  std::swap(calls_[first], calls_[second]);
  calls_[first]->place_ = first;
  calls_[second]->place_ = second;
}

void Sweeper::FireBy(Instant when) {
  if (when >= fires_at_) return;
  fires_at_ = when;
  timer_.FireAt(when);
}

}  // namespace sidecar
