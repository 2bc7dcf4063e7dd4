// The sidecar as a process: how it starts, reloads, hands over and stops.
#pragma once

#include <absl/functional/any_invocable.h>
#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "proxy/options.h"
#include "proxy/transport/network.h"

namespace sidecar {

struct Launch {
  Options options;
  std::shared_ptr<const Credentials> credentials;
  std::vector<std::string> arguments;
  // Reads the settings anew. It fails if one has changed that cannot while the sidecar runs.
  absl::AnyInvocable<absl::StatusOr<Options>(const Options& in_force)> reload;
};

// Runs until it has drained. An error says why it could not start, or had to stop.
absl::Status RunSidecar(Launch launch);

}  // namespace sidecar
