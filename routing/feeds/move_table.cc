#include "routing/feeds/move_table.h"

#include <algorithm>

namespace sidecar {
namespace {

constexpr Duration kTimeToRegister = 3s;
constexpr Duration kTimeToScan = 1min;
constexpr Duration kLookPeriod = 100ms;

}  // namespace

bool MoveTable::Begin(FeedId feed, const FeedStyle& style, const Departure& departure,
                      Instant now) {
  Window& window = windows_[feed];
  if (size_ >= kMaxMoves || window.unregistered >= style.most_unregistered ||
      window.uninitialized >= style.most_uninitialized) {
    return false;
  }
  ++size_;
  ++window.unregistered;
  ++window.uninitialized;
  Region& region = regions_[departure.region];
  region.latest = departure;
  region.moves.push_back({feed, now + kTimeToRegister});
  return true;
}

std::optional<FeedId> MoveTable::Advance(RegionId region, MoveStep step, Instant now) {
  const auto found = regions_.find(region);
  if (found == regions_.end()) return std::nullopt;
  std::vector<Move>& moves = found->second.moves;
  if (step == MoveStep::kRegistered) {
    const auto move = std::ranges::find(moves, false, &Move::registered);
    if (move == moves.end()) return std::nullopt;
    *move = {move->feed, now + kTimeToScan, true};
    --windows_.at(move->feed).unregistered;
    return move->feed;
  }
  const Move ended = moves.front();  // The registered ones come first.
  Uncount(ended);
  moves.erase(moves.begin());
  if (moves.empty()) regions_.erase(found);
  return ended.feed;
}

void MoveTable::GiveUp(Instant now) {
  if (now < next_look_) return;
  next_look_ = now + kLookPeriod;
  EndIf([&](const Move& move) { return move.given_up_at <= now; });
}

void MoveTable::Drop(FeedId feed) {
  EndIf([&](const Move& move) { return move.feed == feed; });
  windows_.erase(feed);
}

std::optional<Peer> MoveTable::NewLeaderOf(RegionId region, StoreId from) const {
  const auto found = regions_.find(region);
  return found != regions_.end() && found->second.latest.from == from ? found->second.latest.to
                                                                      : std::nullopt;
}

void MoveTable::Uncount(const Move& move) {
  Window& window = windows_.at(move.feed);
  --size_;
  --window.uninitialized;
  if (!move.registered) --window.unregistered;
}

template <typename Predicate>
void MoveTable::EndIf(Predicate ends) {
  for (auto& [id, region] : regions_) {
    for (const Move& move : region.moves) {
      if (ends(move)) Uncount(move);
    }
    std::erase_if(region.moves, ends);
  }
  absl::erase_if(regions_, [](const auto& entry) { return entry.second.moves.empty(); });
}

}  // namespace sidecar
