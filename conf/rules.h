// The settings as a whole: their defaults, and the rules that no single one can show.
#pragma once

#include <absl/status/status.h>

#include "proxy/options.h"

namespace sidecar {

// Some depend on the machine and the environment.
Options DefaultOptions();

absl::Status Validate(const Options& options);
// Fails if a setting has changed that cannot while the sidecar runs.
absl::Status ValidateReload(const Options& in_force, const Options& wanted);

}  // namespace sidecar
