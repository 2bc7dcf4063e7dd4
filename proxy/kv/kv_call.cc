#include "proxy/kv/kv_call.h"

#include <algorithm>
#include <functional>

#include "proto/made_up_replies.h"
#include "proxy/kv/kv_adapter.h"
#include "proxy/log.h"
#include "routing/ladder.h"

namespace sidecar {
namespace {

// A batched request can be abandoned without a word, and a hung store never replies. Every client
// has given up long before this much has passed since a deadline.
constexpr Duration kForgetAfterDeadline = 5min;
constexpr uint64_t kLongestTimeLimitMs = uint64_t{24} * 3600 * 1000;

// A follower's read index waits for the leader, so it can hang with it.
constexpr Duration kFollowerReadLimit = 30s;

// A request that takes longer is slow for another reason than a lost packet.
constexpr Duration kFirstNudge = 20ms;
constexpr Duration kLastNudge = 3s;

Instant DeadlineOf(const RequestFacts& facts, Instant call_deadline, Instant now) {
  if (facts.time_limit_ms == 0 || facts.time_limit_ms > kLongestTimeLimitMs) return call_deadline;
  return std::min(call_deadline, now + std::chrono::milliseconds(facts.time_limit_ms));
}

}  // namespace

KvCall::KvCall(CallStart start, StoreService& store) : Call(std::move(start)), store_(store) {
  store_.adapter().sweeper().Add(*this);
}

KvCall::~KvCall() {
  for (auto& [id, request] : requests_) Withdraw(request);
  store_.adapter().sweeper().Remove(*this);
}

bool KvCall::OnRequest(const BatchEntry& entry, const Command& command, Instant call_deadline) {
  store_.traffic().of(command).requests.Add();
  const bool too_many = requests_.size() >= kMaxOpenRequestsPerCall;
  if (too_many || BuffersAreFull(sizeof(Request))) {
    const std::string cause =
        too_many ? fmt::format("store {}: over the limit of {} open requests in a call",
                               store_.view().id, kMaxOpenRequestsPerCall)
                 : BuffersAreFullText();
    static ThrottledWarning warning;
    warning.Log(cause);
    Fail(entry.id, {.cause = cause, .connection_failed = true, .unprocessed = true});
    return false;
  }
  store_.adapter().sweeper().Wake(*this);
  Request& request = requests_[entry.id];
  table_claim_.Resize(requests_.capacity() * sizeof(Request));
  request.command = &command;
  request.sent_at = loop().Now();
  if (command.effect == Effect::kWrite) store_.NoteRawWrite();
  request.facts = InspectRequest(command, entry.body);
  request.deadline = DeadlineOf(request.facts, call_deadline, loop().Now());

  const bool steered = store_.steers() && request.facts.for_leader;
  const bool in_doubt = !IsServing(store_.view().state);
  // A read may be sent again, or elsewhere. A write is kept only for the moment that it takes to
  // ask, and not for a down store, where it will never be forwarded.
  if (steered && (command.is_read() || (in_doubt && !store_.shunned()))) {
    request.bytes = KeptBytes::Of(entry);
  }
  if (steered && in_doubt && (request.bytes || store_.shunned())) {
    Ask(entry.id, request);
    return false;
  }
  if (store_.shunned()) {
    FailUnasked(entry.id, request, reasons::kStoreDown);
    return false;
  }
  request.stage = Stage::kStuck;
  return true;
}

bool KvCall::OnReply(const BatchEntry& entry) {
  const auto found = requests_.find(entry.id);
  if (found == requests_.end() || found->second.stage != Stage::kStuck) return true;
  Request& request = found->second;
  const Command& command = *request.command;
  Withdraw(request);

  if (entry.tag == command.batch_tag && command.region_error_field != 0) {
    const Reply reply = ClassifyReply(command, entry.body);
    store_.ObserveReply(command, request.facts, request.sent_at, reply);
    if (reply.kind == ReplyKind::kWrongStore) SuspectWrongServer();
    if (reply.kind == ReplyKind::kBusyNoWait && !request.answered && request.facts.for_leader &&
        (command.is_read() || !IsServing(store_.view().state))) {
      Observe(request, Stage::kRejected);
      if (store_.steers()) request.busy_reply = KeptBytes::Of(entry);
    }
    if (request.busy_reply) {
      request.stage = Stage::kRejected;
      Ask(entry.id, request);
      return false;
    }
  }
  const bool wanted = !request.answered;
  requests_.erase(found);
  return wanted;
}

void KvCall::OnUpstreamLost(const StreamLoss& loss) {
  store_.ObserveLoss(loss);
  for (auto next = requests_.begin(); next != requests_.end();) {
    auto& [id, request] = *next++;
    if (request.stage != Stage::kStuck) continue;
    Withdraw(request);
    store_.traffic().of(*request.command).lost.Add();
    request.stage = Stage::kBounced;
    const bool harmless = MayBeRedirected(*request.command, loss.unprocessed);
    if (!request.answered && harmless && loss.connection_failed && !loss.own_shortage &&
        request.facts.for_leader) {
      Observe(request, Stage::kBounced);
      if (store_.steers()) {
        Ask(id, request);
        continue;
      }
    }
    if (!request.answered) Fail(id, loss);
    Close(id, request);
  }
  OnRequestMoved();
}

// A write that was kept back is failed safely, but the client would have to wait for its retry.
bool KvCall::OwesAnswer(bool urgent) const {
  return std::ranges::any_of(requests_, [&](const auto& entry) {
    const Request& request = entry.second;
    const bool may_apply = request.stage == Stage::kStuck && !request.command->is_read();
    return !request.answered && (may_apply || !urgent);
  });
}

void KvCall::OnVerdict(uint64_t id, const Verdict& verdict) {
  Request& request = requests_.at(id);
  request.ticket = 0;
  const Command& command = *request.command;
  switch (verdict.action) {
    case Action::kForward:
      ForwardKept(id, request);
      break;
    case Action::kPassOn:
      if (request.stage == Stage::kRejected) {
        PassOn({.id = id, .encoded = request.busy_reply.encoded()});
        Close(id, request);
      } else {
        request.left_alone_in = store_.view().since;
      }
      break;
    case Action::kFail:
      FailBecause(id, request, verdict.reason);
      break;
    case Action::kHint:
      Answer(id, command, NotLeaderReply(command, request.facts.route.region, verdict.peer));
      Close(id, request);
      break;
    case Action::kRegionNotFound:
      Answer(id, command, RegionNotFoundReply(command, request.facts.route.region));
      Close(id, request);
      break;
    case Action::kFollowerRead:
      ReadFromFollower(id, request, verdict.peer);
      break;
    case Action::kHold:
      break;
  }
  OnRequestMoved();
}

bool KvCall::Sweep() {
  if (finished()) return false;
  if (store_.shunned() && upstream() != nullptr && !upstream()->left_host()) {
    // These wait for a connection that will not come, and must not be sent if it does.
    DropUpstream();
    OnUpstreamLost({.cause = fmt::format("store {} is down", store_.view().id),
                    .connection_failed = true,
                    .unprocessed = true});
  }
  UpdateFlowControl();
  const Instant now = loop().Now();
  for (auto next = requests_.begin(); next != requests_.end();) {
    auto& [id, request] = *next++;
    Look(id, request, now);
  }
  if (!requests_.empty()) return true;
  requests_.rehash(0);
  table_claim_.Resize(0);
  return false;
}

bool KvCall::AnyKeptBack() const {
  return std::ranges::any_of(requests_,
                             [](const auto& entry) { return entry.second.stage != Stage::kStuck; });
}

Question KvCall::QuestionAbout(const Request& request) const {
  return {.store = store_.view().id,
          .region = request.facts.route.region,
          .command = request.command,
          .stage = request.stage,
          .deadline = request.deadline,
          .sendable = request.bytes && may_resend_ && !request.resent,
          .follower_may_serve = request.bytes && request.facts.snapshot_read &&
                                store_.follower_gate().IsOpen(loop().Now()),
          .short_timeout = request.facts.short_timeout};
}

void KvCall::Ask(uint64_t id, Request& request) {
  if (request.follower_read) return;  // It is asked about again if the follower fails.
  const Question question = QuestionAbout(request);
  request.gated = request.bytes && request.facts.snapshot_read && !question.follower_may_serve;
  request.ticket = store_.adapter().Ask(*this, id, question);
}

void KvCall::Observe(Request& request, Stage stage) {
  if (store_.adapter().mode() != Mode::kObserve || std::exchange(request.observed, true)) return;
  Question question = QuestionAbout(request);
  question.stage = stage;
  // As if its bytes had been kept.
  question.sendable = request.command->is_read();
  question.follower_may_serve = request.facts.snapshot_read;
  store_.adapter().control().Observe(question);
}

void KvCall::Withdraw(Request& request) {
  if (request.ticket != 0) store_.adapter().Withdraw(std::exchange(request.ticket, 0));
}

void KvCall::ForwardKept(uint64_t id, Request& request) {
  if (!request.command->is_read() &&
      !MayStillForwardWrite(request.sent_at, request.deadline, loop().Now())) {
    FailUnasked(id, request, reasons::kStalled);
    return;
  }
  request.resent = request.stage != Stage::kUnsent;
  request.stage = Stage::kStuck;
  request.sent_at = loop().Now();
  request.busy_reply = {};
  Forward({.id = id, .encoded = request.bytes.encoded()});
  if (!request.command->is_read()) {
    request.bytes = {};
  } else if (IsIll(store_.view().state)) {
    Ask(id, request);  // It may never come back, so it is watched from the start.
  }
}

void KvCall::ReadFromFollower(uint64_t id, Request& request, const Peer& follower) {
  request.facts.snapshot_read = false;  // One try.
  StoreService* other = store_.adapter().FindStore(follower.store);
  if (other == nullptr) {
    Ask(id, request);
    return;
  }
  if (request.stage != Stage::kStuck) request.sent_at = loop().Now();
  const Route& route = request.facts.route;
  request.follower_read =
      std::make_unique<FollowerRead>(store_, *other,
                                     FollowerRead::Order{*request.command,
                                                         request.bytes.body(),
                                                         request_headers(),
                                                         {route.region, route.epoch, follower}},
                                     std::bind_front(&KvCall::OnFollowerDone, this, id));
}

void KvCall::OnFollowerDone(uint64_t id, std::optional<std::string_view> response) {
  Request& request = requests_.at(id);
  request.follower_read.reset();
  if (response) {
    Answer(id, *request.command, *response);
    Close(id, request);
    OnRequestMoved();
  } else {
    Ask(id, request);
  }
}

void KvCall::Look(uint64_t id, Request& request, Instant now) {
  if (request.follower_read &&
      now > std::min(request.deadline, request.sent_at + kFollowerReadLimit)) {
    OnFollowerDone(id, std::nullopt);
    return;
  }
  if (request.stage != Stage::kStuck) return;
  const Instant given_up = request.answered ? request.sent_at : request.deadline;
  if (given_up != kNever && now > given_up + kForgetAfterDeadline) {
    Withdraw(request);
    if (!request.answered) Fail(id, {.cause = "no reply long after the deadline"});
    requests_.erase(id);
    return;
  }
  if (request.answered) return;

  const StoreView& store = store_.view();
  const bool read = request.command->is_read();
  const Duration waited = now - request.sent_at;
  // A ping that goes unacknowledged breaks the connection, and a raw write would then be repeated.
  if (waited >= kFirstNudge && waited < kLastNudge && now >= store_.last_raw_write() + kLastNudge &&
      upstream() != nullptr) {
    upstream()->Nudge();
  }
  const bool overdue = waited >= kOverdue;
  if (overdue) store_.ObserveOverdue(*request.command, request.facts, request.sent_at);
  if (request.gated && store_.follower_gate().HasAnswer()) Withdraw(request);
  if (IsServing(store.state) || request.ticket != 0) return;
  if (!overdue && !(read && IsIll(store.state))) return;
  if (request.facts.for_leader) {
    Observe(request, Stage::kStuck);
    if (store_.steers() && request.left_alone_in != store.since) Ask(id, request);
  } else if (read && store_.shunned()) {
    FailUnasked(id, request, reasons::kStoreDown);
  }
}

void KvCall::FailUnasked(uint64_t id, Request& request, const Reason& reason) {
  if (request.facts.route.region != 0 && !request.facts.for_leader) store_.NoteFailedReplicaRead();
  store_.RecordFailure(*request.command, request.facts.route.region, reason);
  FailBecause(id, request, reason);
}

void KvCall::FailBecause(uint64_t id, Request& request, const Reason& reason) {
  Fail(id, {.cause = fmt::format("store {} ({}): {}", store_.view().id,
                                 store_.view().address.ToString(), reason.text),
            .connection_failed = true,
            .unprocessed = request.stage != Stage::kStuck});
  Close(id, request);
}

void KvCall::Close(uint64_t id, Request& request) {
  if (request.stage != Stage::kStuck) {
    requests_.erase(uint64_t{id});
    return;
  }
  request.answered = true;
  request.bytes = {};
  request.follower_read.reset();
}

}  // namespace sidecar
