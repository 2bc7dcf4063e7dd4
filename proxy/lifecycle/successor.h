// Starts the process that is to take this one's place.
#pragma once

#include <string>
#include <vector>

#include "proxy/transport/loop.h"

namespace sidecar {

class Successor {
 public:
  // This process's own. The program is looked up afresh, so a replaced binary is the one that runs.
  Successor(Loop& loop, std::vector<std::string> arguments);
  Successor(Successor&&) = delete;

  // It only logs what goes wrong, since this process goes on serving.
  void Start();
  // Ends one that has not taken over yet.
  void Kill();
  // It has taken over, and is no longer this process's concern.
  void Forget();

  bool starting() const { return process_.valid(); }

 private:
  Loop& loop_;
  std::vector<std::string> arguments_;
  Fd process_;
  EventHandle ended_;
};

}  // namespace sidecar
