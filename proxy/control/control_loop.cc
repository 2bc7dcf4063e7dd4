#include "proxy/control/control_loop.h"

#include <csignal>

#include "proxy/admin/pages.h"
#include "proxy/log.h"
#include "proxy/version.h"

namespace sidecar {
namespace {

// Past this, region answers go unread until the control loop has caught up.
constexpr size_t kMaxOverheardBacklogBytes = size_t{32} << 20U;

EventHandle StopOn(int signal, Loop& loop) {
  EventHandle handle(evsignal_new(
      loop.base(), signal,
      [](evutil_socket_t, int16_t, void* running) { static_cast<Loop*>(running)->Stop(); }, &loop));
  event_add(handle.get(), nullptr);
  return handle;
}

}  // namespace

absl::Status RunSidecar(const Options& options) {
  absl::StatusOr<StateDir> state = StateDir::Open(options.state_dir);
  if (!state.ok()) return state.status();
  absl::StatusOr<Fd> pd_listening = Listen(options.listen);
  if (!pd_listening.ok()) return pd_listening.status();
  absl::StatusOr<Fd> admin_listening = Listen(options.admin);
  if (!admin_listening.ok()) return admin_listening.status();
  if (options.reset_state) {
    if (absl::Status status = state->SetAside(); !status.ok()) return status;
  }
  absl::StatusOr<PortMap> saved = state->Load();
  if (!saved.ok()) return saved.status();

  spdlog::info("tikv-sidecar {} in {} mode: PD for clients on {}, admin on {}, state in {}",
               kVersion, NameOf(options.mode), options.listen.ToString(), options.admin.ToString(),
               Printable(options.state_dir.string()));
  ControlLoop control(options, *std::move(state), saved->cluster);
  return control.Run(*std::move(saved), *std::move(pd_listening), *std::move(admin_listening));
}

ControlLoop::ControlLoop(const Options& options, StateDir state, ClusterId cluster)
    : metrics_(options.mode),
      pd_(loop_, rpc_, options.pd, cluster, *this),
      directory_(loop_, options, std::move(state), *this),
      captures_(loop_, pd_, metrics_, options.ghost_rule),
      workers_(options, *this),
      steering_(options.mode,
                {loop_, rpc_, pd_, directory_, refresher_, workers_, metrics_, journal_}) {}

absl::Status ControlLoop::Run(PortMap saved, Fd pd_listening, Fd admin_listening) {
  const std::array signals = {StopOn(SIGTERM, loop_), StopOn(SIGINT, loop_)};
  if (absl::Status status = directory_.Restore(std::move(saved)); !status.ok()) return status;
  pd_listening_ = std::move(pd_listening);
  const AdminServer admin(loop_, std::move(admin_listening), AdminRoutes());
  loop_.Run();
  spdlog::info("stopping");
  return outcome_;
}

template <typename Event>
void ControlLoop::PostToRouter(Event event) {
  loop_.Post([this, event = std::move(event)] { steering_.Feed(event); });
}

void ControlLoop::Ask(Ticket ticket, const Question& question) {
  PostToRouter([=](Router& router, Instant now) { router.Ask(ticket, question, now); });
}

void ControlLoop::Withdraw(Ticket ticket) {
  PostToRouter([=](Router& router, Instant /*now*/) { router.Withdraw(ticket); });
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
    on_admitted(directory_.Admit(pd_.view().cluster, stores));
  });
}

void ControlLoop::OnPdChanged(const PdView& view, bool new_route) {
  workers_.Update(view);
  if (new_route && view.problem.empty()) refresher_.Hurry();
  // Until the first look for PD has ended, clients wait in the backlog rather than be turned away.
  if (!pd_listener_) {
    pd_listener_.emplace(loop_, std::move(pd_listening_),
                         [this](Fd client) { workers_.ServePd(std::move(client)); });
  }
}

void ControlLoop::OnOtherCluster(ClusterId other) {
  outcome_ =
      absl::FailedPreconditionError(fmt::format("--pd leads to cluster {}, but {} belongs to "
                                                "another. Correct --pd or --state-dir, or stop the "
                                                "clients and start with --reset-state",
                                                other, directory_.state().file().string()));
  loop_.Stop();
}

void ControlLoop::OnStoreListed(StoreId id, const StoreDirectory::Store& store) {
  steering_.OnStoreListed(id, store);
}

void ControlLoop::OnStoreConnection(StoreId id, Fd client) {
  workers_.ServeStore(id, std::move(client));
}

AdminServer::Routes ControlLoop::AdminRoutes() {
  AdminServer::Routes routes;
  routes["/healthz"] = [] { return Page{.body = "ok\n"}; };
  routes["/readyz"] = [this] { return Readiness(); };
  routes["/metrics"] = [this] {
    size_t subscriptions = 0;
    for (const FeedSummary& feed : feeds_.Feeds()) subscriptions += feed.subscriptions;
    return Page{.content_type = "text/plain; version=0.0.4; charset=utf-8",
                .body = metrics_.Render({.held_requests = steering_.held_requests(),
                                         .client_connections = workers_.connections(),
                                         .subscriptions = subscriptions,
                                         .pd_reachable = pd_.view().problem.empty()})};
  };
  routes["/v1/stores"] = [this] { return StoresPage(directory_, steering_); };
  routes["/v1/feeds"] = [this] { return FeedsPage(feeds_); };
  routes["/v1/captures"] = [this] { return CapturesPage(captures_); };
  routes["/v1/interventions"] = [this] { return InterventionsPage(journal_); };
  return routes;
}

// It stays ready through a PD outage, since a client with a warm cache can still be served.
Page ControlLoop::Readiness() const {
  const bool restored = !directory_.stores().empty() && pd_listener_.has_value();
  if (refresher_.ever_succeeded() || restored) return {.body = "ok\n"};
  std::string cause = pd_.view().problem;
  if (cause.empty()) {
    const auto& outcome = refresher_.outcome();
    cause = outcome ? Printable(MessageOf(*outcome)) : "it has not listed the stores yet";
  }
  return {.status = HTTP_SERVUNAVAIL, .body = "waiting for PD: " + cause + "\n"};
}

}  // namespace sidecar
