#include "proxy/pd/awaited_answers.h"

namespace sidecar {
namespace {

// Past this, a request is timed from the one before it.
constexpr size_t kMostAskingTimes = 64;

}  // namespace

void AwaitedAnswers::OnAsked(size_t count, Instant now) {
  if (count == 0) return;
  tallies_.requests.Add(count);
  if (asked_.size() < kMostAskingTimes) asked_.push_back({now});
  asked_.back().count += count;
}

void AwaitedAnswers::OnAnswered(size_t count, Instant now) {
  for (; count > 0 && !asked_.empty(); --count) {
    const Duration wait = now - asked_.front().at;
    tallies_.CountLatency(wait);
    tallies_.answered_at.store(now, std::memory_order_relaxed);
    if (wait >= kLongWait) tallies_.CountOutcome(Outcome::kDelayed, wait);
    if (--asked_.front().count == 0) asked_.erase(asked_.begin());
  }
}

void AwaitedAnswers::OnFailed(Instant now) {
  for (const Asked& asked : std::exchange(asked_, {})) Lose(asked, Outcome::kFailed, now);
}

void AwaitedAnswers::OnClientLeft(Instant deadline, Instant now) {
  for (const Asked& asked : std::exchange(asked_, {})) {
    if (now - asked.at >= std::min(kLongWait, (deadline - asked.at) / 10 * 9))
      Lose(asked, Outcome::kAbandoned, now);
  }
}

void AwaitedAnswers::Lose(const Asked& asked, Outcome outcome, Instant now) {
  tallies_.CountOutcome(outcome, now - asked.at, asked.count);
  tallies_.lost_at = now;
}

void AwaitedAnswers::CountOpen(Instant now) const {
  for (const auto& [at, count] : asked_) tallies_.CountOpen(at, now - at >= kLongWait, count);
}

}  // namespace sidecar
