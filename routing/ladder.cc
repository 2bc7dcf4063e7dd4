#include "routing/ladder.h"

#include <algorithm>

namespace sidecar {
namespace {

using enum Action;

// The sidecar's answer has to reach a client that is still listening.
constexpr Duration kLargestDeadlineMargin = 200ms;

// A client that must time out has to do so before it is answered, even if it is running late.
constexpr Duration kTimeOutGrace = 1s;

// A stuck request costs nothing extra to watch, since it is waiting anyway.
constexpr Duration kStuckWatchLimit = 1min;

// Long enough to find a leader that has moved already.
constexpr Duration kBriefBusyHoldLimit = 200ms;

bool AwaitsElection(const Question& question, const Situation& situation) {
  return situation.state == StoreState::kDown && question.stage != Stage::kRejected;
}

// A failure would cost it the follower that its client turns to after a timeout.
bool IsLeftToTimeOut(const Question& question, const Situation& situation) {
  return question.short_timeout && AwaitsElection(question, situation);
}

// In the modes `prefer-leader` and `leader-and-follower`, a client takes a busy read to a follower
// without sleeping. The request does not show the mode, and the sidecar cannot do the same for it.
bool ClientMayHaveAFollower(const Question& question, const Whereabouts& region) {
  const bool followers_are_unsound = region.neighbour && !region.follower;
  return question.stage == Stage::kRejected && question.command->timestamp_field != 0 &&
         (!question.follower_may_serve || followers_are_unsound);
}

// A region error says that nothing happened, which is not known of such a write.
bool MayHaveApplied(const Question& question) {
  return question.stage == Stage::kStuck && !question.command->is_read();
}

// A Commit or Prewrite may be the retry of one in doubt, and some clients report only their last
// error, or take a new commit timestamp when they drop the region.
bool MayBeToldNotFound(const Question& question) {
  return !MayHaveApplied(question) && question.command->effect != Effect::kTxnOutcome;
}

bool WaitingCanHelp(const Question& question, const Situation& situation) {
  if (situation.cut_off && !IsLeftToTimeOut(question, situation)) return false;
  if (!situation.region.leader_may_move) return false;
  switch (question.stage) {
    case Stage::kUnsent:
      return situation.state == StoreState::kDown;
    case Stage::kRejected:
      return question.command->is_read();  // A write's busy reply is throttling.
    case Stage::kBounced:
      return situation.state != StoreState::kHalfDead;
    case Stage::kStuck:
      return true;
  }
  return false;
}

// What the client would have got without the sidecar.
Verdict AsDirect(const Question& question, const Situation& situation) {
  const bool read = question.command->is_read();
  const bool down = situation.state == StoreState::kDown;
  // The client would have sent this read again by now, and it would have worked.
  const bool retry_would_work = question.stage == Stage::kBounced ||
                                (question.stage != Stage::kStuck && situation.held_while_ill);
  if (read && question.sendable && retry_would_work && IsServing(situation.state)) {
    return {kForward};
  }
  switch (question.stage) {
    case Stage::kUnsent:
      // The client may have abandoned a held write, and it must not land on top of a newer one.
      if (!down && question.sendable && (read || !situation.held)) return {kForward};
      break;
    case Stage::kRejected:
      return {kPassOn};
    case Stage::kStuck:
      if (!down || !read) return {kPassOn};
      break;
    case Stage::kBounced:
      break;
  }
  if (situation.cut_off) return {kFail, reasons::kCutOff};
  return {kFail, down ? reasons::kStoreDown : reasons::kConnectionFailed};
}

}  // namespace

bool WantsFollower(const Question& question, const Situation& situation) {
  return situation.state == StoreState::kHalfDead && question.follower_may_serve &&
         situation.region.follower && !situation.region.leader && !situation.region.route_outdated;
}

Instant HoldLimit(const Question& question, const Situation& situation) {
  Instant limit =
      situation.asked_at +
      (ClientMayHaveAFollower(question, situation.region) ? kBriefBusyHoldLimit : kBusyHoldLimit);
  if (AwaitsElection(question, situation)) {
    limit = std::min(situation.waiting_since, situation.asked_at) + kElectionWindow;
  } else if (question.stage == Stage::kStuck) {
    limit = situation.asked_at + kStuckWatchLimit;
  }
  if (question.deadline == kNever) return limit;
  if (IsLeftToTimeOut(question, situation))
    return std::min(limit, question.deadline + kTimeOutGrace);
  const Duration left = std::max(question.deadline - situation.asked_at, Duration::zero());
  return std::min(limit, question.deadline - std::min(left / 10, kLargestDeadlineMargin));
}

Verdict Decide(const Question& question, const Situation& situation, Instant now) {
  if (IsServing(situation.state)) return AsDirect(question, situation);
  // Its client would send it again, and a slow store would then apply both.
  if (MayHaveApplied(question) && question.command->effect == Effect::kWrite) return {kPassOn};

  if (situation.region.leader) {
    if (!MayHaveApplied(question)) return {kHint, reasons::kLeaderMoved, *situation.region.leader};
    // A store that is only suspect is probably sound, and about to say the same without a failure.
    return IsIll(situation.state) ? Verdict{kFail, reasons::kMovedInFlight} : Verdict{kPassOn};
  }

  if (WantsFollower(question, situation) && situation.follower_budget) {
    return {kFollowerRead, reasons::kStillLeads, *situation.region.follower};
  }

  // Waiting for a leader cannot help a route that PD has disowned, so this comes before the hold.
  const bool may_say_not_found = MayBeToldNotFound(question) && situation.may_say_not_found;
  if (situation.region.route_outdated && may_say_not_found) {
    return {kRegionNotFound, reasons::kRouteOutdated};
  }

  if (WaitingCanHelp(question, situation) && now < HoldLimit(question, situation)) {
    return {kHold, reasons::kLeaderUnknown};
  }

  const Verdict direct = AsDirect(question, situation);
  if (direct.action == kFail && situation.held && may_say_not_found &&
      question.command->gives_up_on_transport_error) {
    return {kRegionNotFound, reasons::kNoLeaderInTime};
  }
  return direct;
}

}  // namespace sidecar
