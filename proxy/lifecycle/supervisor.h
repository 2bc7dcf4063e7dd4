// The process that an operator starts. It carries no traffic: it owns the listeners, and keeps one
// server accepting on them through crashes, hangs and upgrades. docs/operators/operations.md gives
// the rules.
#pragma once

#include <string>
#include <vector>

#include "proxy/options.h"

namespace sidecar {

// Returns the exit status.
int Supervise(const Options& options, std::vector<std::string> arguments);

}  // namespace sidecar
