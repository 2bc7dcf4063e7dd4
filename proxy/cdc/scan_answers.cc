#include "proxy/cdc/scan_answers.h"

#include <algorithm>

#include "proxy/pd/pd_messages.h"

namespace sidecar {
namespace {

bool Correct(const pb::Region& region, pb::Peer& leader, const SharedFeeds& feeds) {
  const std::optional<Peer> moved = feeds.NewLeaderOf(region.id(), leader.store_id());
  if (!moved) return false;
  const auto peer = std::ranges::find(region.peers(), moved->id, &pb::Peer::id);
  if (peer == region.peers().end()) return false;
  leader = *peer;
  return true;
}

template <typename Scan>
bool CorrectEntries(Scan& scan, const SharedFeeds& feeds) {
  bool changed = false;
  for (pb::RegionEntry& entry : *scan.mutable_regions()) {
    if (entry.has_leader()) changed |= Correct(entry.region(), *entry.mutable_leader(), feeds);
  }
  return changed;
}

}  // namespace

absl::StatusOr<std::string> AgreeWithMoves(RegionAnswer kind, std::string_view answer,
                                           const SharedFeeds& feeds) {
  if (kind == RegionAnswer::kBatchScan) {
    pb::BatchScanRegionsResponse scan;
    const bool changed = ParseAnswer(answer, scan).ok() && CorrectEntries(scan, feeds);
    return changed ? scan.SerializeAsString() : std::string(answer);
  }
  pb::ScanRegionsResponse scan;
  if (!ParseAnswer(answer, scan).ok()) return std::string(answer);
  bool changed = CorrectEntries(scan, feeds);
  for (int i = 0; i < std::min(scan.region_metas_size(), scan.leaders_size()); ++i) {
    changed |= Correct(scan.region_metas(i), *scan.mutable_leaders(i), feeds);
  }
  return changed ? scan.SerializeAsString() : std::string(answer);
}

}  // namespace sidecar
