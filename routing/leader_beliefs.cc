#include "routing/leader_beliefs.h"

#include <algorithm>

namespace sidecar {

void LeaderBeliefs::Hear(RegionId region, const Peer& leader, Instant now) {
  const StoreState state = stores_.StateOf(leader.store);
  if (state == StoreState::kDown) return;
  // Sources lag by different amounts. If each could replace the other's word, two ill stores
  // would hint at each other, so a standing belief yields only to a store in better shape.
  if (const auto standing = LeaderOf(region, now); standing && *standing != leader) {
    if (IsServing(stores_.StateOf(standing->store)) || !IsServing(state)) return;
  }
  Belief& belief = beliefs_.Write(region);
  if (std::ranges::find(belief.denied, leader.store) != belief.denied.end()) return;
  belief.leader = leader;
  belief.confirmed_at = now;
}

void LeaderBeliefs::Prove(RegionId region, const Peer& leader, Instant now) {
  Belief& belief = beliefs_.Write(region);
  belief.leader = leader;
  belief.confirmed_at = now;
  belief.denied.erase(std::remove(belief.denied.begin(), belief.denied.end(), leader.store),
                      belief.denied.end());
}

void LeaderBeliefs::Deny(RegionId region, StoreId store) {
  const Belief* standing = beliefs_.Find(region);
  if (standing == nullptr || !standing->leader || standing->leader->store != store) return;
  Belief& belief = beliefs_.Write(region);
  belief.leader.reset();
  belief.denied.push_back(store);
}

std::optional<Peer> LeaderBeliefs::LeaderOf(RegionId region, Instant now) const {
  const Belief* belief = beliefs_.Find(region);
  if (belief == nullptr || !belief->leader || now - belief->confirmed_at > kBeliefLifetime ||
      stores_.StateOf(belief->leader->store) == StoreState::kDown) {
    return std::nullopt;
  }
  return belief->leader;
}

}  // namespace sidecar
