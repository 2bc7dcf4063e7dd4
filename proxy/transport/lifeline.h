#pragma once

#include <memory>
#include <utility>

#include "proxy/transport/loop.h"

namespace sidecar {

// Lets other threads call back an object that may be gone by then. Make it that object's member.
class Lifeline {
 public:
  explicit Lifeline(Loop& loop) : loop_(loop) {}

  // A function for any thread. It has `callback` run on the loop, unless this is destroyed first.
  template <typename Callback>
  auto Bind(Callback callback) {
    return [&loop = loop_, alive = std::weak_ptr(alive_), callback](auto... arguments) {
      loop.Post([alive, callback, ... arguments = std::move(arguments)] {
        if (!alive.expired()) callback(arguments...);
      });
    };
  }

 private:
  Loop& loop_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace sidecar
