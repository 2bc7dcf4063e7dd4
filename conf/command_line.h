#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <string>

#include "proxy/options.h"

namespace sidecar {

struct Invocation {
  Options options;
  std::string text_to_print;  // For --help, --version and `check`, which do nothing else.
};

// `arguments` begin with the program's name. A flag wins over the file, and the file over a
// default.
absl::StatusOr<Invocation> ParseCommandLine(std::span<const char* const> arguments);

}  // namespace sidecar
