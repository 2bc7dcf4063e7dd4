#include "proxy/lifecycle/successor.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "proxy/lifecycle/handover_socket.h"
#include "proxy/log.h"

namespace sidecar {
namespace {

// Starts a grandchild, which the service manager adopts at once. systemd would not wait for the
// drain of a main process that was another's child when it was announced, and would kill it.
absl::StatusOr<pid_t> SpawnOrphan(char* const* arguments, char* const* environment) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::UnavailableError(ErrorText(errno));
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  // Through the pipe comes the grandchild's id, and then an error if there is one.
  const auto report = [&](int number) { return write(writer.get(), &number, sizeof number) > 0; };
  const pid_t child = fork();
  if (child == 0) {
    if (fork() == 0 && report(getpid())) {
      execvpe(arguments[0], arguments, environment);
      report(errno);
    }
    _exit(0);
  }
  if (child < 0) return absl::UnavailableError(ErrorText(errno));
  writer = Fd();
  waitpid(child, nullptr, 0);
  int pid = 0;
  int error = EAGAIN;
  const auto hear = [&](int& number) { return read(reader.get(), &number, sizeof number) > 0; };
  if (hear(pid) && !hear(error)) return pid;
  return absl::UnavailableError(ErrorText(error));
}

}  // namespace

Successor::Successor(Loop& loop, std::vector<std::string> arguments)
    : loop_(loop), arguments_(std::move(arguments)) {
  std::erase(arguments_, "--reset-state");
  std::erase(arguments_, "--take-over");
  arguments_.emplace_back("--take-over");
}

void Successor::Start() {
  if (starting() || getpid() == 1) {
    spdlog::warn("upgrade refused: {}",
                 starting() ? "one is under way"
                            : "this is process 1, and its exit would end the container");
    return;
  }
  std::vector<char*> arguments;
  arguments.reserve(arguments_.size() + 1);
  for (std::string& argument : arguments_) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  // With that variable, the successor would take the watchdog to be another's.
  std::vector<char*> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("WATCHDOG_PID=")) environment.push_back(*variable);
  }
  environment.push_back(nullptr);

  const absl::StatusOr<pid_t> pid = SpawnOrphan(arguments.data(), environment.data());
  if (!pid.ok()) {
    spdlog::error("upgrade failed: cannot run {}: {}", Printable(arguments_[0]),
                  MessageOf(pid.status()));
    return;
  }
  process_ = Fd(static_cast<int>(syscall(SYS_pidfd_open, *pid, 0)));
  if (!process_.valid()) {
    if (errno == ESRCH) {
      spdlog::error("upgrade failed: the new process has ended");
    } else {  // As before Linux 5.3.
      spdlog::warn("the upgrade goes on, but cannot be watched: {}", ErrorText(errno));
    }
    return;
  }
  ended_.reset(event_new(
      loop_.base(), process_.get(), EV_READ,
      [](evutil_socket_t, int16_t what, void* self) {
        spdlog::error("upgrade failed: the new process {}",
                      (what & EV_READ) != 0 ? "has ended" : "hangs");
        static_cast<Successor*>(self)->Kill();
      },
      this));
  const timeval patience{.tv_sec = 2 * kHandoverPatience / 1s};
  event_add(ended_.get(), &patience);
}

void Successor::Kill() {
  if (starting()) syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0);
  Forget();
}

void Successor::Forget() {
  ended_.reset();
  process_ = Fd();
}

}  // namespace sidecar
