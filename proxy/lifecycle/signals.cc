#include "proxy/lifecycle/signals.h"

#include <sys/signalfd.h>

#include <csignal>

namespace sidecar {
namespace {

sigset_t WatchedSignals() {
  sigset_t signals{};
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR2}) sigaddset(&signals, signal);
  return signals;
}

}  // namespace

void BlockSignals() {
  const sigset_t signals = WatchedSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

SignalWatch::SignalWatch(Loop& loop, absl::AnyInvocable<void(int)> on_signal)
    : on_signal_(std::move(on_signal)) {
  const sigset_t signals = WatchedSignals();
  fd_ = Fd(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd_.valid()) throw std::system_error(errno, std::generic_category(), "cannot hear signals");
  event_.reset(event_new(
      loop.base(), fd_.get(), EV_READ | EV_PERSIST,
      [](evutil_socket_t, int16_t, void* self) { static_cast<SignalWatch*>(self)->Read(); }, this));
  event_add(event_.get(), nullptr);
}

void SignalWatch::Read() {
  for (signalfd_siginfo signal{}; read(fd_.get(), &signal, sizeof signal) == sizeof signal;) {
    on_signal_(static_cast<int>(signal.ssi_signo));
  }
}

}  // namespace sidecar
