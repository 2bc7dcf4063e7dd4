// The process that carries the traffic: how it starts, follows its supervisor's orders, and stops.
#pragma once

#include <absl/functional/any_invocable.h>

#include "proxy/lifecycle/supervisor_link.h"
#include "proxy/options.h"

namespace sidecar {

class Credentials;

struct Launch {
  Options options;
  std::shared_ptr<const Credentials> credentials;
  // Reads the settings anew. It fails if one has changed that cannot while the sidecar runs.
  absl::AnyInvocable<absl::StatusOr<Options>(const Options& in_force)> reload;
  bool after_crash = false;  // `options` were read from the supervisor's copy.
};

// Runs until it has drained. An error says why it could not start, or had to stop.
absl::Status Serve(Launch launch, SupervisorLink& supervisor);

}  // namespace sidecar
