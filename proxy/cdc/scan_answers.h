#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "proxy/cdc/shared_feeds.h"
#include "proxy/pd/region_answers.h"

namespace sidecar {

// A scan's answer, with the leaders that feeds have just been given in place of the dead store that
// PD still names. A client whose cached region has expired ignores the hint and asks PD, and would
// come straight back. `kind` is kScan or kBatchScan.
absl::StatusOr<std::string> AgreeWithMoves(RegionAnswer kind, std::string_view answer,
                                           const SharedFeeds& feeds);

}  // namespace sidecar
