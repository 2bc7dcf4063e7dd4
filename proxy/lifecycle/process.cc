#include "proxy/lifecycle/process.h"

#include <csignal>

#include "proxy/admin/routes.h"
#include "proxy/lifecycle/certificate_watch.h"
#include "proxy/lifecycle/handover.h"
#include "proxy/lifecycle/signals.h"
#include "proxy/lifecycle/successor.h"
#include "proxy/log.h"
#include "proxy/service_manager.h"
#include "proxy/transport/socket_address.h"
#include "proxy/units.h"
#include "proxy/version.h"

namespace sidecar {
namespace {

constexpr Duration kPollPeriod = 20ms;

// What only one sidecar can have at a time.
struct Holdings {
  std::optional<Takeover> takeover;
  StateDir state;
  InheritedSockets inherited;
  Fd pd_listening;
  Fd admin_listening;
  PortMap saved;
};

absl::StatusOr<Holdings> LockOrTakeOver(const Options& options) {
  absl::StatusOr<StateDir> state = StateDir::Open(options.state_dir);
  if (state.ok()) return Holdings{.state = *std::move(state)};
  if (!options.take_over || !absl::IsAlreadyExists(state.status())) return state.status();
  absl::StatusOr<Takeover> takeover = Takeover::Begin(options);
  if (!takeover.ok()) return takeover.status();
  Holdings holdings{.state = takeover->TakeState(options),
                    .inherited = std::move(takeover->listeners())};
  holdings.takeover = *std::move(takeover);
  return holdings;
}

absl::StatusOr<Holdings> Acquire(const Options& options) {
  absl::StatusOr<Holdings> holdings = LockOrTakeOver(options);
  if (!holdings.ok()) return holdings;
  for (Fd& kept : TakeKeptSockets()) holdings->inherited.Add(std::move(kept), /*orphaned=*/true);
  for (const auto& [address, listening] : {std::pair{&options.listen, &holdings->pd_listening},
                                           {&options.admin, &holdings->admin_listening}}) {
    absl::StatusOr<Fd> socket = holdings->inherited.TakeOrListen(*address);
    if (!socket.ok()) return socket.status();
    *listening = *std::move(socket);
  }
  if (options.reset_state) {
    if (absl::Status status = holdings->state.SetAside(); !status.ok()) return status;
  }
  absl::StatusOr<PortMap> saved = holdings->state.Load();
  if (!saved.ok()) return saved.status();
  holdings->saved = *std::move(saved);
  return holdings;
}

class Process {
 public:
  Process(Launch launch, Holdings& holdings)
      : options_(std::move(launch.options)),
        reload_(std::move(launch.reload)),
        state_(std::move(holdings.state)),
        successor_(loop_, std::move(launch.arguments)),
        control_(loop_, options_, state_, holdings.saved.cluster, std::move(holdings.pd_listening)),
        admin_(loop_, std::move(holdings.admin_listening), AdminRoutesOf(control_)) {
    Apply(launch.credentials);
  }

  absl::Status Start(Holdings holdings);
  absl::Status Run();

 private:
  void Apply(const Credentials::Shared& credentials);
  void OnSignal(int signal);
  void Reload();
  void OnHandedOver();
  void Drain();
  void CheckDrained();
  void AnnounceReadiness();
  void FeedWatchdog();

