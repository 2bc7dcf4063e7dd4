#include "routing/request/withheld_answers.h"

#include <algorithm>
#include <utility>

namespace sidecar {
namespace {

// A sound leader is a millisecond behind at most. For one that is not, each pause doubles the wait.
constexpr Duration kShortestLookPause = 1ms;

}  // namespace

WithheldAnswers::Id WithheldAnswers::Add(Instant now) {
  answers_.emplace(++last_id_, Answer{now});
  return last_id_;
}

Instant WithheldAnswers::next_round() const {
  return in_round_ || answers_.empty() ? kNever : look_again_at_;
}

bool WithheldAnswers::StartRound() {
  in_round_ = true;
  return std::exchange(last_in_round_, last_id_) != last_id_;
}

void WithheldAnswers::EndRound(const Findings& findings, ApplyLag& lag, Instant now) {
  in_round_ = false;
  Duration waited{};
  for (auto& [id, answer] : answers_) {
    if (id > last_in_round_) break;  // The follower may have spoken before it gave this one.
    const bool had_to_wait = answer.index != 0;
    if (answer.index == 0 && findings.follows_leader) answer.index = findings.follower_index;
    if (answer.index != 0 && findings.leader_applied >= answer.index) {
      answer.safe = true;
      if (had_to_wait) lag.OnCaughtUp(now - answer.came_at, now);
    } else if (answer.index == 0 || findings.leader_applied == 0 ||
               now >= answer.came_at + kPatience) {
      answer.safe = false;
    } else {
      waited = std::max({waited, now - answer.came_at, kShortestLookPause});
    }
  }
  look_again_at_ = now + waited;
  if (waited > Duration())
    look_again_at_ = std::max(look_again_at_, now - waited + lag.Expected(now));
}

std::optional<WithheldAnswers::Outcome> WithheldAnswers::TakeOutcome() {
  for (const auto& [id, answer] : answers_) {
    if (!answer.safe) continue;
    const Outcome outcome{id, *answer.safe};
    answers_.erase(outcome.id);
    return outcome;
  }
  return std::nullopt;
}

}  // namespace sidecar
