#include "tests/unit/policy_callers.h"

namespace sidecar::simulated {
namespace {

using enum Action::Kind;

constexpr std::array<std::string_view, 7> kMethods = {
    "RawGet", "KvGet", "KvGet", "RawScan", "RawPut", "KvCommit", "KvPessimisticLock"};

// The answer that named it may itself have waited, in a slow store or a stalled thread.
constexpr Duration kOldestConfirmation = kBeliefLifetime + 10s;

}  // namespace

Client::Client(World& world, Mode mode, int callers, Duration period, const Cures& cures)
    : world_(world),
      sidecar_(world, mode, cures),
      callers_(callers),
      period_(period),
      arrivals_(world.Random(INT_MAX)),
      leaders_(1) {
  for (RegionId region = 1; region <= world.layout().regions; ++region)
    leaders_.push_back(sidecar_.LookUp(region));
  world_.After(world_.RandomUpTo(period_), [this] { Begin(); });
}

void Client::Begin() {
  if (stopped_) return;
  world_.After(Duration(arrivals_() % (2 * period_.count())), [this] { Begin(); });
  const RegionId region = arrivals_() % world_.layout().regions + 1;
  const Command* command = FindCommand(kMethods.at(arrivals_() % kMethods.size()));
  const bool at_latest = command->timestamp_field != 0 && arrivals_() % 2 == 0;
  const bool at_any_replica = command->timestamp_field != 0 && arrivals_() % 10 == 0;
  if (open_ == callers_) return;
  ++open_;
  if (command->method.starts_with("Kv") && !at_latest) world_.TakeTimestamp();
  Attempt(std::make_shared<Operation>(
      Operation{region, command, at_latest, at_any_replica, world_.seen(region), world_.now()}));
}

void Client::Attempt(const Running& operation) {
  const RegionId region = operation->region;
  StoreId& store = leaders_.at(region);
  if (store == 0) store = sidecar_.LookUp(region);
  if (store == 0) return Retry(operation, 500ms, 0);

  const Duration patience = world_.Random(2) == 0 ? 2s : 30s;
  // A replica read tries a follower first, and then the leader.
  const StoreId target = operation->at_any_replica && operation->attempt == 0
                             ? world_.VotersOf(region).at(world_.Random(3))
                             : store;
  const ClientRequest request{target,
                              operation->command,
                              {.route = {.region = region, .peer = PeerOf(region, target)},
                               .time_limit_ms = static_cast<uint64_t>(patience / 1ms),
                               .for_leader = target == store,
                               .follower_may_serve = operation->command->timestamp_field != 0,
                               .at_latest = operation->at_latest},
                              std::make_shared<Fate>()};
  const uint64_t attempt = operation->attempt;
  // In two steps, so that the timers of quick requests do not pile up.
  const auto if_still_waiting = [attempt, waiting = std::weak_ptr(operation)](auto then) {
    return [=] {
      if (const Running late = waiting.lock(); late && late->attempt == attempt) then(late);
    };
  };
  world_.After(10ms, if_still_waiting([=, this](const Running& /*late*/) {
                 world_.After(patience - 10ms,
                              if_still_waiting([this](const Running& late) { BackOff(late); }));
               }));
  sidecar_.Take(request, [=, this, deadline = world_.now() + patience](const Action& action,
                                                                       const Response& response) {
    Check(request, deadline, action);
    if (operation->attempt == attempt) OnAnswer(operation, action, response);
  });
}

void Client::Check(const ClientRequest& request, Instant deadline, const Action& action) {
  const RegionId region = request.facts.route.region;
  const Fate& fate = *request.fate;
  world_.Require(fate.sends <= (request.command->is_read() ? 2 : 1),
                 "a write is sent once, and a read twice at most");
  if (action.kind == kPassReply || action.kind == kPassLoss) return;
  ++answers_[std::string(TextOf(action.reason).action)];
  world_.Require(
      fate.sends > 0 || action.kind == kPassFollowerReply || world_.now() <= deadline + 1s,
      "no request is held long past its deadline");
  if (action.kind == kHint || action.kind == kRegionNotFound)
    world_.Require(!fate.may_apply, "a write that may have been applied gets no region error");
  world_.Require(
      request.facts.for_leader || (action.kind != kHint && action.kind != kRegionNotFound),
      "a replica read gets no made-up region error");
  if (action.kind == kHint) {
    world_.Require(action.peer.store != request.store, "a hint names another store");
    world_.Require(world_.WasNamedLeader(region, action.peer.store, kOldestConfirmation),
                   "a hint names a peer that PD or a replica has named");
    world_.Require(!sidecar_.TreatmentAtWorker(action.peer.store).unreachable,
                   "a hint names no store that is down");
  } else if (action.kind == kRegionNotFound) {
    world_.Require(request.command->kind != CommandKind::kTxnOutcome,
                   "a commit gets no RegionNotFound");
    Instant& last = told_not_found_at_.try_emplace(region, kLongAgo).first->second;
    world_.Require(std::exchange(last, world_.now()) + kRegionNotFoundPeriod <= world_.now(),
                   "RegionNotFound is paced");
  } else if (action.kind == kFail && fate.may_apply) {
    world_.Require(request.command->kind != CommandKind::kWrite || world_.now() > deadline,
                   "a sent raw write is left to its client");
  }
}

void Client::OnAnswer(const Running& operation, const Action& action, const Response& response) {
  const Reply& reply = response.reply;
  if (action.kind == kHint) {
    if (std::exchange(operation->changes_seen, world_.changes()) != world_.changes())
      operation->hints_in_unchanged_world = 0;
    // Each store could be tried once on hearsay, and once more on proof.
    world_.Require(
        ++operation->hints_in_unchanged_world <= 2 * static_cast<int>(world_.layout().stores),
        "hints form no cycle");
    Retry(operation, 0ms, action.peer.store);
  } else if (action.kind != kPassReply && action.kind != kPassFollowerReply) {
    BackOff(operation);
  } else if (reply.kind == ReplyKind::kBusyNoWait) {
    Retry(operation, 1500ms, leaders_.at(operation->region));
  } else if (reply.kind != ReplyKind::kServed) {
    Retry(operation, reply.leader ? 0ms : 50ms, reply.leader.value_or(Peer()).store);
  } else {
    world_.Require(response.applied >= operation->seen_at_start, "no read goes back in time");
    uint64_t& seen = world_.seen(operation->region);
    if (!operation->at_any_replica) seen = std::max(seen, response.applied);
    if (operation->command->timestamp_field != 0 && world_.now() > operation->began + 100ms)
      ++slow_reads_[operation->began.time_since_epoch() / 1s];
    ++operation->attempt;
    ++successes_[world_.second()];
    --open_;
  }
}

// As client-go does after a transport error: it tries a follower, and then asks PD.
void Client::BackOff(const Running& operation) {
  const auto& voters = world_.VotersOf(operation->region);
  const StoreId next_store = operation->failures % 2 == 0 ? voters.at(world_.Random(2) + 1) : 0;
  Retry(operation, std::min<Duration>(100ms * (1 << std::min(operation->failures++, 5)), 2s),
        next_store);
}

void Client::Retry(const Running& operation, Duration sleep, StoreId next_store) {
  ++operation->attempt;
  if (sleep > 0ms) operation->hints_in_unchanged_world = 0;
  leaders_.at(operation->region) = next_store;
  world_.After(sleep + 100us, [this, operation] { Attempt(operation); });
}

}  // namespace sidecar::simulated
