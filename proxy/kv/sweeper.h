// One timer for all calls on a worker, since a timer for each would cost more than a unary call.
// Only those that wait for something are looked at, so idle streams cost nothing.
#pragma once

#include <vector>

#include "proxy/transport/loop.h"

namespace sidecar {

class Sweeper;

class Swept {
 public:
  explicit Swept(Sweeper& sweeper);
  Swept(Swept&&) = delete;
  virtual ~Swept();

  // Returns when it next needs one, which may be kNever. `all` says that a store has changed. It
  // must not destroy or wake another.
  virtual Instant Sweep(bool all) = 0;

 protected:
  void SweepBy(Instant when) {
    if (when < due_) Reschedule(when);
  }

 private:
  friend class Sweeper;
  void Reschedule(Instant when);

  Sweeper& sweeper_;
  size_t place_;
  Instant due_ = kNever;
};

class Sweeper {
 public:
  explicit Sweeper(Loop& loop) : loop_(loop), timer_(loop, [this] { SweepDue(); }) {}

  // Sweeps every call at once.
  void SweepAll();

 private:
  friend class Swept;
  void SweepDue();
  void Swap(size_t first, size_t second);
  void FireBy(Instant when);

  Loop& loop_;
  std::vector<Swept*> calls_;
  size_t waiting_ = 0;  // These come first.
  bool sweeps_all_ = false;
  Instant fires_at_ = kNever;
  Timer timer_;
};

}  // namespace sidecar
