// The capture registry, as all workers share it.
//
// It takes a lock where the rest of the sidecar posts, because a keepalive and the decision to
// revoke its lease must be in one order. Both come a few times a second at most.
#pragma once

#include <functional>
#include <mutex>

#include "routing/feeds/capture_registry.h"

namespace sidecar {

// For any thread.
class SharedCaptures : protected CaptureRegistry::Effects {
 public:
  explicit SharedCaptures(GhostRule rule) : registry_(*this, rule) {}

  // 0 if the Put is to go on at once. Otherwise `on_released` is called on the control loop.
  virtual Ticket Hold(Capture capture, std::function<void()> on_released) = 0;
  virtual void Withdraw(Ticket ticket) = 0;

  // Returns `use(registry, now)`.
  template <typename Use>
  auto With(Use use) {
    const std::lock_guard lock(mutex_);
    return use(registry_, std::chrono::steady_clock::now());
  }

 protected:
  std::mutex mutex_;
  CaptureRegistry registry_;
};

}  // namespace sidecar
