#include "proxy/lifecycle/successor.h"

#include <spawn.h>
#include <sys/wait.h>

#include "proxy/log.h"
#include "proxy/transport/handles.h"

namespace sidecar {

Successor::Successor(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {
  std::erase(arguments_, "--reset-state");
  std::erase(arguments_, "--take-over");
  arguments_.emplace_back("--take-over");
}

void Successor::Start() {
  if (pid_ != 0 || getpid() == 1) {
    spdlog::warn(
        "upgrade refused: {}",
        pid_ != 0 ? "one is under way" : "this is process 1, and its exit would end the container");
    return;
  }
  std::vector<char*> arguments;
  arguments.reserve(arguments_.size() + 1);
  for (std::string& argument : arguments_) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  // With that variable, the successor would take the watchdog to be another's.
  std::vector<char*> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("WATCHDOG_PID=")) environment.push_back(*variable);
  }
  environment.push_back(nullptr);

  const int error =
      posix_spawnp(&pid_, arguments[0], nullptr, nullptr, arguments.data(), environment.data());
  if (error == 0) return;
  pid_ = 0;
  spdlog::error("upgrade failed: cannot run {}: {}", Printable(arguments_[0]), ErrorText(error));
}

void Successor::OnChildEnded() {
  int status = 0;
  if (pid_ == 0 || waitpid(pid_, &status, WNOHANG) != pid_) return;
  if (status != 0) {
    spdlog::error("upgrade failed: process {} ended with {} {}", pid_,
                  WIFEXITED(status) ? "status" : "signal",
                  WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
  }
  pid_ = 0;
}

}  // namespace sidecar
