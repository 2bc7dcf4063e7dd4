// Gives calls a look at the time, and at their store's state. Only those that are awake get one,
// so that idle streams cost nothing however many there are.
#pragma once

#include <vector>

#include "proxy/transport/loop.h"

namespace sidecar {

class Swept {
 public:
  virtual ~Swept() = default;

  // False if it needs no further sweep until it is woken. It must not destroy or wake another.
  virtual bool Sweep() = 0;

 private:
  friend class Sweeper;

  size_t place_ = 0;
};

class Sweeper {
 public:
  explicit Sweeper(Loop& loop) : timer_(loop, [this] { SweepAwake(); }) {}

  // It starts awake.
  void Add(Swept& call);
  void Remove(Swept& call);
  void Wake(Swept& call);
  // Sweeps every call at once.
  void WakeAll();

 private:
  void SweepAwake();
  void Swap(size_t first, size_t second);

  std::vector<Swept*> calls_;
  size_t awake_ = 0;  // These come first.
  Timer timer_;
};

}  // namespace sidecar
