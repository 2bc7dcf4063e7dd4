#include "tests/unit/policy_callers.h"

namespace sidecar::simulated {
namespace {

constexpr std::array<std::string_view, 7> kMethods = {
    "RawGet", "KvGet", "KvGet", "RawScan", "RawPut", "KvCommit", "KvPessimisticLock"};

// Each store could be tried once on hearsay, and once more on proof.
constexpr int kMostHintsWithoutNews = 2 * kStores;

}  // namespace

Caller::Caller(World& world, std::vector<StoreId>& cache, Duration think_time)
    : world_(world), cache_(cache), think_time_(think_time) {
  world_.After(world_.RandomUpTo(think_time_), [this] { BeginOperation(); });
}

void Caller::BeginOperation() {
  idle_ = stopped_;
  if (idle_) return;
  region_ = world_.Random(world_.regions()) + 1;
  command_ = FindCommand(kMethods.at(world_.Random(kMethods.size())));
  hints_in_unchanged_world_ = 0;
  Attempt();
}

void Caller::Attempt() {
  StoreId& cached = cache_.at(region_);
  if (cached == 0) cached = world_.LookUp(region_);
  if (cached == 0) {
    Retry(500ms, 0);
    return;
  }
  store_ = cached;
  sends_ = 0;
  left_alone_in_ = kLongAgo;
  follower_may_serve_ = command_->timestamp_field != 0;
  const Duration patience = world_.Random(2) == 0 ? 2s : 30s;
  deadline_ = world_.now() + patience;
  During(patience, [this] { Retry(100ms, 0); });
  if (IsServing(store_status().state)) {
    Send();
  } else {
    Ask(Stage::kUnsent);
  }
}

void Caller::Send() {
  world_.Require(++sends_ == 1 || command_->is_read(), "the sidecar sends a write once");
  sent_at_ = world_.now();
  const Treatment treatment = world_.Treat(store_, region_, command_->is_read());
  if (treatment.kind == Treatment::kIgnores) {
    During(kOverdue, [this] { Watch(); });
  } else {
    During(treatment.delay, [this, treatment] { OnTreated(treatment); });
  }
}

void Caller::Watch() {
  Report(Signal::kOverdue);
  const StoreStatus status = store_status();
  if (!IsServing(status.state) && ticket_ == 0 && left_alone_in_ != status.since)
    Ask(Stage::kStuck);
  During(kOverdue, [this] { Watch(); });
}

void Caller::Ask(Stage stage) {
  const bool kept =
      command_->is_read() || (stage == Stage::kUnsent && store_status().state != StoreState::kDown);
  ticket_ = world_.Ask(
      {store_, region_, command_, stage, deadline_, kept && sends_ < 2, follower_may_serve_},
      [this, stage, attempt = attempt_](const Verdict& verdict) {
        if (attempt == attempt_) OnVerdict(stage, verdict);
      });
}

void Caller::OnTreated(const Treatment& treatment) {
  if (treatment.kind == Treatment::kRefuses) {
    Report(Signal::kTransportFailed);
    Ask(Stage::kBounced);
    return;
  }
  const Reply& reply = treatment.reply;
  if (const auto signal = SignalOf(*command_, reply)) Report(*signal);
  if (reply.kind == ReplyKind::kServed) {
    Succeed();
  } else if (reply.kind == ReplyKind::kBusyNoWait) {
    Ask(Stage::kRejected);
  } else {
    world_.router().OnLeadershipDenied(region_, store_);
    Retry(reply.leader ? 0ms : 50ms, reply.leader ? reply.leader->store : 0);
  }
}

void Caller::OnVerdict(Stage stage, const Verdict& verdict) {
  ticket_ = 0;
  switch (verdict.action) {
    case Action::kForward:
      Send();
      break;
    case Action::kPassOn:
      left_alone_in_ = store_status().since;
      if (stage == Stage::kRejected) Retry(1500ms, store_);
      break;
    case Action::kHint:
      OnHint(verdict.peer.store);
      break;
    case Action::kFollowerRead:
      follower_may_serve_ = false;
      if (world_.Treat(verdict.peer.store, 0, true).reply.kind == ReplyKind::kNoSuchRegion) {
        Succeed();
      } else {
        Ask(stage);
      }
      break;
    default:
      Retry(100ms, 0);
  }
}

void Caller::OnHint(StoreId leader) {
  if (std::exchange(changes_seen_, world_.changes()) != world_.changes())
    hints_in_unchanged_world_ = 0;
  world_.Require(++hints_in_unchanged_world_ <= kMostHintsWithoutNews, "hints form no cycle");
  Retry(0ms, leader);
}

void Caller::Retry(Duration sleep, StoreId next_store) {
  EndAttempt();
  if (sleep > 0ms) hints_in_unchanged_world_ = 0;
  cache_.at(region_) = next_store;
  During(sleep + 100us, [this] { Attempt(); });
}

void Caller::Succeed() {
  EndAttempt();
  ++operations_;
  During(world_.RandomUpTo(2 * think_time_), [this] { BeginOperation(); });
}

void Caller::EndAttempt() {
  ++attempt_;
  if (ticket_ != 0) world_.Withdraw(std::exchange(ticket_, 0));
}

void Caller::Report(Signal signal) {
  world_.router().OnEvidence(store_, {signal, sent_at_, {{.region = region_}}}, world_.now());
}

void Caller::During(Duration delay, absl::AnyInvocable<void()> event) {
  world_.After(delay, [this, attempt = attempt_, event = std::move(event)]() mutable {
    if (attempt == attempt_) event();
  });
}

}  // namespace sidecar::simulated
