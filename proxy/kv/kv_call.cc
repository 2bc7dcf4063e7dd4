#include "proxy/kv/kv_call.h"

#include "proto/made_up_replies.h"
#include "proxy/kv/kv_adapter.h"
#include "proxy/log.h"

namespace sidecar {

KvCall::KvCall(CallStart start, StoreService& store, bool batched)
    : Call(std::move(start)), Swept(store.adapter().sweeper()), store_(store), batched_(batched) {}

bool KvCall::OnRequest(const BatchEntry& entry, const Command& command, Instant call_deadline) {
  store_.traffic().of(command).requests.Add();
  if (const bool too_many = requests_.size() >= kMaxOpenRequestsPerCall;
      too_many || BuffersAreFull(sizeof(Open))) {
    const std::string limit = too_many ? fmt::format("over the limit of {} open requests in a call",
                                                     kMaxOpenRequestsPerCall)
                                       : BuffersAreFullText();
    static ThrottledWarning warning;
    warning.Log(fmt::format("store {}: {}", store_.view().id, limit));
    store_.adapter().RecordEnd({Reason::kAtLimit, store_.view().id, 0, command.method}, command);
    FailBecause(entry.id, Reason::kAtLimit, true, ": " + limit);
    return false;
  }
  const Instant now = loop().Now();
  const auto request = requests_
                           .try_emplace(entry.id, Request(store_.context(), command,
                                                          InspectRequest(command, entry.body),
                                                          call_deadline, now, batched_))
                           .first;
  table_claim_.Resize(requests_.capacity() * sizeof(Open));
  Open& open = request->second;
  if (open.machine.wants_copy()) open.bytes = KeptBytes::Of(entry);
  return CarryOut(request, open.machine.OnArrived(static_cast<bool>(open.bytes), now),
                  Action::Kind::kSend);
}

bool KvCall::OnReply(const BatchEntry& entry, const Way& way) {
  const auto request = requests_.find(entry.id);
  if (request == requests_.end() || !request->second.machine.in_store())
    return way.number == way_.number;
  Open& open = request->second;
  if (open.way != way.number) return false;  // The read has since been sent another way.
  const Command& command = open.machine.command();
  std::optional<Reply> reply;
  if (entry.tag == command.batch_tag && command.region_error_field != 0) {
    reply = ClassifyReply(command, entry.body);
    store_.traffic().of(command).CountReply(reply->kind, loop().Now() - open.machine.sent_at());
    if (reply->kind == ReplyKind::kWrongStore && way.via == 0) SuspectWrongServer();
    if (reply->kind == ReplyKind::kBusyNoWait && !resending_stopped_)
      open.busy_reply = KeptBytes::Of(entry);
  }
  return CarryOut(request,
                  open.machine.OnReply(reply, static_cast<bool>(open.busy_reply), loop().Now()),
                  Action::Kind::kPassReply);
}

std::string_view KvCall::CopyOf(uint64_t id) const {
  const auto request = requests_.find(id);
  return request == requests_.end() ? "" : request->second.bytes.encoded();
}

void KvCall::UseWay(StoreId via) {
  if (via == way_.via) return;
  if (upstream() != nullptr) LeaveUpstream();
  way_ = {way_.number + 1, via};
}

void KvCall::OpenWay() {
  StoreService* neighbour = way_.via == 0 ? nullptr : store_.adapter().FindStore(way_.via);
  if (neighbour == nullptr) {
    OpenUpstream();
    return;
  }
  Headers request = request_headers();
  request.Add({kForwardedHost, store_.view().address.ToString()});
  OpenUpstream(neighbour->side_upstream(), request);
}

bool KvCall::AwaitsReplyBy(const Way& way) const {
  return std::ranges::any_of(requests_, [&](const auto& entry) {
    const Open& open = entry.second;
    return open.way == way.number && open.machine.in_store() && !open.machine.answered();
  });
}

void KvCall::OnWayLost(Way way, const StreamLoss& loss) {
  store_.NoteLoss(loss, way.via);
  for (auto next = requests_.begin(); next != requests_.end();) {
    const auto request = next++;
    Request& machine = request->second.machine;
    if (!machine.in_store() || request->second.way != way.number) continue;
    store_.traffic().of(machine.command()).lost.Add();
    CarryOut(request, machine.OnPathLost(loss.blames_server(), loss.unprocessed, loop().Now()), {},
             loss);
  }
  OnRequestMoved();
}

// A write that was kept back is failed safely, but the client would have to wait for its retry.
bool KvCall::OwesAnswer(bool urgent) const {
  return std::ranges::any_of(requests_, [&](const auto& entry) {
    const Request& request = entry.second.machine;
    const bool may_apply = request.in_store() && !request.command().is_read();
    return !request.answered() && (may_apply || !urgent);
  });
}

void KvCall::CountOpenRequests() {
  const Instant now = loop().Now();
  for (auto& [id, open] : requests_) {
    Request& request = open.machine;
    // A batched request is given up without a word, and one lost reply must not count for ever.
    const bool forgotten =
        batched_ && request.facts().time_limit_ms == 0 && now >= request.arrived_at() + 1min;
    Count(request, forgotten && request.IsOverdue(now) ? request.TakeOutcomeOfEnd(false, now)
                                                       : request.TakeOutcome(now));
    if (request.awaited())
      store_.traffic()
          .of(request.command())
          .CountOpen(request.arrived_at(), request.IsOverdue(now));
  }
}

void KvCall::Count(const Request& request, std::optional<Outcome> outcome) {
  if (!outcome) return;
  store_.traffic()
      .of(request.command())
      .CountOutcome(*outcome, loop().Now() - request.arrived_at());
}

void KvCall::SettleAll(bool failed) {
  for (auto& [id, open] : requests_)
    Count(open.machine, open.machine.TakeOutcomeOfEnd(failed, loop().Now()));
}

void KvCall::StopResending() {
  resending_stopped_ = true;
  for (auto& [id, open] : requests_) open.machine.ForbidSending();
}

bool KvCall::AnyKeptBack() const {
  return std::ranges::any_of(requests_,
                             [](const auto& entry) { return !entry.second.machine.in_store(); });
}

Instant KvCall::Sweep(bool all) {
  if (finished()) return kNever;
  if (store_.is_avoided() && upstream() != nullptr && !upstream()->left_host()) {
    // These wait for a connection that will not come, and must not be sent if it does.
    DropUpstream();
    OnUpstreamLost({.cause = fmt::format("store {} is down", store_.view().id),
                    .connection_failed = true,
                    .unprocessed = true});
  }
  UpdateFlowControl();
  const Instant now = loop().Now();
  for (auto next = requests_.begin(); next != requests_.end();) {
    const auto request = next++;
    Request& machine = request->second.machine;
    if (client().backlogged()) machine.Excuse();
    if (machine.wake_at() <= now && way_.via == 0 && carrier() != nullptr &&
        carrier()->LosesPackets())
      store_.context().NoteLossyLink(now);
    if (all || machine.wake_at() <= now) CarryOut(request, machine.OnTimer(now));
  }
  OnRequestMoved();
  if (requests_.empty()) requests_.rehash(0);
  table_claim_.Resize(requests_.capacity() * sizeof(Open));
  Instant due = kNever;
  for (const auto& [id, open] : requests_) due = std::min(due, open.machine.wake_at());
  return due;
}

void KvCall::Tell(uint64_t id, absl::FunctionRef<Actions(Request&, Instant)> event) {
  const auto request = requests_.find(id);
  CarryOut(request, event(request->second.machine, loop().Now()));
  OnRequestMoved();
}

bool KvCall::CarryOut(Requests::iterator request, const Actions& actions,
                      std::optional<Action::Kind> by_caller, const StreamLoss& loss) {
  auto& [id, open] = *request;
  bool left_to_caller = false;
  for (const Action& action : actions) {
    if (action.kind == Action::Kind::kSend) {
      UseWay(action.peer.store);
      open.way = way_.number;
    }
    left_to_caller |= action.kind == by_caller;
    if (action.kind != by_caller) CarryOut(id, open, action, loss);
  }
  if (open.machine.answered()) {
    open.question = nullptr;
    Count(open.machine, open.machine.TakeOutcome(loop().Now()));
  }
  if (open.machine.done()) {
    requests_.erase(request);
    return left_to_caller;
  }
  if (open.machine.answered()) open.followers.clear();
  if (!open.machine.needs_copy()) open.bytes = {};
  SweepBy(open.machine.wake_at());
  return left_to_caller;
}

void KvCall::CarryOut(uint64_t id, Open& open, const Action& action, const StreamLoss& loss) {
  using enum Action::Kind;
  const Command& command = open.machine.command();
  const RequestFacts& facts = open.machine.facts();
  const auto follower = [&]() -> FollowerRead& {
    return **std::ranges::find(open.followers, action.peer, &FollowerRead::peer);
  };
  switch (action.kind) {
    case kSend:
      open.busy_reply = {};
      return Forward({.id = id, .encoded = open.bytes.encoded()});
    case kAskFollower:
      return AskFollower(id, open, action);
    case kProve:
      return follower().Prove([this, id, store = action.peer.store](bool safe) {
        Tell(id, [&](Request& request, Instant now) { return request.OnProof(store, safe, now); });
      });
    case kAskForLeader:
      open.question = store_.adapter().Ask(open.machine.question(), [this,
                                                                     id](const Whereabouts& where) {
        Tell(id, [&](Request& request, Instant now) { return request.OnWhereabouts(where, now); });
      });
      return;
    case kNudge:
      if (carrier() != nullptr) carrier()->Nudge();
      return;
    case kObserve:
      return store_.adapter().Observe(open.machine.TakeShadow());
    case kPassReply:
      return PassOn({.id = id, .encoded = open.busy_reply.encoded()});
    case kPassFollowerReply:
      return Answer(id, command, follower().response());
    case kPassLoss:
      return Fail(id, loss);
    case kHint:
      return Answer(id, command, NotLeaderReply(command, facts.route.region, action.peer));
    case kRegionNotFound:
      return Answer(id, command, RegionNotFoundReply(command, facts.route.region));
    case kFail:
      if (facts.route.region != 0 && !facts.for_leader) store_.NoteFailedReplicaRead();
      return FailBecause(id, action.reason,
                         !open.machine.in_store() && action.reason != Reason::kNoReply);
  }
}

// The machine names only stores that this worker knows, and that serve.
void KvCall::AskFollower(uint64_t id, Open& open, const Action& action) {
  const Route& route = open.machine.facts().route;
  const Peer& follower = action.peer;
  StoreService& store = *store_.adapter().FindStore(follower.store);
  Traffic& traffic = store.traffic();
  (action.reason == Reason::kLate ? traffic.follower_reads_hedged : traffic.follower_reads_moved)
      .Add();
  open.followers.push_back(
      std::make_unique<FollowerRead>(store_, store,
                                     FollowerRead::Order{open.machine.command(),
                                                         open.bytes.body(),
                                                         request_headers(),
                                                         {route.region, route.epoch, follower}},
                                     [this, id, asked = follower.store](ReplyKind reply) {
                                       Tell(id, [&](Request& request, Instant now) {
                                         return request.OnFollowerReply(asked, reply, now);
                                       });
                                     }));
}

void KvCall::FailBecause(uint64_t id, Reason reason, bool unprocessed, std::string_view detail) {
  Fail(id, {.cause = fmt::format("store {} ({}): {}{}", store_.view().id,
                                 store_.view().address.ToString(), TextOf(reason).text, detail),
            .connection_failed = true,
            .unprocessed = unprocessed});
}

}  // namespace sidecar
