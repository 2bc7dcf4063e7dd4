#include "proxy/lifecycle/supervisor.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <map>
#include <thread>

#include "proxy/control/state_dir.h"
#include "proxy/lifecycle/crash_loop.h"
#include "proxy/lifecycle/handover.h"
#include "proxy/lifecycle/handover_socket.h"
#include "proxy/lifecycle/server_process.h"
#include "proxy/lifecycle/service_manager.h"
#include "proxy/lifecycle/signals.h"
#include "proxy/log.h"

namespace sidecar {
namespace {

using Purpose = ServerProcess::Purpose;

// The server of a supervisor that has just been killed holds the lock until it is gone too.
constexpr Duration kLockPatience = 2s;

// Gives the estate its lock. With a takeover, the lock is still the other sidecar's too.
absl::StatusOr<std::optional<Takeover>> LockOrTakeOver(const Options& options, Estate& estate) {
  for (const Instant end = std::chrono::steady_clock::now() + kLockPatience;;) {
    absl::StatusOr<Fd> lock = LockStateDir(options.state_dir);
    if (lock.ok()) {
      estate.lock = *std::move(lock);
      return std::nullopt;
    }
    if (!absl::IsAlreadyExists(lock.status())) return lock.status();
    if (options.take_over) {
      const Fd directory(open(options.state_dir.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
      if (absl::StatusOr<Fd> connection = ConnectToPredecessor(directory.get()); connection.ok()) {
        absl::StatusOr<Takeover> takeover = Takeover::Begin(*std::move(connection), estate);
        if (!absl::IsOutOfRange(takeover.status())) return takeover;
      }
    }
    if (std::chrono::steady_clock::now() > end) {
      return options.take_over
                 ? absl::UnavailableError(
                       "cannot take over: the running sidecar is starting or stopping")
                 : lock.status();
    }
    std::this_thread::sleep_for(10ms);
  }
}

class Supervisor final : Handover::Owner {
 public:
  Supervisor(std::vector<std::string> arguments, Estate estate, std::optional<Takeover> takeover)
      : arguments_(std::move(arguments)),
        estate_(std::move(estate)),
        takeover_(std::move(takeover)) {}

  int Run();

 private:
  void StartServer(Purpose purpose);
  void OnMessage(ServerProcess& server, const Json& message, std::vector<Fd> descriptors);
  bool Promote(ServerProcess& server);
  void OnReport(const Json& report, std::vector<Fd> descriptors);
  void OnServerEnded(const ServerProcess& server, int status);
  void OnFailedToServe(Purpose purpose, Duration life, int exit_status);
  void OnSignal(int signal, bool repeated);
  void Upgrade();
  void OnSuccessor() override;
  void OnHandedOver() override;
  void OnHandoverAbandoned() override { ResumeServing(); }
  void ResumeServing();
  // Lets go of the listeners, and exits once every server has.
  void Finish(int exit_status);
  void Reap();
  void LookForHangs();
  void FeedWatchdog();
  bool is_settled() const { return serving_ != nullptr && starting_ == nullptr && !upgrade_asked_; }

  Loop loop_;
  std::vector<std::string> arguments_;
  Estate estate_;
  std::optional<Takeover> takeover_;
  Handover handover_{loop_, *this};
  CrashLoop crashes_;
  std::map<pid_t, std::unique_ptr<ServerProcess>> servers_;  // Also those that are draining.
  ServerProcess* serving_ = nullptr;
  ServerProcess* starting_ = nullptr;
  bool has_served_ = false;
  bool upgrade_asked_ = false;  // The server has yet to say that it is frozen.
  bool offer_owed_ = false;     // The same, for a handover.
  bool reload_owed_ = false;
  bool announced_ready_ = false;
  bool told_to_stop_ = false;
  std::optional<int> exit_status_;
  SignalWatch signals_{
      loop_, [this](int signal) {
        const bool stops = signal == SIGTERM || signal == SIGINT;
        signal == SIGCHLD ? Reap() : OnSignal(signal, stops && std::exchange(told_to_stop_, true));
      }};
  Timer restart_{loop_, [this] { StartServer(has_served_ ? Purpose::kRestart : Purpose::kStart); }};
  Timer hangs_{loop_, [this] { LookForHangs(); }};
  Timer watchdog_{loop_, [this] { FeedWatchdog(); }};
};

int Supervisor::Run() {
  LookForHangs();
  if (WatchdogTimeout() > 0s) FeedWatchdog();
  StartServer(Purpose::kStart);
  loop_.Run();
  if (!takeover_) RemoveHandoverSocket(estate_.lock.get());  // Unless it was handed over.
  return exit_status_.value_or(EXIT_FAILURE);
}

void Supervisor::StartServer(Purpose purpose) {
  absl::StatusOr<std::unique_ptr<ServerProcess>> server = ServerProcess::Start(
      loop_, purpose, arguments_, estate_, std::bind_front(&Supervisor::OnMessage, this));
  if (!server.ok()) {
    spdlog::error("cannot start a process to serve: {}", MessageOf(server.status()));
    OnFailedToServe(purpose, 0s, EXIT_FAILURE);
    return;
  }
  starting_ = server->get();
  servers_[starting_->pid()] = *std::move(server);
}

void Supervisor::OnMessage(ServerProcess& server, const Json& message,
                           std::vector<Fd> descriptors) {
  const std::string event = TextAt(message, "event");
  if (event == "signal") {
    // Counted apart from the supervisor's own, since Ctrl-C and systemd signal both.
    const int signal = static_cast<int>(NumberAt(message, "signal"));
    const bool repeated = (signal == SIGTERM || signal == SIGINT) && server.CountStopSignal();
    if (&server == serving_) {
      OnSignal(signal, repeated);
    } else if (repeated) {
      server.Order("quit");
    }
    return;
  }
  if (&server == starting_ && event == "prepared" && !Promote(server)) return;
  if (&server != serving_ || exit_status_) return;
  OnReport(message, std::move(descriptors));
  if (event == "reloaded" && announced_ready_) NotifyServiceManager("READY=1");
  if (event == "frozen" && std::exchange(upgrade_asked_, false)) StartServer(Purpose::kUpgrade);
  if (event == "frozen" && std::exchange(offer_owed_, false)) handover_.Offer(estate_);
}

bool Supervisor::Promote(ServerProcess& server) {
  if (takeover_) {
    absl::StatusOr<Fd> listening = takeover_->Commit();
    if (!listening.ok()) {
      spdlog::error("{}", MessageOf(listening.status()));
      Finish(EXIT_FAILURE);
      return false;
    }
    takeover_.reset();
    handover_.Open(*std::move(listening));
  } else if (server.purpose() == Purpose::kStart) {
    RemoveHandoverSocket(estate_.lock.get());  // An earlier run's.
  }
  if (serving_ != nullptr) {
    spdlog::info("process {} takes over from process {}", server.pid(), serving_->pid());
    serving_->Order("retire");
  }
  serving_ = std::exchange(starting_, nullptr);
  has_served_ = true;
  std::erase(arguments_, "--reset-state");
  server.Order("serve");
  if (std::exchange(reload_owed_, false)) server.Order("reload");
  NotifyServiceManager(fmt::format("STATUS=Process {} serves", server.pid()));
  return true;
}

void Supervisor::OnReport(const Json& report, std::vector<Fd> descriptors) {
  estate_.memo = At(report, "memo");
  if (At(report, "ready") == true && !std::exchange(announced_ready_, true))
    NotifyServiceManager("READY=1");
  if (!estate_.TakeDescriptors(std::move(descriptors))) return;
  SetUpLog({.json = At(report, "log_json") == true,
            .level = static_cast<LogOptions::Level>(NumberAt(report, "log_level"))});
  if (HasHandoverSocket(estate_.lock.get())) return;
  if (absl::StatusOr<Fd> listening = ListenForSuccessor(estate_.lock.get()); listening.ok()) {
    handover_.Open(*std::move(listening));
  } else {
    spdlog::warn("--take-over will not work: {}", MessageOf(listening.status()));
  }
}

void Supervisor::OnServerEnded(const ServerProcess& server, int status) {
  const bool crashed = !WIFEXITED(status);
  const int exit_status = crashed ? EXIT_FAILURE : WEXITSTATUS(status);
  const Duration life = loop_.Now() - server.started_at();
  const bool was_starting = &server == starting_;
  const bool was_serving = &server == serving_;
  // At the first start, a server has given the cause itself.
  if (crashed ? was_starting || was_serving || !exit_status_ : was_starting && has_served_)
    spdlog::error("process {} {}", server.pid(), EndText(status));
  if (was_starting) starting_ = nullptr;
  if (was_serving) serving_ = nullptr;
  if (!was_starting && !was_serving) return;

  if (exit_status_ || (was_serving && !crashed)) {
    Finish(exit_status);
  } else if (was_starting) {
    OnFailedToServe(crashed && !has_served_ ? Purpose::kRestart : server.purpose(), life,
                    exit_status);
  } else {
    upgrade_asked_ = false;
    handover_.Abandon("the running sidecar is restarting");
    if (starting_ == nullptr) OnFailedToServe(Purpose::kRestart, life, exit_status);
  }
}

void Supervisor::OnFailedToServe(Purpose purpose, Duration life, int exit_status) {
  if (purpose == Purpose::kUpgrade) spdlog::error("upgrade failed: the new process has ended");
  if (serving_ != nullptr) {
    ResumeServing();
  } else if (purpose == Purpose::kStart) {
    Finish(exit_status);
  } else if (const std::optional<Duration> pause = crashes_.PauseAfter(life)) {
    restart_.FireIn(*pause);
  } else {
    spdlog::error("giving up: {} processes in a row have ended, each within {} s of its start",
                  CrashLoop::kMostCrashes, CrashLoop::kSoundLife / 1s);
    Finish(std::max(exit_status, EXIT_FAILURE));
  }
}

void Supervisor::OnSignal(int signal, bool repeated) {
  if (signal == SIGTERM || signal == SIGINT) {
    if (!exit_status_) NotifyServiceManager("STOPPING=1");
    Finish(EXIT_SUCCESS);
    if (!repeated) return;
    for (const auto& [pid, server] : servers_) server->Order("quit");
  } else if (exit_status_) {
    spdlog::warn("ignoring signal {} while draining", signal);
  } else if (signal == SIGUSR2) {
    Upgrade();
  } else {
    if (announced_ready_) NotifyReloading();
    reload_owed_ = serving_ == nullptr;
    if (serving_ != nullptr) serving_->Order("reload");
  }
}

void Supervisor::Upgrade() {
  if (!is_settled() || handover_.has_successor()) {
    spdlog::warn("upgrade refused: another upgrade or a start is under way");
    return;
  }
  upgrade_asked_ = true;
  serving_->Order("freeze");
}

void Supervisor::OnSuccessor() {
  if (!is_settled()) {
    handover_.Abandon("another upgrade or a start is under way");
    return;
  }
  offer_owed_ = true;
  serving_->Order("freeze");
}

void Supervisor::OnHandedOver() {
  watchdog_.Cancel();
  estate_.lock = Fd();
  serving_->Order("retire");
  Finish(EXIT_SUCCESS);
}

void Supervisor::ResumeServing() {
  offer_owed_ = false;
  if (is_settled() && !exit_status_) serving_->Order("thaw");
}

void Supervisor::Finish(int exit_status) {
  exit_status_ = std::max(exit_status_.value_or(EXIT_SUCCESS), exit_status);
  restart_.Cancel();
  handover_.Abandon("the running sidecar is stopping");
  handover_.Close();
  estate_.listeners.clear();
  if (starting_ != nullptr) std::exchange(starting_, nullptr)->Kill();
  if (serving_ != nullptr) serving_->Order("drain");
  if (servers_.empty()) loop_.Stop();
}

// As process 1 it also gets others' orphans.
void Supervisor::Reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (const auto ended = servers_.extract(pid)) OnServerEnded(*ended.mapped(), status);
  }
  if (exit_status_ && servers_.empty()) loop_.Stop();
}

void Supervisor::LookForHangs() {
  for (const auto& [pid, server] : servers_) server->KillIfHung();
  hangs_.FireIn(1s);
}

void Supervisor::FeedWatchdog() {
  NotifyServiceManager("WATCHDOG=1");
  watchdog_.FireIn(WatchdogTimeout() / 3);
}

}  // namespace

int Supervise(const Options& options, std::vector<std::string> arguments) {
  Estate estate;
  estate.listeners = TakePassedSockets();
  estate.program = Fd(open("/proc/self/exe", O_PATH | O_CLOEXEC));
  estate.settings = Fd(memfd_create("settings", MFD_CLOEXEC));
  absl::StatusOr<std::optional<Takeover>> takeover = LockOrTakeOver(options, estate);
  if (!takeover.ok()) {
    spdlog::error("{}", MessageOf(takeover.status()));
    return EXIT_FAILURE;
  }
  return Supervisor(std::move(arguments), std::move(estate), *std::move(takeover)).Run();
}

}  // namespace sidecar
