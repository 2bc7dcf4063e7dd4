#include "tests/unit/policy_sidecar.h"

namespace sidecar::simulated {
namespace {

constexpr Duration kBetweenThreads = 50us;
constexpr Duration kLookupTimeout = 1s;

ProbeResult AsProbeResult(const Response& response) {
  if (response.kind != Response::Kind::kReply) return {ProbeOutcome::kUnreachable};
  if (response.reply.kind == ReplyKind::kServed) return {ProbeOutcome::kLeads};
  if (response.reply.kind == ReplyKind::kBusyNoWait) return {ProbeOutcome::kRejected};
  return {ProbeOutcome::kAnswered, response.reply.leader};
}

}  // namespace

Sidecar::Sidecar(World& world, Mode mode, const Cures& cures)
    : world_(world),
      stores_(*this, world.Random(UINT64_MAX)),
      leaders_(stores_, *this, world.Random(UINT64_MAX)) {
  stores_.SetMode(mode, world.now());
  stores_.SetCures(cures, world.now());
  for (StoreId store = 1; store <= world.layout().stores; ++store) {
    stores_.Watch(store, "8.5.0", world.now());
    contexts_.emplace_back(worker_, store).SetTreatment(stores_.TreatmentOf(store));
  }
  OnControl([](Instant) {});
}

void Sidecar::Take(ClientRequest request, OnAnswer on_answer) {
  Request machine(contexts_[request.store - 1], *request.command, request.facts, kNever,
                  world_.now());
  requests_.emplace(++last_id_, Open{std::move(machine), std::move(request), std::move(on_answer)});
  Tell(last_id_, [](Open& open, Instant now) {
    return open.machine.OnArrived(open.machine.wants_copy(), now);
  });
}

StoreId Sidecar::LookUp(RegionId region) {
  const std::vector<RegionReport> page = world_.AskPd(region, 1);
  if (page.empty()) return 0;
  OnControl([this, page](Instant now) { leaders_.OnPdAnswerOverheard(page, now); });
  return page[0].leader.value_or(Peer()).store;
}

bool Sidecar::is_idle() const {
  return held_ == 0 && leaders_.size() == 0 && std::ranges::all_of(requests_, [](const auto& each) {
           return each.second.machine.answered();
         });
}

void Sidecar::Tell(uint64_t id, absl::FunctionRef<Actions(Open&, Instant)> event) {
  const auto found = requests_.find(id);
  if (found == requests_.end()) return;
  Open& open = found->second;
  for (const Action& action : event(open, world_.now())) CarryOut(id, open, action);
  if (open.machine.done()) {
    requests_.erase(found);
  } else if (open.machine.wake_at() < open.timer) {
    open.timer = open.machine.wake_at();
    world_.After(open.timer - world_.now(), [this, id] {
      Tell(id, [](Open& due, Instant now) {
        if (due.timer <= now) due.timer = kNever;
        return due.machine.wake_at() <= now ? due.machine.OnTimer(now) : Actions();
      });
    });
  }
}

void Sidecar::CarryOut(uint64_t id, Open& open, const Action& action) {
  using enum Action::Kind;
  if (!open.on_answer && action.kind != kAskForLeader) {
    world_.Require(open.machine.done(), "a request is answered once");
    return;
  }
  switch (action.kind) {
    case kSend:
      return Send(id, open, action.peer.store);
    case kAskFollower:
      if (action.reason == Reason::kLate) ++traffic_.hedges[world_.second()];
      return AskFollower(id, open, action.peer.store);
    case kProve: {
      const ProofKey key{open.request.facts.route.region, open.request.store, action.peer.store};
      proofs_[key].requests[proofs_[key].answers.Add(world_.now())] = id;
      return PlanRound(key);
    }
    case kAskForLeader:
      open.ticket = ++last_id_;
      askers_[open.ticket] = id;
      return OnControl([this, ticket = open.ticket, question = open.machine.question()](
                           Instant now) { leaders_.Ask(ticket, question, now); });
    case kNudge:
      return;
    case kObserve:
      requests_.emplace(++last_id_, Open{open.machine.TakeShadow()});
      return Tell(last_id_, [](Open& shadow, Instant now) { return shadow.machine.OnTimer(now); });
    case kPassFollowerReply:
      return std::exchange(open.on_answer, nullptr)(action,
                                                    open.of_followers.at(action.peer.store));
    default:
      return std::exchange(open.on_answer, nullptr)(action, open.response);
  }
}

void Sidecar::Send(uint64_t id, Open& open, StoreId via) {
  using enum Message::Kind;
  const ClientRequest& request = open.request;
  const bool read = request.command->is_read();
  ++request.fate->sends;
  request.fate->may_apply = !read;
  const Message message{read ? (request.facts.for_leader ? kRead : kReplicaRead) : kWrite,
                        request.facts.route.region, via};
  world_.Send(request.store, message,
              [this, id, via, send = ++open.sends, store = request.store,
               fate = request.fate](const Response& response) {
                const bool replied = response.kind == Response::Kind::kReply;
                const bool refused = response.kind == Response::Kind::kRefused;
                if (refused || (replied && response.reply.kind != ReplyKind::kServed))
                  fate->may_apply = false;
                if (!replied && via == TreatmentAtWorker(store).path())
                  contexts_[store - 1].Note(Signal::kTransportFailed, world_.now());
                Tell(id, [&](Open& sent, Instant now) {
                  if (sent.sends != send || !sent.machine.in_store()) return Actions();
                  sent.response = response;
                  return replied ? sent.machine.OnReply(response.reply, true, now)
                                 : sent.machine.OnPathLost(true, refused, now);
                });
              });
}

void Sidecar::AskFollower(uint64_t id, const Open& open, StoreId follower) {
  ++traffic_.follower_reads[world_.second()];
  world_.Require(open.request.facts.follower_may_serve,
                 "only a transactional read goes to a follower");
  world_.Send(follower, {Message::Kind::kReplicaRead, open.request.facts.route.region},
              [this, id, follower](const Response& response) {
                Tell(id, [&](Open& asked, Instant now) {
                  asked.of_followers[follower] = response;
                  return asked.machine.OnFollowerReply(follower,
                                                       response.kind == Response::Kind::kReply
                                                           ? response.reply.kind
                                                           : ReplyKind::kOtherRejection,
                                                       now);
                });
              });
}

// The calls that ApplyCheck makes.
void Sidecar::PlanRound(const ProofKey& key) {
  WithheldAnswers& answers = proofs_[key].answers;
  if (answers.next_round() == kNever) return;
  if (answers.next_round() > world_.now())
    return world_.After(answers.next_round() - world_.now(), [this, key] { PlanRound(key); });

  struct Round {
    WithheldAnswers::Findings findings;
    int unanswered = 0;
  };
  const auto round = std::make_shared<Round>();
  const auto ask = [&](StoreId store, Message::Kind kind, auto note) {
    ++round->unanswered;
    world_.Send(store, {kind, std::get<0>(key)},
                [this, key, round, note](const Response& response) {
                  note(round->findings, response);
                  if (--round->unanswered == 0) EndRound(key, round->findings);
                });
  };
  const StoreId leader = std::get<1>(key);
  if (answers.StartRound()) {
    ask(std::get<2>(key), Message::Kind::kRead, [leader](auto& findings, const Response& response) {
      findings.follows_leader = response.reply.leader.value_or(Peer()).store == leader;
    });
    ask(std::get<2>(key), Message::Kind::kRegionInfo, [](auto& findings, const Response& response) {
      findings.follower_index = response.log_end;
    });
  }
  ask(leader, Message::Kind::kRegionInfo,
      [](auto& findings, const Response& response) { findings.leader_applied = response.applied; });
  world_.After(WithheldAnswers::kPatience, [this, key, round] {
    if (std::exchange(round->unanswered, -1) > 0) EndRound(key, round->findings);
  });
}

void Sidecar::EndRound(const ProofKey& key, const WithheldAnswers::Findings& findings) {
  Proof& proof = proofs_[key];
  proof.answers.EndRound(findings, lags_[std::get<1>(key)], world_.now());
  while (const auto outcome = proof.answers.TakeOutcome()) {
    Tell(proof.requests.extract(outcome->id).mapped(), [&](Open& open, Instant now) {
      return open.machine.OnProof(std::get<2>(key), outcome->safe, now);
    });
  }
  PlanRound(key);
}

void Sidecar::Report(StoreId store, const Evidence& evidence) {
  OnControl([=, this](Instant now) { stores_.OnEvidence(store, evidence, now); });
}

void Sidecar::ReportLatency(StoreId store, const LatencySample& sample) {
  OnControl([=, this](Instant now) { stores_.OnLatency(store, sample, now); });
}

void Sidecar::ReportLeaderLeft() {
  OnControl([this](Instant now) { stores_.OnLeaderLeft(now); });
}

void Sidecar::Record(const Intervention& intervention) {
  ++recorded_[(intervention.enforced ? "" : "would ") +
              std::string(TextOf(intervention.reason).action)];
}

void Sidecar::OnControl(absl::AnyInvocable<void(Instant)> task, Duration delay) {
  world_.After(delay + kBetweenThreads, [this, task = std::move(task)]() mutable {
    const Instant now = world_.now();
    if (now < stalled_until_) return OnControl(std::move(task), stalled_until_ - now);
    task(now);
    stores_.Wake(now);
    leaders_.Wake(now);
    const Instant next = std::min(stores_.next_wake(), leaders_.next_wake());
    if (next >= control_timer_) return;
    control_timer_ = next;
    OnControl(
        [this](Instant then) {
          if (control_timer_ <= then) control_timer_ = kNever;
        },
        std::max(next, now) - now);
  });
}

void Sidecar::Call(StoreId store, const Message& message, Duration timeout,
                   absl::AnyInvocable<void(ProbeResult, Instant)> on_result) {
  const auto end = [this, once = std::make_shared<decltype(on_result)>(std::move(on_result))](
                       ProbeResult result) {
    if (*once)
      OnControl([result, told = std::exchange(*once, nullptr)](Instant now) mutable {
        told(result, now);
      });
  };
  world_.Send(store, message, [end](const Response& response) { end(AsProbeResult(response)); });
  world_.After(timeout, [end] { end({ProbeOutcome::kUnanswered}); });
}

void Sidecar::Probe(StoreId store, const ProbeOrder& order) {
  ++traffic_.probes[store][world_.second()];
  Call(store, {Message::Kind::kRead, order.target.route.region, order.via}, order.timeout,
       [this, store, via = order.via](ProbeResult result, Instant now) {
         stores_.OnProbeResult(store, via, result.outcome, now);
       });
}

void Sidecar::Ping(StoreId store, StoreId via) {
  ++traffic_.probes[store][world_.second()];
  Call(store, {Message::Kind::kPing, 0, via}, kPingTimeout,
       [this, store, via](ProbeResult result, Instant now) {
         stores_.OnPingResult(store, via, result.outcome == ProbeOutcome::kAnswered, now);
       });
}

void Sidecar::PingLink(StoreId store, StoreId via) {
  ++traffic_.probes[store][world_.second()];
  Call(store, {Message::Kind::kPing, 0, via}, kLinkPingTimeout,
       [this, store, via](ProbeResult result, Instant now) {
         PingOutcome outcome = PingOutcome::kAnswered;
         if (result.outcome == ProbeOutcome::kUnanswered) outcome = PingOutcome::kUnanswered;
         if (result.outcome == ProbeOutcome::kUnreachable) outcome = PingOutcome::kFailed;
         stores_.OnLinkPing(store, via, outcome, now);
       });
}

void Sidecar::ListEvictions() {
  world_.AskPd(1, 0);
  OnControl([this](Instant now) { stores_.OnEvictions({}, now); }, 1ms);
}

void Sidecar::MoveLeader(RegionId region, StoreId from, StoreId to) {
  traffic_.moves[region] = to;
  const bool enforced = stores_.TreatmentOf(from).enforced;
  Record({.reason = Reason::kStuckLeader, .enforced = enforced});
  if (enforced && !world_.AskPd(region, 1).empty())
    world_.After(100ms, [this, region, to] { world_.MoveLeader(region, to); });
}

void Sidecar::OnStoreChanged(StoreId store, const StoreStatus& /*previous*/) {
  world_.After(kBetweenThreads, [this, store, treatment = stores_.TreatmentOf(store)] {
    world_.NoteChange();
    contexts_[store - 1].SetTreatment(treatment);
    std::vector<uint64_t> ids;
    ids.reserve(requests_.size());
    for (const auto& [id, open] : requests_) ids.push_back(id);
    for (const uint64_t id : ids)
      Tell(id, [](Open& open, Instant now) { return open.machine.OnTimer(now); });
  });
}

void Sidecar::AskPd(RegionId region) {
  ++traffic_.pd_lookups[world_.second()];
  const std::vector<RegionReport> page = world_.AskPd(region, 1);
  OnControl(
      [this, region, page](Instant now) {
        leaders_.OnPdLookup(region, page.empty() ? std::nullopt : std::optional(page[0]), now);
      },
      page.empty() ? world_.RandomUpTo(1s) : 1ms);
}

void Sidecar::ScanPd(RegionId region) {
  ++traffic_.pd_scans[world_.second()];
  world_.AskPd(region, 1);  // For its first key.
  OnControl(
      [this, page = world_.AskPd(region, 1024)](Instant now) { leaders_.OnPdScan(page, now); },
      5ms);
}

void Sidecar::AskReplica(const Route& route) {
  ++traffic_.replica_lookups[world_.second()];
  Call(route.peer.store,
       {Message::Kind::kRead, route.region, stores_.TreatmentOf(route.peer.store).path()},
       kLookupTimeout, [this, route](ProbeResult result, Instant now) {
         leaders_.OnReplicaLookup(route, result, now);
       });
}

void Sidecar::Answer(Ticket ticket, const Whereabouts& whereabouts) {
  world_.After(kBetweenThreads, [this, ticket, whereabouts] {
    const auto asker = askers_.extract(ticket);
    world_.Require(!asker.empty(), "a question is answered once");
    if (asker.empty()) return;
    Tell(asker.mapped(), [&](Open& open, Instant now) {
      return open.ticket == ticket ? open.machine.OnWhereabouts(whereabouts, now) : Actions();
    });
  });
}

}  // namespace sidecar::simulated
