#include "proxy/lifecycle/signals.h"

#include <sys/signalfd.h>

#include <csignal>

namespace sidecar {
namespace {

sigset_t WatchedSignals() {
  sigset_t signals{};
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR2, SIGCHLD}) sigaddset(&signals, signal);
  return signals;
}

Fd NewSignalFd() {
  const sigset_t signals = WatchedSignals();
  Fd fd(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd.valid()) throw std::system_error(errno, std::generic_category(), "cannot hear signals");
  return fd;
}

}  // namespace

void BlockSignals() {
  std::signal(SIGCHLD, SIG_DFL);  // Ignored, as it may have been inherited, it leaves no status.
  const sigset_t signals = WatchedSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

SignalWatch::SignalWatch(Loop& loop, absl::AnyInvocable<void(int)> on_signal)
    : on_signal_(std::move(on_signal)),
      fd_(NewSignalFd()),
      watch_(loop, fd_.get(), [this] { Read(); }) {}

void SignalWatch::Read() {
  for (signalfd_siginfo signal{}; read(fd_.get(), &signal, sizeof signal) == sizeof signal;) {
    on_signal_(static_cast<int>(signal.ssi_signo));
  }
}

}  // namespace sidecar
