#include "proxy/control/control_loop.h"

#include <nlohmann/json.hpp>

#include "proxy/log.h"
#include "proxy/units.h"

namespace sidecar {
namespace {

// Past this, region answers go unread until the control loop has caught up.
constexpr size_t kMaxOverheardBacklogBytes = size_t{32} << 20U;

}  // namespace

ControlLoop::ControlLoop(Loop& loop, const Options& options, const StateDir& state,
                         const PortMap& saved, Fd pd_listening, Task on_change)
    : loop_(loop),
      state_(state),
      listen_(options.listen),
      on_change_(std::move(on_change)),
      pd_(loop_, rpc_, options.pd, saved, *this),
      directory_(loop_, options, state, saved, *this),
      captures_(loop_, pd_, metrics_, journal_, options.ghost_rule),
      steering_({loop_, rpc_, pd_, directory_, refresher_, workers_, metrics_, history_, journal_,
                 witness_}),
      workers_(options, {*this, feeds_, captures_}),
      release_(loop_, workers_, /*may_have_clients=*/!saved.stores.empty()),
      pd_listening_(std::move(pd_listening)) {
  metrics_.pd.traffic = workers_.pd_traffic();
  ApplyMode(options.mode);
}

void ControlLoop::Restore(InheritedSockets& inherited) {
  witness_.Restore(state_.LoadIncidents());
  directory_.Restore(inherited);
}

void ControlLoop::Freeze(Task on_frozen) {
  witness_.LookAtAll();
  witness_.Save();
  directory_.Freeze(std::move(on_frozen));
}

const std::vector<Incident>& ControlLoop::ReadIncidents() {
  witness_.LookAtAll();
  return witness_.incidents().all();
}

void ControlLoop::Apply(const Options& options) {
  pd_.SetSeeds(options.pd);
  steering_.TellStores().SetCures(options.cures, loop_.Now());
  captures_.With(
      [&](CaptureRegistry& registry, Instant /*now*/) { registry.SetRule(options.ghost_rule); });
  SetBufferLimit(options.max_buffered_bytes);
}

void ControlLoop::SetNetwork(std::shared_ptr<const Network> network) {
  workers_.Tell([network](Worker& worker) { worker.loop().set_network(network); });
  loop_.set_network(std::move(network));
}

void ControlLoop::SetMode(Mode mode) {
  if (mode == stores().mode()) return;
  spdlog::info("mode: {} -> {}{}", NameOf(stores().mode()), NameOf(mode),
               mode == Mode::kPassthrough ? ", which ends all pins" : "");
  ApplyMode(mode);
  on_change_();
}

void ControlLoop::ApplyMode(Mode mode) {
  metrics_.mode = mode;
  steering_.TellStores().SetMode(mode, loop_.Now());
  captures_.With(
      [&](CaptureRegistry& registry, Instant now) { registry.SetEnforcing(Enforces(mode), now); });
  PublishPd();
}

void ControlLoop::PublishPd() {
  PdView view = pd_.view();
  view.inspected = Inspects(stores().mode());
  view.enforced = Enforces(stores().mode());
  workers_.Tell([view](Worker& worker) { worker.pd().Update(view); });
}

void ControlLoop::PinStore(StoreId store, Pin::As as, Duration length) {
  const bool pinned = as != Pin::As::kNone;
  const LogFields fields(Json::object({{"store", store}}));
  spdlog::info(
      "store {}: {}", store,
      pinned ? fmt::format("pinned as {} for {}", NameOf(as), DurationText(length)) : "unpinned");
  steering_.TellStores().SetPin(store, {as, pinned ? loop_.Now() + length : kNever}, loop_.Now());
  on_change_();
}

absl::Status ControlLoop::SetReleased(bool released) {
  absl::Status status = release_.Set(released, *loop_.network());
  on_change_();
  return status;
}

void ControlLoop::Drain(Duration patience) {
  draining_ = true;
  directory_.Freeze([] {});
  pd_listener_.reset();
  pd_listening_ = Fd();
  directory_.CloseListeners();
  workers_.Tell([patience](Worker& worker) {
    worker.ForEachService([&](Service& service) { service.Drain(patience); });
  });
}

std::vector<int> ControlLoop::ListeningSockets() const {
  std::vector<int> sockets = {pd_listener_ ? pd_listener_->fd() : pd_listening_.get()};
  for (const auto& [id, store] : directory_.stores()) {
    if (store.listener) sockets.push_back(store.listener->fd());
  }
  return sockets;
}

// It stays ready through a PD outage, since a client with a warm cache can still be served.
absl::Status ControlLoop::Readiness() const {
  if (draining_) return absl::UnavailableError("draining");
  const bool restored = !directory_.stores().empty() && pd_listener_.has_value();
  if (refresher_.ever_succeeded() || restored) return absl::OkStatus();
  std::string cause = pd_.view().problem;
  if (cause.empty()) {
    const auto& outcome = refresher_.outcome();
    cause = outcome ? Printable(MessageOf(*outcome)) : "it has not listed the stores yet";
  }
  return absl::UnavailableError("waiting for PD: " + cause);
}

Metrics ControlLoop::ReadMetrics() {
  Metrics metrics = metrics_;
  metrics.held_requests = held_requests;
  metrics.client_connections = workers_.connections();
  for (const FeedSummary& feed : feeds_.Feeds()) metrics.subscriptions += feed.subscriptions;
  metrics.pd_reachable = pd_.view().problem.empty();
  metrics.budgets_left = {
      {"follower_reads", workers_.follower_reads_left()},
      {"pd_lookups", steering_.finder().pd_lookups().share_left(loop_.Now())},
      {"replica_lookups", steering_.finder().replica_lookups().share_left(loop_.Now())}};
  return metrics;
}

bool ControlLoop::Ask(Ticket ticket, const Question& question) {
  return loop_.TryPost(
      [this, ticket, question] { steering_.TellLeaders().Ask(ticket, question, loop_.Now()); });
}

void ControlLoop::Record(const Intervention& intervention) {
  loop_.TryPost([this, intervention] { steering_.AddToJournal(intervention); });
}

void ControlLoop::Report(StoreId store, const Evidence& evidence) {
  loop_.TryPost(
      [this, store, evidence] { steering_.TellStores().OnEvidence(store, evidence, loop_.Now()); });
}

void ControlLoop::ReportLatency(StoreId store, const LatencySample& sample) {
  loop_.TryPost(
      [this, store, sample] { steering_.TellStores().OnLatency(store, sample, loop_.Now()); });
}

void ControlLoop::ReportSlowScore(StoreId store, uint64_t score) {
  loop_.TryPost(
      [this, store, score] { steering_.TellStores().OnSlowScore(store, score, loop_.Now()); });
}

void ControlLoop::ReportLeaderLeft() {
  loop_.TryPost([this] { steering_.TellStores().OnLeaderLeft(loop_.Now()); });
}

void ControlLoop::ReportRegions(RegionAnswer kind, std::string answer) {
  constexpr size_t kCostOfTask = 256;
  const size_t cost = answer.size() + kCostOfTask;
  if (overheard_bytes_ + cost > kMaxOverheardBacklogBytes) return;
  overheard_bytes_ += cost;
  loop_.Post([this, kind, cost, answer = std::move(answer)] {
    overheard_bytes_ -= cost;
    const absl::StatusOr<RegionPage> page = ParseRegions(kind, answer, pd_.view().cluster);
    if (page.ok()) steering_.TellLeaders().OnPdAnswerOverheard(page->regions, loop_.Now());
  });
}

void ControlLoop::ReportMembers(MembersAnswer answer) {
  loop_.TryPost([this, answer = std::move(answer)] { pd_.OnOverheard(answer); });
}

void ControlLoop::ReportPdTrouble() {
  loop_.TryPost([this] { pd_.OnTrouble(); });
}

bool ControlLoop::AdmitStores(std::vector<StoreRecord> stores, OnAdmitted on_admitted) {
  return loop_.TryPost(
      [this, stores = std::move(stores), on_admitted = std::move(on_admitted)]() mutable {
        directory_.Admit(pd_.view().cluster, std::move(stores), std::move(on_admitted));
      });
}

void ControlLoop::OnPdChanged(const PdView& view, bool new_route) {
  PublishPd();
  captures_.With([&](CaptureRegistry& registry, Instant now) {
    registry.leases().SetEtcdReachable(view.etcd_reachable, now);
  });
  if (new_route && view.problem.empty()) refresher_.Hurry();
  // Until the first look for PD has ended, clients wait in the backlog rather than be turned away.
  if (pd_listening_.valid()) {
    pd_listener_.emplace(loop_, std::move(pd_listening_),
                         [this](Fd client) { workers_.Serve(0, std::move(client)); });
    on_change_();
  }
}

void ControlLoop::OnPdMembers(ClusterId cluster, const std::vector<Address>& members) {
  directory_.RememberPdMembers(cluster, members);
}

void ControlLoop::OnOtherCluster(ClusterId other) {
  outcome_ =
      absl::FailedPreconditionError(fmt::format("--pd leads to cluster {}, but {} belongs to "
                                                "another. Correct --pd or --state-dir, or stop the "
                                                "clients and start with --reset-state",
                                                other, state_.file().string()));
  loop_.Stop();
}

}  // namespace sidecar
