// Starts the process that is to take this one's place.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace sidecar {

class Successor {
 public:
  // This process's own. The program is looked up afresh, so a replaced binary is the one that runs.
  explicit Successor(std::vector<std::string> arguments);

  // Both only log what goes wrong, since this process goes on serving.
  void Start();
  void OnChildEnded();

 private:
  std::vector<std::string> arguments_;
  pid_t pid_ = 0;
};

}  // namespace sidecar
