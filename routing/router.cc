#include "routing/router.h"

#include <algorithm>
#include <vector>

namespace sidecar {
namespace {

// Every waiter is reviewed at least this often, whatever else happens.
constexpr Duration kLongestReviewPeriod = 500ms;

// The rest stay due, so that a crowd of waiters does not hold up probes and the admin API.
constexpr int kReviewsPerWake = 2048;

// A lookup is a read like any other, and says as much about the store that it went to.
std::optional<Signal> SignalOf(ProbeOutcome outcome) {
  switch (outcome) {
    case ProbeOutcome::kRejected:
      return Signal::kReadBusy;
    case ProbeOutcome::kUnanswered:
      return Signal::kOverdue;
    case ProbeOutcome::kUnreachable:
      return Signal::kTransportFailed;
    default:
      return std::nullopt;
  }
}

}  // namespace

void Router::SetEnforcing(bool enforcing, Instant now) {
  enforcing_ = enforcing;
  for (const auto& [ticket, waiter] : waiters_) reviews_.SetBy(ticket, now);
}

void Router::Ask(Ticket ticket, const Question& question, Instant now) {
  if (question.observed) ++observed_waiters_;
  waiters_.emplace(ticket, Waiter{.question = question, .asked_at = now});
  waiters_by_region_.emplace(question.region, ticket);
  Review(ticket, now);
}

void Router::Withdraw(Ticket ticket) {
  const auto found = waiters_.find(ticket);
  if (found == waiters_.end()) return;
  if (found->second.follower_turn) follower_reads_.Refund(1);
  if (found->second.question.observed) --observed_waiters_;
  waiters_by_region_.erase({found->second.question.region, ticket});
  waiters_.erase(found);
  reviews_.Cancel(ticket);
}

void Router::OnEvidence(StoreId store, const Evidence& evidence, Instant now) {
  stores_.OnEvidence(store, evidence, now);
}

void Router::OnLeadershipDenied(RegionId region, StoreId store) {
  finder_.OnLeadershipDenied(region, store);
}

void Router::OnPdAnswerOverheard(std::span<const RegionReport> reports, Instant now) {
  finder_.OnPdAnswerOverheard(reports, now);
  for (const RegionReport& report : reports) ReviewRegion(report.id, now);
}

void Router::OnProbeResult(StoreId store, ProbeOutcome outcome, Instant now) {
  stores_.OnProbeResult(store, outcome, now);
}

void Router::OnPingResult(StoreId store, bool answered, Instant now) {
  stores_.OnPingResult(store, answered, now);
}

void Router::OnNeighbourResult(StoreId store, bool reached, Instant now) {
  stores_.OnNeighbourResult(store, reached, now);
}

void Router::OnPdLookup(RegionId region, const std::optional<RegionReport>& report, Instant now) {
  finder_.OnPdLookup(region, report, now);
  ReviewRegion(region, now);
}

void Router::OnPdScan(std::span<const RegionReport> page, Instant now) {
  finder_.OnPdScan(page, now);
  for (const RegionReport& report : page) ReviewRegion(report.id, now);
}

void Router::OnReplicaLookup(const Route& asked, const ProbeResult& result, Instant now) {
  if (const auto signal = SignalOf(result.outcome)) {
    stores_.OnEvidence(asked.peer.store, {*signal, now, {asked}}, now);
  }
  finder_.OnReplicaLookup(asked, result, now);
  ReviewRegion(asked.region, now);
}

void Router::Wake(Instant now) {
  stores_.Wake(now);
  if (const std::vector<StoreId> changed = stores_.TakeChanged(); !changed.empty()) {
    for (const auto& [ticket, waiter] : waiters_) {
      if (std::ranges::find(changed, waiter.question.store) != changed.end()) {
        reviews_.SetBy(ticket, now);
      }
    }
  }
  for (int done = 0; done < kReviewsPerWake && reviews_.next() <= now; ++done) {
    Review(*reviews_.TakeDue(now), now);
  }
  finder_.Wake(now);
}

Instant Router::next_wake() const {
  return std::min({stores_.next_wake(), finder_.next_wake(), reviews_.next()});
}

BudgetShares Router::budget_shares(Instant now) const {
  return {follower_reads_.share_left(now), finder_.pd_lookups().share_left(now),
          finder_.replica_lookups().share_left(now)};
}

Situation Router::Assess(Waiter& waiter, Instant now) {
  const Question& question = waiter.question;
  if (!enforcing_ && !question.observed) return {.asked_at = waiter.asked_at, .held = waiter.held};
  const StoreStatus store = stores_.StatusOf(question.store);
  Situation situation{
      .state = store.state,
      .cut_off = store.cut_off,
      .region = finder_.Locate(question.region, question.store, now),
      .waiting_since =
          std::max(finder_.SoughtSince(question.region, question.store, now), store.since),
      .asked_at = waiter.asked_at,
      .held = waiter.held,
      .held_while_ill = waiter.held_while_ill,
      .may_say_not_found = NextRegionNotFound(question.region, now) <= now,
  };
  if (waiters_.size() > kMaxHeldRequests && !waiter.held) situation.region.leader_may_move = false;

  if (WantsFollower(question, situation) && !waiter.follower_turn) {
    if (question.stage == Stage::kUnsent && stores_.TakeTrial(question.store)) return situation;
    // A request that has not met the store yet goes there if the budget is spent.
    const Instant latest = question.stage == Stage::kUnsent
                               ? now
                               : std::min(HoldLimit(question, situation), now + kBusyHoldLimit);
    waiter.follower_turn = follower_reads_.Reserve(now, latest);
  }
  situation.follower_budget = waiter.follower_turn && *waiter.follower_turn <= now;
  return situation;
}

void Router::Review(Ticket ticket, Instant now) {
  Waiter& waiter = waiters_.at(ticket);
  const Question question = waiter.question;
  const Situation situation = Assess(waiter, now);
  const Verdict verdict = Decide(question, situation, now);
  const bool hold = verdict.action == Action::kHold;

  // Even a request that does not wait starts a search, for the sake of the next one.
  if (!IsServing(situation.state) && !situation.region.leader) {
    finder_.Seek(question.region, question.store, hold, now);
  }
  // A store that was only cut off may since have died.
  if ((hold || situation.cut_off) && situation.state == StoreState::kDown &&
      situation.region.neighbour) {
    stores_.CheckForCutLink(question.store, situation.region.neighbour->store, now);
  }
  if (hold) {
    if (!waiter.held) effects_.Tell(ticket, question, verdict);
    Hold(ticket, waiter, situation, now);
    return;
  }
  if (verdict.action == Action::kRegionNotFound) said_not_found_at_.Write(question.region) = now;
  if (verdict.action == Action::kHint) finder_.OnHintGiven(now);
  if (verdict.action == Action::kFollowerRead) waiter.follower_turn.reset();  // Spent.
  Withdraw(ticket);
  effects_.Tell(ticket, question, verdict);
}

void Router::ReviewRegion(RegionId region, Instant now) {
  for (auto waiter = waiters_by_region_.lower_bound({region, 0});
       waiter != waiters_by_region_.end() && waiter->first == region; ++waiter) {
    reviews_.SetBy(waiter->second, now);
  }
}

void Router::Hold(Ticket ticket, Waiter& waiter, const Situation& situation, Instant now) {
  const Question& question = waiter.question;
  waiter.held = true;
  waiter.held_while_ill |= IsIll(situation.state);

  Instant review = std::min(HoldLimit(question, situation), now + kLongestReviewPeriod);
  for (const Instant chance :
       {waiter.follower_turn.value_or(now), NextRegionNotFound(question.region, now)}) {
    if (chance > now) review = std::min(review, chance);
  }
  reviews_.Set(ticket, review);
}

Instant Router::NextRegionNotFound(RegionId region, Instant now) const {
  const Instant* last = said_not_found_at_.Find(region);
  return last == nullptr ? now : *last + kRegionNotFoundPeriod;
}

}  // namespace sidecar
