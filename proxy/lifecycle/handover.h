// An upgrade in place. The running process offers its lock, its listeners and what an operator has
// told it, and goes on serving. Only when the new one says that it is ready does it let go, so a
// new one that fails costs nothing.
#pragma once

#include <optional>

#include "proxy/control/control_loop.h"
#include "proxy/lifecycle/handover_socket.h"

namespace sidecar {

// The new process's side. It blocks, and so comes before the loop runs.
class Takeover {
 public:
  // Fails if this process would serve the clients otherwise than they expect.
  static absl::StatusOr<Takeover> Begin(const Options& options);

  StateDir TakeState(const Options& options) { return {options.state_dir, std::move(lock_)}; }
  Fd TakeHandoverSocket() { return std::move(handover_socket_); }
  InheritedSockets& listeners() { return listeners_; }

  // The PD member that the old process uses, which spares the clients a wait for one that is away.
  std::optional<Address> pd_member() const;
  // Gives `control` the old process's pins and mode, and has that process let go.
  absl::Status Commit(ControlLoop& control, const Options& options);

 private:
  Fd connection_;
  std::shared_ptr<const Json> offer_;
  Fd lock_;
  Fd handover_socket_;
  InheritedSockets listeners_;
};

// The running process's side.
class HandoverDesk {
 public:
  struct Parts {
    ControlLoop& control;
    const Options& options;
    const StateDir& state;
    int admin_socket;
  };

  // `on_handed_over` must not destroy this.
  HandoverDesk(Parts parts, Fd listening, Task on_handed_over);

  // Refuses the handover that is under way, and any later one.
  void Close();

 private:
  void Offer(Fd successor);
  void OnAnswer(bool timed_out);
  void Abandon(std::string_view cause);

  Parts parts_;
  Task on_handed_over_;
  std::unique_ptr<Listener> listener_;
  Fd successor_;
  pid_t successor_pid_ = 0;
  EventHandle answer_;
};

}  // namespace sidecar
