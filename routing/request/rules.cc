#include "routing/request/rules.h"

#include <algorithm>

namespace sidecar {
namespace {

using enum Verdict::Step;

// client-go sleeps 1 to 2 s on its first busy reply, and longer on each one after it.
constexpr Duration kBusyHoldLimit = 2s;
// Long enough to find a leader that has moved already.
constexpr Duration kBriefBusyHoldLimit = 200ms;
// A request that was sent costs nothing extra to watch, since it is waiting anyway.
constexpr Duration kWatchLimit = 1min;
// The sidecar's answer has to reach a client that is still listening.
constexpr Duration kLargestDeadlineMargin = 200ms;
// A client that must time out has to do so before it is answered, even if it is running late.
constexpr Duration kTimeOutGrace = 1s;

bool AwaitsElection(const Situation& situation) {
  return situation.store.unreachable && situation.stage != Stage::kRejected;
}

// A failure would cost it the follower that its client turns to after a timeout.
bool IsLeftToTimeOut(const Situation& situation) {
  return situation.short_timeout && AwaitsElection(situation);
}

// In the modes `prefer-leader` and `leader-and-follower`, a client takes a busy read to a follower
// without sleeping. The request does not show the mode, and the sidecar cannot do the same for it.
bool ClientMayHaveAFollower(const Situation& situation) {
  return situation.stage == Stage::kRejected && situation.command->timestamp_field != 0 &&
         !situation.has_follower;
}

// A region error says that nothing happened, which is not known of such a write.
bool MayHaveApplied(const Situation& situation) {
  return situation.stage == Stage::kSent && !situation.command->is_read();
}

// A Commit or Prewrite may be the retry of one in doubt, and some clients report only their last
// error, or take a new commit timestamp when they drop the region.
bool MayBeToldNotFound(const Situation& situation) {
  return situation.may_say_not_found && !MayHaveApplied(situation) &&
         situation.command->kind != CommandKind::kTxnOutcome;
}

bool WaitingCanHelp(const Situation& situation) {
  if (situation.store.cut_off && !IsLeftToTimeOut(situation)) return false;
  if (!situation.region.leader_may_move) return false;
  switch (situation.stage) {
    case Stage::kUnsent:
      return situation.store.unreachable;
    case Stage::kRejected:
      return situation.command->is_read();  // A write's busy reply is throttling.
    case Stage::kLost:
      return situation.store.unreachable || !situation.store.abandoned;
    case Stage::kSent:
      return true;
  }
  return false;
}

std::optional<Reason> ReasonForFollower(const Situation& situation) {
  const Treatment& store = situation.store;
  if (!situation.follower || situation.region.route_outdated) return std::nullopt;
  if (store.reads_at_followers && (store.abandoned || situation.stage == Stage::kUnsent)) {
    if (!situation.for_leader) return Reason::kIllReplica;
    return store.abandoned ? Reason::kStillLeads : Reason::kSlowStore;
  }
  return situation.may_hedge ? std::optional(Reason::kLate) : std::nullopt;
}

// What the client would have got without the sidecar.
Verdict AsDirect(const Situation& situation) {
  const Stage stage = situation.stage;
  const bool read = situation.command->is_read();
  const bool unreachable = situation.store.unreachable;
  // The client would have sent this read again by now, and it would have worked.
  const bool retry_would_work =
      stage == Stage::kLost || (stage != Stage::kSent && situation.store_was_left);
  if (read && situation.sendable && retry_would_work && !situation.store.doubted) return {kSend};
  // The client may have abandoned a held write, and it must not land on top of a newer one.
  if (stage == Stage::kUnsent && !unreachable && situation.sendable && (read || !situation.held))
    return {kSend};
  if (stage == Stage::kRejected || (stage == Stage::kSent && (!unreachable || !read)))
    return {kLeaveAlone};
  if (situation.store.cut_off) return {kFail, Reason::kCutOff};
  return {kFail, unreachable ? Reason::kStoreDown : Reason::kConnectionFailed};
}

}  // namespace

Verdict Decide(const Situation& situation, Instant now) {
  const Whereabouts& region = situation.region;
  const std::optional<Reason> for_follower = ReasonForFollower(situation);
  const Verdict at_follower = for_follower
                                  ? Verdict{kAskFollower, *for_follower, *situation.follower}
                                  : Verdict{kAwaitFollower};
  const bool has_follower_step = for_follower || situation.awaits_follower;
  if (!situation.store.doubted || !situation.for_leader)
    return has_follower_step ? at_follower : AsDirect(situation);
  // Its client would send it again, and a slow store would then apply both.
  if (MayHaveApplied(situation) && situation.command->kind == CommandKind::kWrite)
    return {kLeaveAlone};

  if (region.leader) {
    if (!MayHaveApplied(situation)) return {kHint, Reason::kLeaderMoved, *region.leader};
    // A store that is only doubted is probably sound, and about to say the same without a failure.
    return situation.store.abandoned ? Verdict{kFail, Reason::kMovedInFlight}
                                     : Verdict{kLeaveAlone};
  }
  if (has_follower_step) return at_follower;
  // Waiting for a leader cannot help a route that PD has disowned, so this comes before the hold.
  if (region.route_outdated && MayBeToldNotFound(situation))
    return {kRegionNotFound, Reason::kRouteOutdated};
  if (WaitingCanHelp(situation) && now < HoldLimit(situation)) return {kHold};

  const Verdict direct = AsDirect(situation);
  if (direct.step == kFail && situation.held && MayBeToldNotFound(situation) &&
      situation.command->gives_up_on_transport_error) {
    return {kRegionNotFound, Reason::kNoLeaderInTime};
  }
  return direct;
}

Instant HoldLimit(const Situation& situation) {
  const Instant since = situation.troubled_since;
  Instant limit =
      since + (ClientMayHaveAFollower(situation) ? kBriefBusyHoldLimit : kBusyHoldLimit);
  if (AwaitsElection(situation)) {
    limit = std::min(std::max(situation.region.sought_since, situation.store.since), since) +
            kElectionWindow;
  } else if (situation.stage == Stage::kSent) {
    limit = since + kWatchLimit;
  }
  if (situation.deadline == kNever) return limit;
  if (IsLeftToTimeOut(situation)) return std::min(limit, situation.deadline + kTimeOutGrace);
  const Duration left = std::max(situation.deadline - since, Duration::zero());
  return std::min(limit, situation.deadline - std::min(left / 10, kLargestDeadlineMargin));
}

HealthAnswer AnswerHealthCheck(const Treatment& store, bool gets_replica_reads, Instant asked_at,
                               Instant now) {
  // In another mode, the client's next check goes to the store.
  if (!store.enforced) return HealthAnswer::kFailure;
  // SERVING keeps the client's requests coming, to be held and then hinted. Once that cannot help,
  // a failure lets it try followers and its own forwarding, and takes its replica reads elsewhere.
  if (!store.unreachable ||
      (!store.cut_off && !gets_replica_reads && now < store.since + kElectionWindow)) {
    return HealthAnswer::kServing;
  }
  // Across a cut link a direct check would hang, and pass as soon as the link is back. The first
  // ones fail at once, so that the client's own forwarding starts no later than it would directly.
  constexpr Duration kConnectTimeout = 20s;  // gRPC's.
  const bool waits =
      store.cut_off && asked_at > store.since + 2s && now < asked_at + kConnectTimeout;
  return waits ? HealthAnswer::kNotYet : HealthAnswer::kFailure;
}

}  // namespace sidecar
