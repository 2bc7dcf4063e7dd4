#include "proxy/cdc/shared_feeds.h"

#include <algorithm>

namespace sidecar {

bool SharedFeeds::BeginMove(FeedId feed, const FeedStyle& style, const Departure& departure,
                            const std::function<void()>& on_room) {
  const std::lock_guard lock(mutex_);
  const bool begun = moves_.Begin(feed, style, departure, std::chrono::steady_clock::now());
  if (!begun) blocked_.try_emplace(feed, on_room);
  move_count_ = moves_.size();
  return begun;
}

bool SharedFeeds::Advance(RegionId region, MoveStep step) {
  if (!any_moves()) return false;
  const std::lock_guard lock(mutex_);
  const std::optional<FeedId> feed = moves_.Advance(region, step, std::chrono::steady_clock::now());
  if (!feed) return false;
  move_count_ = moves_.size();
  if (const auto blocked = blocked_.extract(*feed)) blocked.mapped()();
  return true;
}

void SharedFeeds::GiveUpOverdue() {
  if (!any_moves()) return;
  const std::lock_guard lock(mutex_);
  moves_.GiveUp(std::chrono::steady_clock::now());
  move_count_ = moves_.size();
}

void SharedFeeds::DropMoves(FeedId feed) {
  const std::lock_guard lock(mutex_);
  moves_.Drop(feed);
  blocked_.erase(feed);
  move_count_ = moves_.size();
}

std::optional<Peer> SharedFeeds::NewLeaderOf(RegionId region, StoreId from) const {
  const std::lock_guard lock(mutex_);
  return moves_.NewLeaderOf(region, from);
}

void SharedFeeds::Publish(const void* feed, FeedSummary summary) {
  const std::lock_guard lock(mutex_);
  feeds_[feed] = std::move(summary);
}

void SharedFeeds::Retract(const void* feed) {
  const std::lock_guard lock(mutex_);
  feeds_.erase(feed);
}

std::vector<FeedSummary> SharedFeeds::Feeds() const {
  std::vector<FeedSummary> feeds;
  const std::lock_guard lock(mutex_);
  feeds.reserve(feeds_.size());
  for (const auto& [feed, summary] : feeds_) feeds.push_back(summary);
  std::ranges::sort(feeds, {}, &FeedSummary::store);
  return feeds;
}

}  // namespace sidecar
