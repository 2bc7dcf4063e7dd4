// The supervisor, as a server sees it.
//
// A supervisor outlives upgrades, so later versions must keep these messages. It sends the estate,
// and then orders: serve, reload, freeze, thaw, retire, drain and quit. A server reports events:
// prepared, alive, changed, reloaded, frozen and signal.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "proxy/lifecycle/estate.h"

namespace sidecar {

// NOLINTNEXTLINE(bugprone-exception-escape): Json's destructor allocates.
class SupervisorLink {
 public:
  // Nothing in a process that is no server.
  static std::optional<SupervisorLink> Inherit();

  // After a crash: a config file with the settings that were in force.
  std::optional<std::string> SettingsPath() const;
  void SetSettings(std::string_view config_text);

  // Blocks. Empty if the supervisor has gone.
  std::string NextOrder() const;
  void Tell(const Json& message) const;
  // Also passes on the lock, the program, the settings and `listeners`. False if that failed.
  bool Tell(const Json& message, int lock, const std::vector<int>& listeners) const;

  // The server takes the lock, the listeners and the memo from it.
  Estate& estate() { return estate_; }
  int fd() const { return channel_.get(); }

 private:
  Fd channel_;
  Estate estate_;
  bool restart_ = false;
};

}  // namespace sidecar
