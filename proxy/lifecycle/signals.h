#pragma once

#include "proxy/transport/loop.h"

namespace sidecar {

// Before any thread starts. From then on they wait for a SignalWatch.
void BlockSignals();

// Hears SIGTERM, SIGINT, SIGHUP, SIGUSR2 and SIGCHLD on a loop.
class SignalWatch {
 public:
  SignalWatch(Loop& loop, absl::AnyInvocable<void(int)> on_signal);
  SignalWatch(SignalWatch&&) = delete;

 private:
  void Read();

  absl::AnyInvocable<void(int)> on_signal_;
  Fd fd_;
  ReadWatch watch_;
};

}  // namespace sidecar
