// The admin address, on a thread of its own, so that no scrape holds up the control loop.
#pragma once

#include <thread>

#include "proxy/admin/admin_server.h"
#include "proxy/control/control_loop.h"

namespace sidecar {

class Admin {
 public:
  // For use on the control loop.
  struct Settings {
    const Options& in_force;
    // Returns the number of reloads that will have ended once this one has.
    std::function<uint64_t()> reload;
  };

  Admin(ControlLoop& control, Settings settings, Fd listening);
  // The control loop must have stopped.
  ~Admin();

  // Nothing is accepted before this.
  void Start();
  void SetAccess(AdminAccess access);
  void StopAccepting();
  int fd() const { return fd_; }

 private:
  AdminServer::Routes Routes();
  // Waits for `read()` to run on `loop`. Nothing if that has stopped.
  template <typename Read>
  std::optional<std::invoke_result_t<Read>> On(Loop& loop, Read read);
  Page Clients();

  ControlLoop& control_;
  Settings settings_;
  int fd_;
  std::atomic<bool> stopping_{false};
  Loop loop_;
  AdminServer server_;
  std::jthread thread_;
};

}  // namespace sidecar
