#include "proxy/cdc/feed_board.h"

#include <algorithm>

namespace sidecar {

bool FeedBoard::BeginMove(RegionId region, StoreId from, const std::optional<Peer>& to,
                          const OnStep& on_step) {
  const absl::MutexLock lock(&mutex_);
  if (moves_.size() >= kMaxMoves) return false;
  Move& move = moves_[region];
  move.from = from;
  move.to = to;
  if (std::ranges::find(move.listeners, on_step) == move.listeners.end())
    move.listeners.push_back(on_step);
  move_count_ = moves_.size();
  return true;
}

bool FeedBoard::Advance(RegionId region, MoveStep step) {
  if (!any_moves()) return false;
  const absl::MutexLock lock(&mutex_);
  const auto found = moves_.find(region);
  if (found == moves_.end()) return false;
  for (const OnStep& on_step : found->second.listeners) (*on_step)(region, step);
  if (step == MoveStep::kEnded) moves_.erase(found);
  move_count_ = moves_.size();
  return true;
}

std::optional<Peer> FeedBoard::NewLeaderOf(RegionId region, StoreId from) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = moves_.find(region);
  return found != moves_.end() && found->second.from == from ? found->second.to : std::nullopt;
}

void FeedBoard::Publish(const void* feed, FeedSummary summary) {
  const absl::MutexLock lock(&mutex_);
  feeds_[feed] = std::move(summary);
}

void FeedBoard::Retract(const void* feed) {
  const absl::MutexLock lock(&mutex_);
  feeds_.erase(feed);
}

std::vector<FeedSummary> FeedBoard::Feeds() const {
  std::vector<FeedSummary> feeds;
  const absl::MutexLock lock(&mutex_);
  feeds.reserve(feeds_.size());
  for (const auto& [feed, summary] : feeds_) feeds.push_back(summary);
  std::ranges::sort(feeds, {}, &FeedSummary::store);
  return feeds;
}

}  // namespace sidecar
