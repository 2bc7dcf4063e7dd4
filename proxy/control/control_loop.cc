#include "proxy/control/control_loop.h"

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
      metrics_(options.workers),
      pd_(loop_, rpc_, options.pd, saved, *this),
      directory_(loop_, options, state, saved, *this),
      captures_(loop_, pd_, metrics_, journal_, options.ghost_rule),
      workers_(options, *this),
      steering_(options.mode,
                {loop_, rpc_, pd_, directory_, refresher_, workers_, metrics_, journal_, history_}),
      release_(loop_, workers_, /*may_have_clients=*/!saved.stores.empty()),
      pd_listening_(std::move(pd_listening)) {
  captures_.With([&](CaptureRegistry& registry, Instant now) {
    registry.SetEnforcing(options.mode == Mode::kEnforce, now);
  });
}

void ControlLoop::Apply(const Options& options) {
  pd_.SetSeeds(options.pd);
  captures_.With(
      [&](CaptureRegistry& registry, Instant /*now*/) { registry.SetRule(options.ghost_rule); });
  SetBufferLimit(options.max_buffered_bytes);
}

void ControlLoop::SetNetwork(std::shared_ptr<const Network> network) {
  workers_.Update(network);
  loop_.set_network(std::move(network));
}

void ControlLoop::SetMode(Mode mode) {
  if (mode == steering_.mode()) return;
  spdlog::info("mode: {} -> {}{}", NameOf(steering_.mode()), NameOf(mode),
               mode == Mode::kPassthrough ? ", which ends all pins" : "");
  steering_.SetMode(mode);
  on_change_();
  captures_.With([&](CaptureRegistry& registry, Instant now) {
    registry.SetEnforcing(mode == Mode::kEnforce, now);
  });
}

void ControlLoop::PinStore(StoreId store, Pin::As as, Duration length) {
  const bool pinned = as != Pin::As::kNone;
  spdlog::info(
      "store {}: {}", store,
      pinned ? fmt::format("pinned as {} for {}", NameOf(as), DurationText(length)) : "unpinned");
  steering_.Feed([&](Router& router, Instant now) {
    router.SetPin(store, {as, pinned ? now + length : kNever}, now);
  });
  on_change_();
}

absl::Status ControlLoop::SetReleased(bool released) {
  absl::Status status = release_.Set(released, *loop_.network());
  on_change_();
  return status;
}

void ControlLoop::Drain(Duration patience) {
  draining_ = true;
  pd_listener_.reset();
  pd_listening_ = Fd();
  directory_.CloseListeners();
  workers_.Drain(patience);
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

std::string ControlLoop::RenderMetrics() {
  size_t subscriptions = 0;
  for (const FeedSummary& feed : feeds_.Feeds()) subscriptions += feed.subscriptions;
  return metrics_.Render({.held_requests = steering_.router().held_requests(),
                          .client_connections = workers_.connections(),
                          .subscriptions = subscriptions,
                          .pd_reachable = pd_.view().problem.empty(),
                          .budgets = steering_.router().budget_shares(loop_.Now())});
}

template <typename Event>
void ControlLoop::PostToRouter(Event event) {
  loop_.Post([this, event = std::move(event)] { steering_.Feed(event); });
}

void ControlLoop::Ask(Ticket ticket, const Question& question) {
  PostToRouter([=](Router& router, Instant now) {
    if (router.held_requests() >= kMaxHeldRequests) {
      static ThrottledWarning warning;
      warning.Log(
          fmt::format("at the limit of {} held requests; further ones do not wait for a leader",
                      kMaxHeldRequests));
    }
    router.Ask(ticket, question, now);
  });
}

void ControlLoop::Withdraw(Ticket ticket) {
  PostToRouter([=](Router& router, Instant /*now*/) { router.Withdraw(ticket); });
}

void ControlLoop::Observe(const Question& question) {
  loop_.TryPost([this, question] { steering_.Observe(question); });
}

void ControlLoop::ReportVerdict(const Question& question, const Verdict& verdict) {
  loop_.TryPost([this, question, verdict] { steering_.Record(question, verdict); });
}

void ControlLoop::Report(StoreId store, const Evidence& evidence) {
  PostToRouter([=](Router& router, Instant now) { router.OnEvidence(store, evidence, now); });
}

// A denial that is dropped is made again when the client next meets that store.
void ControlLoop::ReportNotLeader(RegionId region, StoreId store) {
  loop_.TryPost([this, region, store] {
    steering_.Feed(
        [&](Router& router, Instant /*now*/) { router.OnLeadershipDenied(region, store); });
  });
}

void ControlLoop::ReportRegions(RegionAnswer kind, std::string answer) {
  constexpr size_t kCostOfTask = 256;
  const size_t cost = answer.size() + kCostOfTask;
  if (overheard_bytes_ + cost > kMaxOverheardBacklogBytes) return;
  overheard_bytes_ += cost;
  loop_.Post([this, kind, cost, answer = std::move(answer)] {
    overheard_bytes_ -= cost;
    const absl::StatusOr<RegionPage> page = ParseRegions(kind, answer, pd_.view().cluster);
    if (!page.ok()) return;
    steering_.Feed(
        [&](Router& router, Instant now) { router.OnPdAnswerOverheard(page->regions, now); });
  });
}

void ControlLoop::ReportMembers(MembersAnswer answer) {
  loop_.TryPost([this, answer = std::move(answer)] { pd_.OnOverheard(answer); });
}

void ControlLoop::ReportPdTrouble() {
  loop_.TryPost([this] { pd_.OnTrouble(); });
}

void ControlLoop::AdmitStores(std::vector<StoreRecord> stores, OnAdmitted on_admitted) {
  loop_.Post([this, stores = std::move(stores), on_admitted = std::move(on_admitted)]() mutable {
    directory_.Admit(pd_.view().cluster, std::move(stores), std::move(on_admitted));
  });
}

void ControlLoop::OnPdChanged(const PdView& view, bool new_route) {
  workers_.Update(view);
  captures_.With([&](CaptureRegistry& registry, Instant now) {
    registry.leases().SetEtcdReachable(view.etcd_reachable, now);
  });
  if (new_route && view.problem.empty()) refresher_.Hurry();
  // Until the first look for PD has ended, clients wait in the backlog rather than be turned away.
  if (pd_listening_.valid()) {
    pd_listener_.emplace(loop_, std::move(pd_listening_),
                         [this](Fd client) { workers_.ServePd(std::move(client)); });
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

void ControlLoop::OnStoreListed(StoreId id, const StoreDirectory::Store& store) {
  steering_.OnStoreListed(id, store);
}

void ControlLoop::OnStoreConnection(StoreId id, Fd client) {
  workers_.ServeStore(id, std::move(client));
}

}  // namespace sidecar
