#include "routing/request/request.h"

#include <algorithm>

namespace sidecar {
namespace {

using Kind = Action::Kind;
using Step = Verdict::Step;

constexpr uint64_t kLongestTimeLimitMs = uint64_t{24} * 3600 * 1000;
constexpr Duration kReviewPeriod = 100ms;
// A batched request can be abandoned without a word, and a hung store never replies. Every client
// has given up long before this much has passed since a deadline.
constexpr Duration kForgetAfterDeadline = 5min;
// A request that takes longer is slow for another reason than a lost packet.
constexpr Duration kFirstNudge = 50ms;
constexpr Duration kLastNudge = 3s;
// The control thread answers in well under a millisecond. After these, the request goes on as if
// there were nothing to find. The first is for one that could have been sent at once.
constexpr Duration kPatienceBeforeSending = 100ms;
constexpr Duration kPatienceForAnswer = 2 * kLongestAnswerDelay;
// For one that could only be failed.
constexpr Duration kPatienceBeforeFailing = 10s;
// After a longer stall of the worker, a write's client may have given up on it, and written again.
constexpr Duration kLongestKeptWrite = 1s;
// Then another follower is asked too. A scan may well be long.
constexpr Duration kLatePointRead = 250ms;
constexpr Duration kLateScan = 2s;
// A follower's read index waits for the leader, so it can hang with it.
constexpr Duration kFollowerReadLimit = 30s;
// Most followers have answered by then, and so cost no second question.
constexpr Duration kWatchFollowerAfter = 50ms;

constexpr Duration kWorkOfAHedge = 10ms;
// A neighbour waits so long for its own connection, and then sends a call that was cancelled too.
constexpr Duration kNeighboursPatience = 3s;

struct Decrement {
  void operator()(std::atomic<size_t>* count) const { --*count; }
};

}  // namespace

struct Request::Trouble {
  // These belong to the stage that it is in.
  struct Wait {
    Instant since = kNever;
    std::optional<Whereabouts> region;
    Instant asked_at = kNever;  // While a question is out.
    std::unique_ptr<std::atomic<size_t>, Decrement> counted;
    bool held = false;
  } wait;
  absl::InlinedVector<Attempt, 2> attempts;
  Instant left_alone_in = kLongAgo;  // The treatment, by its start, under which it was let be.
  bool store_was_left = false;
  bool hold_recorded = false;
  bool observed = false;
  std::unique_ptr<Request> shadow;
};

Request::Request(StoreContext& store, const Command& command, const RequestFacts& facts,
                 Instant call_deadline, Instant now, bool batched)
    : store_(&store),
      command_(&command),
      facts_(facts),
      deadline_(call_deadline),
      arrived_at_(now),
      sent_at_(now),
      may_detour_(batched || command.forwardable) {
  // It could land after its client has given up, and written again.
  if (!batched && command.kind == CommandKind::kWrite && call_deadline < now + kNeighboursPatience)
    may_detour_ = false;
  if (facts.time_limit_ms != 0 && facts.time_limit_ms <= kLongestTimeLimitMs)
    deadline_ = std::min(deadline_, now + std::chrono::milliseconds(facts.time_limit_ms));
}

Request::Request(Request&& other) noexcept = default;
Request& Request::operator=(Request&& other) noexcept = default;
Request::~Request() = default;

Request Request::ShadowOfLoss(StoreContext& store, const Command& command, RegionId region,
                              Instant now) {
  Request shadow(store, command, {.route = {.region = region}, .for_leader = true}, kNever, now);
  shadow.is_shadow_ = true;
  shadow.stage_ = Stage::kLost;
  return shadow;
}

Request Request::TakeShadow() { return std::move(*std::exchange(trouble_->shadow, nullptr)); }

// A read may be sent again, or elsewhere. A write is kept only for the moment that it takes to ask,
// and not for an unreachable store, to which it will never be sent.
bool Request::wants_copy() const {
  const Treatment& store = store_->treatment();
  return store.enforced &&
         (facts_.follower_may_serve ||
          (facts_.for_leader && (command_->is_read() || (store.doubted && !store.unreachable))));
}

Actions Request::OnArrived(bool has_copy, Instant now) {
  has_copy_ = has_copy;
  if (command_->kind == CommandKind::kWrite) store_->NoteRawWrite(now);
  const Treatment& store = store_->treatment();
  Actions actions;
  bool moves = store.reads_at_followers && MayGoToFollower() && (store.abandoned || IsShort());
  is_trickle_ =
      moves && !store.abandoned && command_->gauge == Gauge::kRead && store_->TakeTrickle(now);
  moves &= !is_trickle_;
  if (store.enforced &&
      (store.unreachable || (has_copy && (moves || (store.doubted && facts_.for_leader))))) {
    Advance(now, actions);
  } else {
    if (moves && !store.enforced && !store.abandoned) Observe(now, actions);
    Send(now, actions);
  }
  return actions;
}

Actions Request::OnReply(const std::optional<Reply>& reply, bool can_keep, Instant now) {
  if (reply) store_->NoteReply(*command_, facts_, sent_at_, *reply, now);
  if (reply && reply->kind == ReplyKind::kServed && !timed_ && path_ == store_->treatment().path())
    store_->NoteTime(*command_, std::max(now - sent_at_, Duration(1)), now);
  // A long scan that was done twice in vain costs as much as many short ones.
  if (trouble_ && !answered_ && command_->gauge == Gauge::kNone) {
    for (const Attempt& attempt : trouble_->attempts) {
      if (attempt.open && attempt.reason == Reason::kLate)
        store_->BudgetFor(*command_).Spend(
            static_cast<double>((now - attempt.sent_at) / kWorkOfAHedge));
    }
  }
  Enter(Stage::kRejected);
  Actions actions;
  if (answered_) return actions;
  if (reply && (reply->kind == ReplyKind::kBusyNoWait || reply->kind == ReplyKind::kBusyWithWait))
    outcome_ = Outcome::kBusy;
  // A store that is back at once has no leaders until the election. Any other says this in passing.
  if (reply && reply->kind == ReplyKind::kNotLeader && !reply->leader && store_->WasJustLost(now))
    outcome_ = Outcome::kFailed;
  const bool rejected = reply && reply->kind == ReplyKind::kBusyNoWait && facts_.for_leader &&
                        (command_->is_read() || store_->treatment().doubted);
  if (rejected && can_keep) {
    Advance(now, actions);
  } else {
    Answer({Kind::kPassReply}, actions);
  }
  return actions;
}

Actions Request::OnPathLost(bool connection_failed, bool unprocessed, Instant now) {
  Enter(Stage::kLost);
  Actions actions;
  if (answered_) return actions;
  // Only a request that cannot have changed anything may end in a region error after its loss.
  const bool steerable =
      (command_->is_read() || unprocessed) && connection_failed && facts_.for_leader;
  if (steerable && is_steered()) {
    Advance(now, actions);
    return actions;
  }
  if (steerable) Observe(now, actions);
  outcome_ = Outcome::kFailed;
  Answer({Kind::kPassLoss}, actions);
  return actions;
}

Actions Request::OnFollowerReply(StoreId follower, ReplyKind reply, Instant now) {
  Attempt* attempt = FindAttempt(follower);
  if (attempt == nullptr || !attempt->open || answered_) return {};
  if (reply == ReplyKind::kServed) {
    attempt->proving = store_->treatment().abandoned;
    // A client that asked for a replica read has allowed any replica's answer.
    return facts_.for_leader ? Actions{{Kind::kProve, {}, attempt->target}}
                             : OnProof(follower, true, now);
  }
  if (reply == ReplyKind::kBusyNoWait || reply == ReplyKind::kBusyWithWait)
    store_->RecordOf(follower).OnBusy(now);
  store_->RecordOf(follower).OnAnswered(now - attempt->sent_at, now);
  return OnProof(follower, false, now);
}

Actions Request::OnProof(StoreId follower, bool safe, Instant now) {
  Actions actions;
  Attempt* attempt = FindAttempt(follower);
  if (attempt == nullptr || !std::exchange(attempt->open, false) || answered_) return actions;
  if (safe) {
    store_->RecordOf(follower).OnAnswered(now - attempt->sent_at, now);
    if (in_store()) store_->NoteReadTook(*command_, now - sent_at_);
    if (attempt->paid_by != nullptr) attempt->paid_by->OnWon();
    Intervene({Kind::kPassFollowerReply, attempt->reason, attempt->target}, actions);
  } else {
    store_->RecordOf(follower).OnLetDown(now);
    trouble_->wait = {};  // The leader may have moved.
    Advance(now, actions);
  }
  return actions;
}

Actions Request::OnWhereabouts(const Whereabouts& whereabouts, Instant now) {
  Actions actions;
  if (!trouble_ || std::exchange(trouble_->wait.asked_at, kNever) == kNever) return actions;
  if (whereabouts == Whereabouts() && trouble_->wait.held && trouble_->wait.region) {
    WakeBy(now + kReviewPeriod);  // The control thread could not take it, so what was known stands.
    return actions;
  }
  trouble_->wait.region = whereabouts;
  Advance(now, actions);
  return actions;
}

Actions Request::OnTimer(Instant now) {
  Actions actions;
  Advance(now, actions);
  return actions;
}

std::optional<Outcome> Request::TakeOutcome(Instant now) {
  if ((!answered_ && now < deadline_) || std::exchange(settled_, true)) return std::nullopt;
  if (now >= deadline_ && !excused_) return Outcome::kAbandoned;
  if (outcome_) return outcome_;
  if (IsOverdue(now)) return Outcome::kDelayed;
  return path_ == 0 ? std::nullopt : std::optional(Outcome::kDetoured);
}

// A client cancels the scans that it no longer needs, and its clock starts before the sidecar's.
std::optional<Outcome> Request::TakeOutcomeOfEnd(bool failed, Instant now) {
  if (answered_ || now >= deadline_) return TakeOutcome(now);
  if (std::exchange(settled_, true)) return std::nullopt;
  if (failed) return Outcome::kFailed;
  const bool timed_out = now - arrived_at_ >= (deadline_ - arrived_at_) / 10 * 9;
  return (timed_out && !excused_) || IsOverdue(now) ? std::optional(Outcome::kAbandoned)
                                                    : std::nullopt;
}

Question Request::question() const {
  // Its proof would show that the leader has moved, so a read that a follower can take needs no
  // search.
  const bool first_for_follower = store_->treatment().reads_at_followers && MayGoToFollower() &&
                                  !trouble_->wait.region && trouble_->attempts.empty();
  return {store_->id(), facts_.route.region, trouble_->wait.region,
          facts_.for_leader && !first_for_follower};
}

void Request::Advance(Instant now, Actions& actions) {
  wake_at_ = kNever;
  if (in_store()) WatchStore(now, actions);
  if (answered_) return;
  if (in_store() && needs_copy() && may_send_ && BestPath() != path_ &&
      (BestPath() != 0 || !store_->treatment().unreachable)) {
    Send(now, actions);  // Only a read still has its copy.
  }
  if (trouble_) WatchFollowers(now);
  if (!IsTroubled(now)) return;
  if (!facts_.for_leader && (store_->treatment().unreachable || !MayGoToFollower())) {
    // Its client has a better move of its own.
    if (is_steered() || !in_store()) Intervene({Kind::kFail, Reason::kStoreDown}, actions);
    return;
  }
  Trouble::Wait& wait = trouble().wait;
  if (!is_steered() && wait.since == kNever) Observe(now, actions);
  wait.since = std::min(wait.since, now);

  // The worker's treatment may be behind the evidence that this request has just given. The answer
  // to its question comes after any change.
  const Treatment treatment = is_steered() ? store_->treatment() : Treatment();
  if (is_steered() && AwaitsFirstAnswer(now, actions)) return;
  const Situation situation = Assess(treatment, now);
  CarryOut(Decide(situation, now), situation, now, actions);
}

bool Request::AwaitsFirstAnswer(Instant now, Actions& actions) {
  Trouble::Wait& wait = trouble_->wait;
  if (!wait.region && wait.asked_at == kNever) Ask(now, actions);
  if (wait.asked_at == kNever) return false;
  const bool could_be_sent = stage_ == Stage::kUnsent && !wait.region;
  const Instant limit =
      store_->treatment().unreachable && !wait.region
          ? std::min(deadline_, wait.asked_at + kPatienceBeforeFailing)
          : wait.asked_at + (could_be_sent ? kPatienceBeforeSending : kPatienceForAnswer);
  if (now < limit) {
    WakeBy(limit);
    return !wait.region;
  }
  if (!wait.region) wait.region.emplace();
  wait.asked_at = kNever;
  return false;
}

bool Request::IsTroubled(Instant now) const {
  const Treatment& store = store_->treatment();
  if (!in_store()) return true;
  if ((trouble_ && trouble_->wait.since != kNever) || MayHedge(now)) return true;
  if (!facts_.for_leader && store.unreachable) return command_->is_read();
  if (!store.doubted || (trouble_ && trouble_->left_alone_in == store.since)) return false;
  if (!facts_.for_leader) return store.abandoned && MayGoToFollower();
  return now >= sent_at_ + kOverdue || (store.abandoned && command_->is_read());
}

bool Request::MayGoToFollower() const {
  return facts_.follower_may_serve &&
         (!facts_.at_latest || !facts_.for_leader || store_->treatment().guards_latest);
}

// One that a follower is likely to answer before it would be sent to the store as well.
bool Request::IsShort() const {
  const Duration limit = store_->LateAfter(*command_);
  return command_->gauge == Gauge::kRead || (limit > Duration() && limit < kLateScan);
}

bool Request::MayHedge(Instant now) const {
  if (!in_store() || excused_ || !store_->treatment().hedged || !MayGoToFollower()) return false;
  const Duration limit = store_->LateAfter(*command_);
  return limit > Duration() && now >= sent_at_ + limit &&
         (IsStranded(now) ||
          (!hedging_ended_ && (is_trickle_ || BudgetThatAllows(now) != nullptr)));
}

// A slow store that answers no read at all is about to be found half-dead, and then all that are
// inside it move anyway. At a high rate no budget would cover them meanwhile.
bool Request::IsStranded(Instant now) const {
  return store_->treatment().reads_at_followers && command_->gauge == Gauge::kRead &&
         now >= sent_at_ + kOverdue && store_->HasStoppedReading(facts_.read_class, now);
}

HedgeBudget* Request::BudgetThatAllows(Instant now) const {
  HedgeBudget& usual = store_->BudgetFor(*command_);
  if (usual.Allows(now)) return &usual;
  HedgeBudget& reserve = store_->worker().overdue_hedges;
  const bool overdue = command_->gauge == Gauge::kRead && now >= sent_at_ + kOverdue;
  return overdue && reserve.Allows(now) ? &reserve : nullptr;
}

void Request::WatchStore(Instant now, Actions& actions) {
  const Instant given_up = answered_ ? sent_at_ : deadline_;
  if (given_up != kNever && now >= given_up + kForgetAfterDeadline) {
    if (!answered_) Intervene({Kind::kFail, Reason::kNoReply}, actions);
    Enter(Stage::kLost);
    return;
  }
  WakeBy(answered_ ? given_up + kForgetAfterDeadline : now + kReviewPeriod);
  if (is_shadow_) return;
  const Duration waited = now - sent_at_;
  if (answered_) {
    // A follower's answer must not hide that the store gave none.
    if (waited < kOverdue) WakeBy(sent_at_ + kOverdue);
    if (waited >= kOverdue && waited < 2 * kOverdue)
      store_->NoteOverdue(*command_, facts_, sent_at_, now);
    return;
  }
  if (const Duration limit = store_->LateAfter(*command_); waited < limit) {
    WakeBy(sent_at_ + limit);
  } else if (limit > Duration() && !std::exchange(timed_, true) &&
             path_ == store_->treatment().path()) {
    store_->NoteTime(*command_, {}, now);
  }
  if (waited < kFirstNudge) WakeBy(sent_at_ + kFirstNudge);
  // A ping that goes unacknowledged breaks the connection, and a raw write would then be repeated.
  if (waited >= kFirstNudge && waited < kLastNudge && now >= store_->last_raw_write() + kLastNudge)
    actions.push_back({Kind::kNudge});
  if (waited >= kOverdue) store_->NoteOverdue(*command_, facts_, sent_at_, now);
}

void Request::WatchFollowers(Instant now) {
  const Duration late_after = command_->gauge == Gauge::kRead ? kLatePointRead : kLateScan;
  for (Attempt& attempt : trouble_->attempts) {
    if (!attempt.open) continue;
    if (!attempt.proving && now >= attempt.sent_at + late_after &&
        !std::exchange(attempt.late, true))
      store_->RecordOf(attempt.target.store).OnLetDown(now);
    const Instant limit = std::min(deadline_, attempt.sent_at + kFollowerReadLimit);
    attempt.open = now < limit;
    if (attempt.open)
      WakeBy(attempt.late || attempt.proving ? limit
                                             : std::min(limit, attempt.sent_at + late_after));
  }
}

Situation Request::Assess(const Treatment& treatment, Instant now) {
  Trouble::Wait& wait = trouble_->wait;
  WorkerContext& worker = store_->worker();
  const Instant* said_not_found_at = worker.said_not_found_at.Find(facts_.route.region);
  Situation situation{
      .command = command_,
      .for_leader = facts_.for_leader,
      .stage = stage_,
      .deadline = deadline_,
      .short_timeout = facts_.short_timeout,
      .sendable = has_copy_ && may_send_,
      .store = treatment,
      .troubled_since = wait.since,
      .held = wait.held,
      .store_was_left = trouble_->store_was_left,
      .may_say_not_found =
          said_not_found_at == nullptr || now >= *said_not_found_at + kRegionNotFoundPeriod,
  };
  if (wait.region) situation.region = *wait.region;
  if (!wait.counted && worker.held_requests >= kMaxHeldRequests)
    situation.region.leader_may_move = false;

  bool awaits_timely_follower = false;
  for (const Attempt& attempt : trouble_->attempts) {
    awaits_timely_follower |= attempt.open && !attempt.late;
    situation.awaits_follower |= attempt.open && (!attempt.late || treatment.doubted);
  }
  if (!has_copy_ || !MayGoToFollower()) return situation;
  situation.may_hedge = treatment.hedged && MayHedge(now);
  const std::optional<Peer> follower = store_->BestFollower(
      situation.region, [this](StoreId store) { return FindAttempt(store) == nullptr; }, now);
  // Until the replicas are known, there may be one.
  situation.has_follower =
      follower || (situation.region.neighbours.empty() && trouble_->attempts.empty());
  const bool is_trial = stage_ == Stage::kUnsent && trouble_->attempts.empty() && follower &&
                        treatment.abandoned && !situation.region.leader && store_->TakeTrial();
  // A store that is only slow does answer, so it is left for one quicker follower at most.
  const bool stays =
      stage_ == Stage::kUnsent && !treatment.abandoned && follower &&
      (!IsShort() || !trouble_->attempts.empty() || !store_->IsSlowerThan(follower->store, now));
  if (!awaits_timely_follower && !is_trial && !stays) situation.follower = follower;
  return situation;
}

void Request::CarryOut(const Verdict& verdict, const Situation& situation, Instant now,
                       Actions& actions) {
  WorkerContext& worker = store_->worker();
  switch (verdict.step) {
    case Step::kSend:
      if (!command_->is_read() && now > std::min(deadline_, sent_at_ + kLongestKeptWrite)) {
        Intervene({Kind::kFail, Reason::kStalled}, actions);
      } else {
        Send(now, actions);
      }
      break;
    case Step::kLeaveAlone:
      trouble_->wait = {};
      trouble_->left_alone_in = store_->treatment().since;
      hedging_ended_ = true;
      if (!in_store() || is_shadow_) Answer({Kind::kPassReply}, actions);
      break;
    case Step::kFail:
      Intervene({Kind::kFail, verdict.reason}, actions);
      break;
    case Step::kHint:
      Intervene({Kind::kHint, verdict.reason, verdict.peer}, actions);
      break;
    case Step::kRegionNotFound:
      worker.said_not_found_at.Write(facts_.route.region) = now;
      Intervene({Kind::kRegionNotFound, verdict.reason}, actions);
      break;
    case Step::kAskFollower: {
      HedgeBudget* budget = verdict.reason == Reason::kLate && !is_trickle_ && !IsStranded(now)
                                ? BudgetThatAllows(now)
                                : nullptr;
      if (budget != nullptr) budget->Spend(1);
      if (is_shadow_) {
        Intervene({Kind::kPassFollowerReply, verdict.reason, verdict.peer}, actions);
        break;
      }
      store_->RecordOf(verdict.peer.store).OnAsked(now);
      trouble_->attempts.push_back(
          {.target = verdict.peer, .reason = verdict.reason, .sent_at = now, .paid_by = budget});
      trouble_->store_was_left = true;
      actions.push_back({Kind::kAskFollower, verdict.reason, verdict.peer});
      WakeBy(now + kWatchFollowerAfter);
      break;
    }
    case Step::kAwaitFollower:
      Wait(kNever, now, actions);
      break;
    case Step::kHold:
      // One that is inside the store is only watched.
      if (!in_store() && !std::exchange(trouble_->hold_recorded, true)) Record(verdict.reason, 0);
      trouble_->wait.held = true;
      trouble_->store_was_left |= situation.store.abandoned;
      if (!trouble_->wait.counted && !is_shadow_) {
        ++worker.held_requests;
        trouble_->wait.counted.reset(&worker.held_requests);
      }
      // A follower's budget or record may allow what it does not now.
      Wait(std::min(HoldLimit(situation), situation.has_follower ? now + kReviewPeriod : kNever),
           now, actions);
      break;
  }
}

void Request::Wait(Instant until, Instant now, Actions& actions) {
  WakeBy(until);
  if (trouble_->wait.asked_at != kNever || !is_steered()) return;
  // A leader is used at once or not at all, and an empty answer is that of a control thread which
  // cannot take the question.
  if (!trouble_->wait.region->leader && trouble_->wait.region != Whereabouts()) {
    Ask(now, actions);
  } else {
    trouble_->wait.region.reset();
    WakeBy(now + kReviewPeriod);
  }
}

void Request::Ask(Instant now, Actions& actions) {
  trouble_->wait.asked_at = now;
  actions.push_back({Kind::kAskForLeader});
  WakeBy(now + kPatienceForAnswer);
}

void Request::Send(Instant now, Actions& actions) {
  if (stage_ != Stage::kUnsent) may_send_ = false;
  if (!command_->is_read()) has_copy_ = false;
  answered_ = is_shadow_;
  outcome_.reset();
  Enter(Stage::kSent);
  sent_at_ = now;
  // At an abandoned store it may never come back, so it is watched from the start.
  const Treatment& store = store_->treatment();
  const Duration limit = store_->LateAfter(*command_);
  wake_at_ =
      now +
      (store.abandoned ? 0ms : (limit > Duration() ? std::min(limit, kFirstNudge) : kFirstNudge));
  timed_ = false;
  path_ = BestPath();
  if (may_detour_ && store.via != 0 && !is_shadow_) Record(Reason::kBadLink, store.via);
  actions.push_back({Kind::kSend, Reason::kBadLink, {.store = path_}});
}

void Request::Enter(Stage stage) {
  stage_ = stage;
  if (!trouble_) return;
  trouble_->wait = {};
  if (stage == Stage::kSent) trouble_->store_was_left = false;
}

void Request::Answer(const Action& answer, Actions& actions) {
  answered_ = true;
  wake_at_ = sent_at_ + kOverdue;
  actions.push_back(answer);
  if (!trouble_) return;
  trouble_->wait = {};
  for (const Attempt& attempt : trouble_->attempts) {
    if (attempt.open && !attempt.late)
      store_->RecordOf(attempt.target.store).OnWithdrawn(attempt.sent_at);
  }
}

void Request::Intervene(const Action& answer, Actions& actions) {
  Record(answer.reason, answer.peer.store);
  outcome_ = TextOf(answer.reason).outcome;
  Answer(answer, actions);
}

void Request::Record(Reason reason, StoreId to_store) const {
  const bool enforced = reason == Reason::kBadLink ? path_ != 0 : !is_shadow_;
  store_->worker().reports.Record(
      {reason, store_->id(), facts_.route.region, command_->method, to_store, enforced});
}

// Once for each request.
void Request::Observe(Instant now, Actions& actions) {
  const Treatment& store = store_->treatment();
  if (!store.inspected || store.via != 0 || std::exchange(trouble().observed, true)) return;
  auto shadow = std::make_unique<Request>(*store_, *command_, facts_, deadline_, now);
  shadow->is_shadow_ = true;
  shadow->deadline_ = deadline_;
  shadow->stage_ = stage_;
  shadow->is_trickle_ = is_trickle_;
  shadow->sent_at_ = sent_at_;
  shadow->has_copy_ = command_->is_read();
  shadow->trouble().wait.since = now;
  trouble_->shadow = std::move(shadow);
  actions.push_back({Kind::kObserve});
}

Request::Attempt* Request::FindAttempt(StoreId follower) const {
  if (!trouble_) return nullptr;
  auto& attempts = trouble_->attempts;
  auto* const found = std::ranges::find_if(
      attempts, [&](const Attempt& attempt) { return attempt.target.store == follower; });
  return found == attempts.end() ? nullptr : found;
}

Request::Trouble& Request::trouble() {
  if (!trouble_) trouble_ = std::make_unique<Trouble>();
  return *trouble_;
}

}  // namespace sidecar
