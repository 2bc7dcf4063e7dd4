// Reads PD's answers about regions, whether a client asked or the sidecar did.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/link/control_link.h"
#include "routing/leaders/region.h"

namespace sidecar {

struct RegionPage {
  std::vector<RegionReport> regions;  // Empty if PD knows none.
  std::string start_key;              // Of the region in a kOne answer.
};

// Nothing for a method that does not answer with regions.
std::optional<RegionAnswer> RegionAnswerOf(std::string_view path);

absl::StatusOr<RegionPage> ParseRegions(RegionAnswer kind, std::string_view answer,
                                        ClusterId cluster);

}  // namespace sidecar
