// The answers of many sidecars side by side, to tell an ill store from one host's bad way to it.
#pragma once

#include <absl/status/statusor.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "proxy/json.h"

namespace sidecar {

struct HostAnswer {
  std::string admin;
  absl::StatusOr<Json> answer;
};

// NOLINTNEXTLINE(bugprone-exception-escape): Json's destructor allocates.
struct FleetReport {
  Json json;
  std::string text;
};

// Each answer has its sidecar's `cluster_id`.
FleetReport FleetStatus(const std::vector<HostAnswer>& hosts);
FleetReport FleetIncidents(const std::vector<HostAnswer>& hosts);

}  // namespace sidecar
