// A thread for work that may block, such as on the disk, so that no loop has to.
#pragma once

#include <thread>

#include "proxy/transport/loop.h"

namespace sidecar {

class Background {
 public:
  explicit Background(Loop& loop) : loop_(loop) {}
  Background(Background&&) = delete;
  // Finishes the work first. The loop must not run afterwards.
  ~Background() { own_loop_.Stop(); }

  // Calls `work()` on the thread, in turn, and then `on_done` with its result on the loop. The
  // caller keeps their number bounded.
  template <typename Work, typename OnDone>
  void Run(Work work, OnDone on_done) {
    own_loop_.Post([this, work = std::move(work), on_done = std::move(on_done)]() mutable {
      loop_.Post([result = work(), on_done = std::move(on_done)]() mutable {
        on_done(std::move(result));
      });
    });
  }

 private:
  Loop& loop_;
  Loop own_loop_;
  std::jthread thread_{[this] { own_loop_.Run(); }};
};

}  // namespace sidecar
