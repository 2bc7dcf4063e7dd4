#include "proxy/cdc/feed_board.h"

#include <algorithm>

namespace sidecar {

bool FeedBoard::BeginMove(FeedId feed, const FeedStyle& style, const Departure& departure,
                          const std::function<void()>& on_room) {
  const std::lock_guard lock(mutex_);
  const bool begun = moves_.Begin(feed, style, departure, std::chrono::steady_clock::now());
  if (!begun) blocked_.try_emplace(feed, on_room);
  move_count_ = moves_.size();
  return begun;
}

bool FeedBoard::Advance(RegionId region, MoveStep step) {
  if (!any_moves()) return false;
  const std::lock_guard lock(mutex_);
  const std::optional<FeedId> feed = moves_.Advance(region, step, std::chrono::steady_clock::now());
  if (!feed) return false;
  move_count_ = moves_.size();
  if (const auto blocked = blocked_.extract(*feed)) blocked.mapped()();
  return true;
}

void FeedBoard::GiveUpOverdue() {
  if (!any_moves()) return;
  const std::lock_guard lock(mutex_);
  moves_.GiveUp(std::chrono::steady_clock::now());
  move_count_ = moves_.size();
}

void FeedBoard::DropMoves(FeedId feed) {
  const std::lock_guard lock(mutex_);
  moves_.Drop(feed);
  blocked_.erase(feed);
  move_count_ = moves_.size();
}

std::optional<Peer> FeedBoard::NewLeaderOf(RegionId region, StoreId from) const {
  const std::lock_guard lock(mutex_);
  return moves_.NewLeaderOf(region, from);
}

void FeedBoard::Publish(const void* feed, FeedSummary summary) {
  const std::lock_guard lock(mutex_);
  feeds_[feed] = std::move(summary);
}

void FeedBoard::Retract(const void* feed) {
  const std::lock_guard lock(mutex_);
  feeds_.erase(feed);
}

std::vector<FeedSummary> FeedBoard::Feeds() const {
  std::vector<FeedSummary> feeds;
  const std::lock_guard lock(mutex_);
  feeds.reserve(feeds_.size());
  for (const auto& [feed, summary] : feeds_) feeds.push_back(summary);
  std::ranges::sort(feeds, {}, &FeedSummary::store);
  return feeds;
}

}  // namespace sidecar
