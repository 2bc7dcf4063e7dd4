#include "tests/unit/policy_world.h"

#include <algorithm>

namespace sidecar::simulated {
namespace {

using enum Condition;

Peer PeerOf(RegionId region, StoreId store) { return {region * 10 + store, store}; }

bool Has(const std::array<StoreId, 3>& voters, StoreId store) {
  return std::ranges::find(voters, store) != voters.end();
}

ProbeResult AsProbeResult(const Reply& reply) {
  if (reply.kind == ReplyKind::kServed) return {ProbeOutcome::kLeads};
  if (reply.kind == ReplyKind::kBusyNoWait) return {ProbeOutcome::kRejected};
  return {ProbeOutcome::kAnswered, reply.leader};
}

}  // namespace

World::World(uint64_t seed, size_t regions)
    : random_(seed), regions_(regions), router_(*this, seed) {
  for (size_t i = 0; i < regions; ++i) {
    const View view{
        1, i % kStores + 1, {i % kStores + 1, (i + 1) % kStores + 1, (i + 2) % kStores + 1}};
    regions_[i].truth = regions_[i].at_pd = view;
    regions_[i].at_store.fill(view);
  }
  for (StoreId store = 1; store <= kStores; ++store) router_.WatchStore(store, "8.5.0", now_);
}

void World::SetCondition(StoreId store, Condition condition) {
  conditions_.at(store) = condition;
  ++changes_;
}

void World::SetPd(bool up, Duration lag) {
  pd_up_ = up;
  pd_lag_ = lag;
}

void World::MoveLeader(RegionId region) {
  View& truth = regions_.at(region - 1).truth;
  const uint64_t first = Random(truth.voters.size());
  for (size_t i = 0; i < truth.voters.size(); ++i) {
    const StoreId store = truth.voters.at((first + i) % truth.voters.size());
    if (store == truth.leader || !CanLead(store)) continue;
    regions_.at(region - 1).at_store.at(truth.leader).leader = 0;  // It steps down at once.
    truth.leader = store;
    Announce(region);
    return;
  }
}

void World::MoveLeadersOff(StoreId store) {
  for (RegionId region = 1; region <= regions(); ++region) {
    if (regions_[region - 1].truth.leader == store) MoveLeader(region);
  }
}

void World::MoveReplica(RegionId region) {
  View& truth = regions_.at(region - 1).truth;
  StoreId& voter = truth.voters.at(Random(truth.voters.size()));
  const StoreId newcomer = Random(kStores) + 1;
  if (voter == truth.leader || Has(truth.voters, newcomer)) return;
  voter = newcomer;
  Announce(region);
}

void World::Announce(RegionId id) {
  Region& region = regions_.at(id - 1);
  ++region.truth.term;
  ++changes_;
  region.at_store.at(region.truth.leader) = region.truth;
  const auto tell = [&](View& listener, Duration delay) {
    After(delay, [this, &listener, news = region.truth] {
      if (news.term > listener.term) listener = news;
      ++changes_;
    });
  };
  for (View& view : region.at_store) tell(view, RandomUpTo(Random(8) == 0 ? 2s : 20ms));
  tell(region.at_pd, pd_lag_);
}

void World::After(Duration delay, absl::AnyInvocable<void()> event) {
  events_.emplace(now_ + delay, std::move(event));
}

void World::RunFor(Duration duration) {
  const Instant end = now_ + duration;
  for (int at_this_instant = 0; violation_.empty();) {
    router_.Wake(now_);
    const Instant event_at = events_.empty() ? kNever : events_.begin()->first;
    const Instant next = std::max(now_, std::min(event_at, router_.next_wake()));
    if (next > end) break;
    at_this_instant = next == now_ ? at_this_instant + 1 : 0;
    Require(at_this_instant < 1'000'000, "the router lets time pass");
    now_ = next;
    if (event_at <= now_) events_.extract(events_.begin()).mapped()();
  }
  now_ = end;
}

Treatment World::Treat(StoreId store, RegionId region, bool read) const {
  const Condition condition = conditions_.at(store);
  if (condition == kRefusing) return {Treatment::kRefuses};
  if (condition == kSilent || condition == kCutOff || (condition == kHung && read))
    return {Treatment::kIgnores};
  Treatment treatment{.delay = condition == kSlow ? 400ms : 1ms};
  if (condition == kHalfDead && read) {
    treatment.reply.kind = ReplyKind::kBusyNoWait;
  } else if (region == 0 || !Has(regions_.at(region - 1).at_store.at(store).voters, store)) {
    treatment.reply.kind = ReplyKind::kNoSuchRegion;
  } else if (regions_.at(region - 1).truth.leader != store) {
    treatment.reply.kind = ReplyKind::kNotLeader;
    const StoreId named = regions_.at(region - 1).at_store.at(store).leader;
    if (named != 0 && named != store) treatment.reply.leader = PeerOf(region, named);
  }
  return treatment;
}

StoreId World::LookUp(RegionId region) {
  if (!pd_up_) return 0;
  const RegionReport report = ReportOf(region);
  router_.OnPdAnswerOverheard({&report, 1}, now_);
  return regions_.at(region - 1).at_pd.leader;
}

Ticket World::Ask(const Question& question, OnVerdict on_verdict) {
  questions_.emplace(++last_ticket_, OpenQuestion{std::move(on_verdict), now_});
  router_.Ask(last_ticket_, question, now_);
  return last_ticket_;
}

void World::Withdraw(Ticket ticket) {
  questions_.erase(ticket);
  router_.Withdraw(ticket);
}

void World::Require(bool holds, std::string_view invariant) {
  if (holds || !violation_.empty()) return;
  violation_ = "at " + std::to_string(now_.time_since_epoch() / 1ms) +
               " ms, not true: " + std::string(invariant);
}

void World::Probe(StoreId store, const ProbeOrder& order) {
  Require(!std::exchange(probe_out_.at(store), true), "a store has one probe out at most");
  ++traffic_.probes.at(store)[second()];
  Read(store, order.target.route.region, order.timeout, [this, store](ProbeResult result) {
    probe_out_.at(store) = false;
    router_.OnProbeResult(store, result.outcome, now_);
  });
}

void World::Ping(StoreId store) {
  ++traffic_.probes.at(store)[second()];
  const Treatment treatment = Treat(store, 0, false);
  After(treatment.kind == Treatment::kIgnores ? kPingTimeout : treatment.delay,
        [=, this] { router_.OnPingResult(store, treatment.kind == Treatment::kReplies, now_); });
}

void World::ProbeThrough(StoreId neighbour, StoreId store) {
  ++traffic_.probes.at(store)[second()];
  const bool reached = conditions_.at(neighbour) == kWell && CanLead(store);
  After(reached ? 2ms : 1s, [=, this] { router_.OnNeighbourResult(store, reached, now_); });
}

void World::AskPd(RegionId region) {
  ++traffic_.pd_lookups[second()];
  After(pd_up_ ? 1ms : RandomUpTo(1s),
        [this, region, report = pd_up_ ? std::optional(ReportOf(region)) : std::nullopt] {
          router_.OnPdLookup(region, report, now_);
        });
}

void World::ScanPd(RegionId region) {
  ++traffic_.pd_scans[second()];
  std::vector<RegionReport> page;
  for (RegionId id = region; pd_up_ && id <= regions() && page.size() < 1024; ++id)
    page.push_back(ReportOf(id));
  After(5ms, [this, page = std::move(page)] { router_.OnPdScan(page, now_); });
}

void World::AskReplica(const Route& route) {
  ++traffic_.replica_lookups[second()];
  Read(route.peer.store, route.region, 1s,
       [this, route](ProbeResult result) { router_.OnReplicaLookup(route, result, now_); });
}

void World::Tell(Ticket ticket, const Question& question, const Verdict& verdict) {
  ++verdicts_.at(static_cast<size_t>(verdict.action));
  const auto open = questions_.find(ticket);
  Require(open != questions_.end(), "only an open question is answered");
  if (open == questions_.end()) return;
  Check(question, verdict, open->second);
  if (verdict.action == Action::kHold) {
    open->second.held = true;
    return;
  }
  After(0s, [verdict, on_verdict = std::move(open->second.on_verdict)]() mutable {
    on_verdict(verdict);
  });
  questions_.erase(open);
}

void World::Check(const Question& question, const Verdict& verdict, const OpenQuestion& open) {
  const bool write = !question.command->is_read();
  const bool may_have_applied = write && question.stage == Stage::kStuck;
  Require(now_ <= std::max(open.asked_at, question.deadline),
          "no request is held past its deadline");
  Require(now_ <= open.asked_at + 2min, "no request is held for ever");
  switch (verdict.action) {
    case Action::kHint:
      Require(!may_have_applied, "a sent write gets no hint");
      Require(verdict.peer.store != question.store, "a hint names another store");
      Require(router_.StatusOf(verdict.peer.store).state != StoreState::kDown,
              "a hint names no down store");
      break;
    case Action::kRegionNotFound: {
      Require(!may_have_applied, "a sent write gets no RegionNotFound");
      Require(question.command->effect != Effect::kTxnOutcome, "a commit gets no RegionNotFound");
      const Instant last = std::exchange(regions_.at(question.region - 1).said_not_found_at, now_);
      Require(last + kRegionNotFoundPeriod <= now_, "RegionNotFound is paced");
      break;
    }
    case Action::kFollowerRead:
      ++traffic_.follower_reads[second()];
      Require(question.follower_may_serve, "only a snapshot read goes to a follower");
      Require(IsServing(router_.StatusOf(verdict.peer.store).state), "the follower serves");
      break;
    case Action::kForward:
      Require(question.sendable, "only a request that was kept is forwarded");
      Require(!write || (question.stage == Stage::kUnsent && !open.held),
              "a write is forwarded at once or never");
      break;
    case Action::kFail:
      Require(!may_have_applied || question.command->effect != Effect::kWrite,
              "a sent raw write is left to its client");
      break;
    case Action::kPassOn:
      Require(question.stage == Stage::kRejected || question.stage == Stage::kStuck,
              "there is a reply to pass on");
      break;
    case Action::kHold:
      break;
  }
}

void World::Read(StoreId store, RegionId region, Duration timeout,
                 absl::AnyInvocable<void(ProbeResult)> on_result) {
  const Treatment treatment = Treat(store, region, true);
  ProbeResult result = AsProbeResult(treatment.reply);
  if (treatment.kind == Treatment::kRefuses) result = {ProbeOutcome::kUnreachable};
  if (treatment.kind == Treatment::kIgnores) result = {ProbeOutcome::kUnanswered};
  After(treatment.kind == Treatment::kIgnores ? timeout : treatment.delay,
        [result, on_result = std::move(on_result)]() mutable { on_result(result); });
}

bool World::CanLead(StoreId store) const {
  return conditions_.at(store) != kRefusing && conditions_.at(store) != kSilent;
}

RegionReport World::ReportOf(RegionId region) const {
  const View& view = regions_.at(region - 1).at_pd;
  RegionReport report{.id = region, .leader = PeerOf(region, view.leader)};
  for (const StoreId store : view.voters) report.replicas.voters.push_back(PeerOf(region, store));
  return report;
}

}  // namespace sidecar::simulated
