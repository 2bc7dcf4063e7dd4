#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <string>

#include "proxy/commands/command.h"

namespace sidecar {

struct Invocation {
  OperatorCommand command;
  Options options;
  std::string text_to_print;  // For --help, --version and `check`.
};

// `arguments` begin with the program's name. A flag wins over the file, and the file over a
// default.
absl::StatusOr<Invocation> ParseCommandLine(std::span<const char* const> arguments);

}  // namespace sidecar
