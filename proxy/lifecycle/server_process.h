// A server, as its supervisor sees it.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "proxy/lifecycle/estate.h"
#include "proxy/transport/loop.h"

namespace sidecar {

class ServerProcess {
 public:
  enum class Purpose : uint8_t {
    kStart,
    kRestart,  // With the program and the settings of the last one.
    kUpgrade,  // With the program that the first argument names now.
  };
  using OnMessage = absl::AnyInvocable<void(ServerProcess&, const Json&, std::vector<Fd>)>;

  // It dies with the calling thread.
  static absl::StatusOr<std::unique_ptr<ServerProcess>> Start(Loop& loop, Purpose purpose,
                                                              std::vector<std::string> arguments,
                                                              const Estate& estate,
                                                              OnMessage on_message);

  void Order(const char* order) const;
  void Kill() const;
  // Call once a second. It counts calls, since a pause of the whole host is no hang.
  void KillIfHung();
  // True from the second one on.
  bool CountStopSignal() { return ++stop_signals_ > 1; }

  pid_t pid() const { return pid_; }
  Purpose purpose() const { return purpose_; }
  Instant started_at() const { return started_at_; }

 private:
  void Read();

  pid_t pid_ = 0;
  Purpose purpose_ = Purpose::kStart;
  Instant started_at_;
  Fd channel_;
  OnMessage on_message_;
  std::optional<ReadWatch> watch_;
  int silent_seconds_ = 0;
  int stop_signals_ = 0;
};

// Of a status from waitpid, as in "was ended by signal 9 (Killed)".
std::string EndText(int status);

}  // namespace sidecar
