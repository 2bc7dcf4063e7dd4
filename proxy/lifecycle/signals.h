#pragma once

#include "proxy/transport/loop.h"

namespace sidecar {

// Before any thread starts. From then on they wait for a SignalWatch.
void BlockSignals();

// Hears SIGTERM, SIGINT, SIGHUP and SIGUSR2 on a loop.
class SignalWatch {
 public:
  SignalWatch(Loop& loop, absl::AnyInvocable<void(int)> on_signal);
  SignalWatch(SignalWatch&&) = delete;

 private:
  void Read();

  absl::AnyInvocable<void(int)> on_signal_;
  Fd fd_;
  EventHandle event_;
};

}  // namespace sidecar