  Options options_;
  decltype(Launch::reload) reload_;
  StateDir state_;
  Loop loop_;
  Successor successor_;
  ControlLoop control_;
  AdminServer admin_;
  CertificateWatch certificates_{control_, options_};
  std::optional<HandoverDesk> handover_;
  SignalWatch signals_{loop_, [this](int signal) { OnSignal(signal); }};
  Timer readiness_{loop_, [this] { AnnounceReadiness(); }};
  Timer watchdog_{loop_, [this] { FeedWatchdog(); }};
  Timer drained_{loop_, [this] { CheckDrained(); }};
  Instant drain_ends_ = kNever;
  bool told_to_stop_ = false;
};

absl::Status Process::Start(Holdings holdings) {
  absl::Status status = control_.Restore(std::move(holdings.saved), holdings.inherited);
  if (status.ok() && holdings.takeover) status = holdings.takeover->Commit(control_, options_);
  if (!status.ok()) return status;
  holdings.inherited.DismissOrphans();
  control_.KeepListenersAcrossRestarts();

  absl::StatusOr<Fd> listening =
      holdings.takeover ? holdings.takeover->TakeHandoverSocket() : ListenForSuccessor(state_.fd());
  if (listening.ok()) {
    handover_.emplace(HandoverDesk::Parts{control_, options_, state_, admin_.fd()},
                      *std::move(listening), [this] { OnHandedOver(); });
  } else {
    spdlog::warn("an upgrade in place will not work: {}", MessageOf(listening.status()));
  }
  return absl::OkStatus();
}

absl::Status Process::Run() {
  AnnounceReadiness();
  if (WatchdogTimeout() > 0s) FeedWatchdog();
  loop_.Run();
  spdlog::info("stopping");
  RemoveHandoverSocket(state_.fd());  // Unless it is the successor's by now.
  return control_.outcome();
}

void Process::Apply(const Credentials::Shared& credentials) {
  control_.Apply(options_);
  certificates_.Use(credentials);
  admin_.SetAccess(
      {.only_on_loopback = IsLoopback(options_.admin.host), .open_to_all = options_.remote_admin});
}

void Process::OnSignal(int signal) {
  if (signal == SIGTERM || signal == SIGINT) {
    if (std::exchange(told_to_stop_, true)) loop_.Stop();
    if (control_.draining()) return;
    NotifyServiceManager("STOPPING=1");
    if (handover_) handover_->Close();
    successor_.Kill();
    Drain();
  } else if (control_.draining()) {
    spdlog::warn("ignoring signal {} while draining", signal);
  } else if (signal == SIGHUP) {
    Reload();
  } else {
    successor_.Start();
  }
}

void Process::Reload() {
  NotifyReloading();
  // The successor may have read the file already, and the change would end with this process.
  absl::StatusOr<Options> options =
      successor_.starting() || control_.frozen()
          ? absl::AbortedError("an upgrade is under way; reload the new process")
          : reload_(options_);
  const absl::StatusOr<Credentials::Shared> credentials =
      options.ok() ? Credentials::Load(*options) : options.status();
  if (credentials.ok()) {
    // An unrelated reload must not undo a switch that an operator has made through the API.
    const Mode configured_before = std::exchange(options_, *std::move(options)).mode;
    SetUpLog(options_.log);
    if (options_.mode != configured_before) control_.SetMode(options_.mode);
    Apply(*credentials);
    spdlog::info("reloaded the settings");
  } else {
    spdlog::error("reload refused, and nothing changed: {}", MessageOf(credentials.status()));
  }
  control_.metrics().CountReload(Reloaded::kConfig, credentials.ok());
  AnnounceReadiness();
}

void Process::OnHandedOver() {
  successor_.Forget();
  watchdog_.Cancel();
  admin_.StopAccepting();
  state_.Release();
  Drain();
}

void Process::Drain() {
  spdlog::info("draining {} connections, for {} at most", control_.workers().connections(),
               DurationText(options_.drain_timeout));
  readiness_.Cancel();
  drain_ends_ = loop_.Now() + options_.drain_timeout;
  control_.Drain(options_.drain_timeout);
  CheckDrained();
}

void Process::CheckDrained() {
  const size_t left = control_.workers().connections();
  if (left > 0 && loop_.Now() < drain_ends_) {
    drained_.FireIn(kPollPeriod);
    return;
  }
  if (left > 0) spdlog::warn("drain-timeout has passed: closing {} connections", left);
  loop_.Stop();
}

void Process::AnnounceReadiness() {
  if (control_.Readiness().ok()) {
    NotifyServiceManager("READY=1");
  } else {
    readiness_.FireIn(kPollPeriod);
  }
}

void Process::FeedWatchdog() {
  if (control_.workers().AnsweredLastPing()) NotifyServiceManager("WATCHDOG=1");
  watchdog_.FireIn(WatchdogTimeout() / 3);
}

}  // namespace

absl::Status RunSidecar(Launch launch) {
  absl::StatusOr<Holdings> holdings = Acquire(launch.options);
  if (!holdings.ok()) return holdings.status();
  Options& options = launch.options;
  spdlog::info("tikv-sidecar {} in {} mode: PD for clients on {}{}, admin on {}, state in {}",
               kVersion, NameOf(options.mode), options.advertised().ToString(),
               options.tls.for_clients() ? " with mutual TLS" : "", options.admin.ToString(),
               Printable(options.state_dir.string()));
  if (const auto member = holdings->takeover ? holdings->takeover->pd_member() : std::nullopt) {
    options.pd.insert(options.pd.begin(), *member);
  }
  Process process(std::move(launch), *holdings);
  if (absl::Status status = process.Start(*std::move(holdings)); !status.ok()) return status;
  return process.Run();
}

}  // namespace sidecar
