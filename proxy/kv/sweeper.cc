#include "proxy/kv/sweeper.h"

namespace sidecar {
namespace {

constexpr Duration kSweepPeriod = 100ms;

}  // namespace

void Sweeper::Add(Swept& call) {
  call.place_ = calls_.size();
  calls_.push_back(&call);
  Wake(call);
}

void Sweeper::Remove(Swept& call) {
  if (call.place_ < awake_) Swap(call.place_, --awake_);
  Swap(call.place_, calls_.size() - 1);
  calls_.pop_back();
}

void Sweeper::Wake(Swept& call) {
  if (call.place_ >= awake_) Swap(call.place_, awake_++);
  if (!timer_.armed()) timer_.FireIn(kSweepPeriod);
}

void Sweeper::WakeAll() {
  awake_ = calls_.size();
  timer_.FireIn(0ms);
}

void Sweeper::SweepAwake() {
  for (size_t place = awake_; place-- > 0;) {
    if (!calls_[place]->Sweep()) Swap(place, --awake_);
  }
  if (awake_ > 0) timer_.FireIn(kSweepPeriod);
}

void Sweeper::Swap(size_t first, size_t second) {
  std::swap(calls_[first], calls_[second]);
  calls_[first]->place_ = first;
  calls_[second]->place_ = second;
}

}  // namespace sidecar
