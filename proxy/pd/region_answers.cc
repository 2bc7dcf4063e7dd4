#include "proxy/pd/region_answers.h"

#include <algorithm>

#include "proxy/pd/pd_messages.h"

namespace sidecar {
namespace {

// Real regions have three to seven.
constexpr size_t kMaxVoters = 16;

// `Entry` is a RegionEntry or a GetRegionResponse, which differ only in their field numbers.
template <typename Entry>
void AddRegion(const Entry& entry, RegionPage& page) {
  const pb::Region& region = entry.region();
  if (region.id() == 0) return;
  RegionReport& report = page.regions.emplace_back();
  report.id = region.id();
  report.replicas.epoch = {region.region_epoch().conf_ver(), region.region_epoch().version()};
  if (entry.leader().id() != 0)
    report.leader = Peer{entry.leader().id(), entry.leader().store_id()};

  auto& voters = report.replicas.voters;
  for (const pb::Peer& peer : region.peers()) {
    const bool down = std::ranges::any_of(entry.down_peers(), [&](const pb::DownPeer& other) {
      return other.peer().id() == peer.id();
    });
    Replicas& replicas = report.replicas;
    if (peer.role() == pb::Peer::LEARNER ||
        voters.size() + replicas.lost_voters + replicas.witnesses == kMaxVoters) {
      continue;
    }
    if (down || peer.is_witness()) {
      ++(down ? replicas.lost_voters : replicas.witnesses);
      continue;
    }
    const bool lags = std::ranges::any_of(
        entry.pending_peers(), [&](const pb::Peer& other) { return other.id() == peer.id(); });
    voters.insert(lags ? voters.end() : voters.end() - report.replicas.lagging,
                  Peer{peer.id(), peer.store_id()});
    if (lags) ++report.replicas.lagging;
  }
}

void AddRegions(const pb::GetRegionResponse& answer, RegionPage& page) {
  AddRegion(answer, page);
  page.start_key = answer.region().start_key();
}

void AddRegions(const pb::QueryRegionResponse& answer, RegionPage& page) {
  for (const auto& by_id : answer.regions_by_id()) AddRegion(by_id.entry(), page);
}

template <typename Scan>
void AddRegions(const Scan& answer, RegionPage& page) {
  for (const pb::RegionEntry& entry : answer.regions()) AddRegion(entry, page);
}

template <typename Answer>
absl::StatusOr<RegionPage> Parse(std::string_view payload, ClusterId cluster) {
  Answer answer;
  if (absl::Status status = ParseAnswer(payload, answer); !status.ok()) return status;
  if (absl::Status status = StatusOf(answer.header(), cluster); !status.ok()) return status;
  RegionPage page;
  AddRegions(answer, page);
  return page;
}

}  // namespace

std::optional<RegionAnswer> RegionAnswerOf(std::string_view path) {
  if (path == "/pdpb.PD/GetRegion" || path == "/pdpb.PD/GetPrevRegion" || path == kGetRegionById) {
    return RegionAnswer::kOne;
  }
  if (path == kScanRegions) return RegionAnswer::kScan;
  if (path == "/pdpb.PD/BatchScanRegions") return RegionAnswer::kBatchScan;
  if (path == "/pdpb.PD/QueryRegion") return RegionAnswer::kQuery;
  return std::nullopt;
}

absl::StatusOr<RegionPage> ParseRegions(RegionAnswer kind, std::string_view answer,
                                        ClusterId cluster) {
  switch (kind) {
    case RegionAnswer::kOne:
      return Parse<pb::GetRegionResponse>(answer, cluster);
    case RegionAnswer::kScan:
      return Parse<pb::ScanRegionsResponse>(answer, cluster);
    case RegionAnswer::kBatchScan:
      return Parse<pb::BatchScanRegionsResponse>(answer, cluster);
    case RegionAnswer::kQuery:
      break;
  }
  return Parse<pb::QueryRegionResponse>(answer, cluster);
}

}  // namespace sidecar
