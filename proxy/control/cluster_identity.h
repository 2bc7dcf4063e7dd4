#pragma once

#include <absl/status/status.h>

#include "proto/ids.h"
#include "proxy/transport/network.h"

namespace sidecar {

// Fails if one of `endpoints` answers for another cluster. It blocks for a second at most.
absl::Status CheckSameCluster(const std::vector<Address>& endpoints, Network network,
                              ClusterId cluster);

}  // namespace sidecar
