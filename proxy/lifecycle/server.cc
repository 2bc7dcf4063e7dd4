#include "proxy/lifecycle/server.h"

#include <malloc.h>

#include "proxy/admin/routes.h"
#include "proxy/control/cluster_identity.h"
#include "proxy/lifecycle/certificate_watch.h"
#include "proxy/lifecycle/memo.h"
#include "proxy/lifecycle/signals.h"
#include "proxy/log.h"
#include "proxy/transport/socket_address.h"
#include "proxy/units.h"
#include "proxy/version.h"

namespace sidecar {
namespace {

constexpr Duration kDrainPollPeriod = 20ms;
constexpr Duration kHeartbeatPeriod = 1s;
constexpr Duration kTrimPeriod = 5s;

// What only one sidecar can have at a time.
struct Holdings {
  StateDir state;
  InheritedSockets inherited;
  Fd pd_listening;
  Fd admin_listening;
  PortMap saved;
};

absl::StatusOr<Holdings> Acquire(const Options& options, Estate& estate) {
  if (absl::Status status = CheckTerms(estate.memo, options); !status.ok()) return status;
  Holdings holdings{StateDir(options.state_dir, std::move(estate.lock)),
                    InheritedSockets(std::move(estate.listeners))};
  for (const auto& [address, listening] : {std::pair{&options.listen, &holdings.pd_listening},
                                           {&options.admin, &holdings.admin_listening}}) {
    absl::StatusOr<Fd> socket = holdings.inherited.TakeOrListen(*address);
    if (!socket.ok()) return socket.status();
    *listening = *std::move(socket);
  }
  if (options.reset_state) {
    if (absl::Status status = holdings.state.SetAside(); !status.ok()) return status;
  }
  absl::StatusOr<PortMap> saved = holdings.state.Load();
  if (!saved.ok()) return saved.status();
  holdings.saved = *std::move(saved);
  return holdings;
}

class Server {
 public:
  Server(Launch launch, Holdings holdings, SupervisorLink& supervisor)
      : launch_(std::move(launch)),
        supervisor_(supervisor),
        state_(std::move(holdings.state)),
        control_(loop_, options_, state_, holdings.saved, std::move(holdings.pd_listening),
                 [this] { ReportSoon(); }),
        admin_(control_, {options_, [this] { return AskForReload(); }},
               std::move(holdings.admin_listening)) {
    if (launch_.after_crash) RecallOrigins(supervisor_.estate().memo, options_);
    Apply(launch_.credentials);
    control_.Restore(holdings.inherited);
    ApplyMemo(supervisor_.estate().memo, control_, options_);
  }

  absl::Status Run();

 private:
  void Apply(const Credentials::Shared& credentials);
  void Obey(const std::string& order);
  // Returns the number of reloads that will have ended once this one has.
  uint64_t AskForReload();
  void Reload();
  void FinishReload(absl::StatusOr<std::pair<Options, Credentials::Shared>> read);
  void Drain();
  void CheckDrained();
  void Report(const char* event);
  void ReportSoon();
  void Beat();
  void Trim();

