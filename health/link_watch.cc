#include "health/link_watch.h"

#include <algorithm>
#include <utility>

namespace sidecar {
namespace {

// A ping that is back by then needs no comparison, and a detour must save at least as much.
constexpr Duration kQuickPing = 50ms;
constexpr int kStrikesOfABadLink = 2;

// A link that loses 15% of its packets passes the first one time in 50, and the second one in
// 2,500.
constexpr int kRoundsToClear = 12;
constexpr int kRoundsToReturn = 24;
constexpr Duration kCheckPeriod = 40ms;
constexpr Duration kDetourPeriod = 250ms;
// Each such round dials, and client-go would dial as often.
constexpr Duration kFailedPeriod = 1s;

constexpr Duration kFirstRest = 1s;
constexpr int kMostDoublings = 5;

}  // namespace

void LinkWatch::SetDoubt(Doubt doubt) {
  if (std::exchange(doubt_, doubt) == doubt) return;
  checks_ = 0;
  if (doubt == Doubt::kNone) checked_ = false;
  if (bad() && doubt == Doubt::kOutOfReach) DoubtNeighbour();
  Hurry();
}

// On a detour, it is the neighbour's turn to be doubted.
void LinkWatch::DoubtNeighbour() {
  next_round_ = kLongAgo;
  if (!round_) return;
  round_->must_compare = true;
  if (!round_->through) return;
  // That answer came before the doubt.
  round_->through.reset();
  round_->through_sent = kNever;
}

void LinkWatch::Hurry() {
  if (rounds_left_ == 0) next_round_ = std::min(next_round_, check_ended_ + kFirstRest);
}

LinkWatch::Ping LinkWatch::Wake(Instant now) {
  if (now < next_wake()) return Ping::kNone;
  if (round_) {
    round_->through_sent = now;
    return Ping::kThroughNeighbour;
  }
  // One ping shows any fault but a loss now and then.
  if (rounds_left_ == 0) rounds_left_ = doubt_ == Doubt::kLossy ? kRoundsToClear : 1;
  round_ = {.began = now, .must_compare = bad() && doubt_ == Doubt::kOutOfReach};
  return Ping::kDirect;
}

Instant LinkWatch::next_wake() const {
  if (!round_) return rounds_left_ > 0 || doubt_ != Doubt::kNone ? next_round_ : kNever;
  if (round_->through_sent != kNever) return kNever;
  return round_->direct ? round_->began : round_->began + kQuickPing;
}

void LinkWatch::OnDirect(PingOutcome outcome, Instant now) {
  if (!round_) return;
  const bool says_nothing = outcome == PingOutcome::kNotSent;
  if (!says_nothing) last_direct_ = outcome;
  round_->direct = outcome == PingOutcome::kAnswered
                       ? now - round_->began
                       : (says_nothing ? Duration() : kLinkPingTimeout);
  EndRoundIfOver(now);
}

void LinkWatch::OnThrough(StoreId neighbour, bool answered, Instant now) {
  if (!round_ || round_->through_sent == kNever) return;
  round_->through = answered ? now - round_->through_sent : Duration::max();
  round_->neighbour = neighbour;
  if (!answered && std::exchange(neighbour_, 0) != 0) checks_ = -1;  // Another is tried at once.
  EndRoundIfOver(now);
}

bool LinkWatch::WantsComparison() const {
  return round_->through_sent != kNever || round_->must_compare || round_->direct > kQuickPing;
}

void LinkWatch::EndRoundIfOver(Instant now) {
  if (!round_->direct || (WantsComparison() && !round_->through)) return;
  const Round round = *std::exchange(round_, std::nullopt);
  const bool answered = last_direct_ == PingOutcome::kAnswered;
  if (round.through && (*round.direct - kQuickPing) / 2 > *round.through) {
    strikes_ += last_direct_ == PingOutcome::kUnanswered ? kStrikesOfABadLink : 1;
    if (strikes_ >= kStrikesOfABadLink) neighbour_ = round.neighbour;
    rounds_left_ = bad() ? kRoundsToReturn : kRoundsToClear;
  } else if (round.through == Duration::max() || (!answered && !bad()) ||
             (answered && --rounds_left_ == 0)) {
    EndCheck(now);
    return;
  }
  next_round_ = round.began + (!bad() ? kCheckPeriod : (answered ? kDetourPeriod : kFailedPeriod));
}

void LinkWatch::EndCheck(Instant now) {
  neighbour_ = 0;
  rounds_left_ = strikes_ = 0;
  checked_ = doubt_ != Doubt::kNone;
  const bool at_once = checks_ < 0;
  check_ended_ = at_once ? kLongAgo : now;
  next_round_ = at_once ? now : now + kFirstRest * (1 << std::min(checks_, kMostDoublings));
  ++checks_;
}

}  // namespace sidecar