  Launch launch_;
  Options& options_ = launch_.options;
  SupervisorLink& supervisor_;
  StateDir state_;
  Loop loop_;
  bool estate_changed_ = true;
  Deferred report_{loop_, [this] { Report("changed"); }};
  ControlLoop control_;
  Admin admin_;
  Background chores_{loop_};
  CertificateWatch certificates_{control_, options_, chores_};
  int reloads_asked_ = 0;
  SignalWatch signals_{loop_, [this](int signal) {
                         supervisor_.Tell({{"event", "signal"}, {"signal", signal}});
                       }};
  ReadWatch orders_{loop_, supervisor_.fd(), [this] { Obey(supervisor_.NextOrder()); }};
  Timer heartbeat_{loop_, [this] { Beat(); }};
  Timer trim_{loop_, [this] { Trim(); }};
  Timer drained_{loop_, [this] { CheckDrained(); }};
  Instant drain_ends_ = kNever;
};

absl::Status Server::Run() {
  Report("prepared");
  if (estate_changed_ || supervisor_.NextOrder() != "serve")
    return absl::UnavailableError("the supervisor cannot be reached");
  admin_.Start();
  Beat();
  trim_.FireIn(kTrimPeriod);
  loop_.Run();
  // While it is frozen for an upgrade, the next server may be writing.
  if (control_.draining() || !control_.frozen()) control_.witness().SaveLast();
  spdlog::info("stopping");
  return control_.outcome();
}

void Server::Apply(const Credentials::Shared& credentials) {
  control_.Apply(options_);
  certificates_.Use(credentials);
  admin_.SetAccess(
      {.only_on_loopback = IsLoopback(options_.admin.host), .open_to_all = options_.remote_admin});
  supervisor_.SetSettings(options_.ConfigText());
  estate_changed_ = true;
}

void Server::Obey(const std::string& order) {
  if (order == "quit" || order.empty()) loop_.Stop();
  if (control_.draining()) return;
  if (order == "reload") {
    AskForReload();
  } else if (order == "freeze") {
    control_.Freeze([this] { Report("frozen"); });
  } else if (order == "thaw") {
    control_.Thaw();
  } else if (order == "retire") {
    admin_.StopAccepting();
    control_.witness().Retire();
    state_.Release();
    Drain();
  } else if (order == "drain") {
    Drain();
  }
}

uint64_t Server::AskForReload() {
  if (++reloads_asked_ == 1) Reload();
  return control_.metrics().config_reloads.ended() + std::min(reloads_asked_, 2);
}

void Server::Reload() {
  using Read = absl::StatusOr<std::pair<Options, Credentials::Shared>>;
  chores_.Run(
      [this, in_force = options_, cluster = control_.directory().cluster()]() -> Read {
        absl::StatusOr<Options> options = launch_.reload(in_force);
        const absl::StatusOr<Credentials::Shared> credentials =
            options.ok() ? Credentials::Load(*options) : options.status();
        if (!credentials.ok()) return credentials.status();
        // A sidecar that took this up would serve on, and exit at its next start.
        if (cluster != 0 && (options->pd != in_force.pd ||
                             options->address_map.Entries() != in_force.address_map.Entries())) {
          absl::Status same =
              CheckSameCluster(options->pd, {*credentials, options->address_map}, cluster);
          if (!same.ok()) return same;
        }
        return std::pair(*std::move(options), *credentials);
      },
      std::bind_front(&Server::FinishReload, this));
}

void Server::FinishReload(absl::StatusOr<std::pair<Options, Credentials::Shared>> read) {
  // The next server may have read the file already, and the change would end with this one.
  if (control_.frozen()) read = absl::AbortedError("an upgrade is under way; reload after it");
  if (read.ok()) {
    // An unrelated reload must not undo a switch that an operator has made through the API.
    const Mode configured_before = std::exchange(options_, std::move(read->first)).mode;
    SetUpLog(options_.log);
    if (options_.mode != configured_before) control_.SetMode(options_.mode);
    Apply(read->second);
    spdlog::info("reloaded the settings");
  } else {
    spdlog::error("reload refused, and nothing changed: {}", MessageOf(read.status()));
  }
  control_.metrics().config_reloads.Count(read.status());
  Report("reloaded");
  reloads_asked_ = std::min(reloads_asked_ - 1, 1);  // One more reading serves all later signals.
  if (reloads_asked_ > 0) Reload();
}

void Server::Drain() {
  spdlog::info("draining {} connections, for {} at most", control_.workers().connections(),
               DurationText(options_.drain_timeout));
  drain_ends_ = loop_.Now() + options_.drain_timeout;
  control_.Drain(options_.drain_timeout);
  CheckDrained();
}

void Server::CheckDrained() {
  const size_t left = control_.workers().connections();
  if (left > 0 && loop_.Now() < drain_ends_) {
    drained_.FireIn(kDrainPollPeriod);
    return;
  }
  if (left > 0) spdlog::warn("drain-timeout has passed: closing {} connections", left);
  loop_.Stop();
}

void Server::Report(const char* event) {
  const Json report = {{"event", event},
                       {"ready", control_.Readiness().ok()},
                       {"log_json", options_.log.json},
                       {"log_level", static_cast<unsigned>(options_.log.level)},
                       {"memo", MemoOf(control_, options_)}};
  if (!estate_changed_ || control_.draining()) {
    supervisor_.Tell(report);
    return;
  }
  std::vector<int> listeners = control_.ListeningSockets();
  listeners.push_back(admin_.fd());
  estate_changed_ = !supervisor_.Tell(report, state_.fd(), listeners);
}

void Server::ReportSoon() {
  estate_changed_ = true;
  report_.Schedule();
}

void Server::Beat() {
  if (control_.workers().AnsweredLastPing()) Report("alive");
  heartbeat_.FireIn(kHeartbeatPeriod);
}

// By itself, glibc keeps all that is freed below the last block in use.
void Server::Trim() {
  chores_.Run([] { return malloc_trim(0); }, [this](int /*freed*/) { trim_.FireIn(kTrimPeriod); });
}

}  // namespace

absl::Status Serve(Launch launch, SupervisorLink& supervisor) {
  absl::StatusOr<Holdings> holdings = Acquire(launch.options, supervisor.estate());
  if (!holdings.ok()) return holdings.status();
  const Options& options = launch.options;
  spdlog::info("tikv-sidecar {} in {} mode: PD for clients on {}{}, admin on {}, state in {}",
               kVersion, NameOf(options.mode), options.advertised().ToString(),
               options.tls.for_clients() ? " with mutual TLS" : "", options.admin.ToString(),
               Printable(options.state_dir.string()));
  Server server(std::move(launch), *std::move(holdings), supervisor);
  return server.Run();
}

}  // namespace sidecar
