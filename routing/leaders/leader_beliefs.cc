#include "routing/leaders/leader_beliefs.h"

#include <algorithm>

namespace sidecar {

void LeaderBeliefs::Hear(RegionId region, const Peer& leader, Instant now) {
  const Treatment& named = stores_.TreatmentOf(leader.store);
  if (named.unreachable) return;
  // Sources lag by different amounts. If each could replace the other's word, two ill stores
  // would hint at each other, so a standing belief yields only to a store in better shape.
  if (const auto standing = LeaderOf(region, now); standing && *standing != leader) {
    if (!stores_.TreatmentOf(standing->store).doubted || named.doubted) return;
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

void LeaderBeliefs::DenyAll() {
  beliefs_.ForEach([](RegionId /*region*/, Belief& belief) {
    if (belief.leader) belief.denied.push_back(std::exchange(belief.leader, {})->store);
  });
}

std::optional<Peer> LeaderBeliefs::LeaderOf(RegionId region, Instant now) const {
  const Belief* belief = beliefs_.Find(region);
  if (belief == nullptr || !belief->leader || now - belief->confirmed_at > kBeliefLifetime ||
      stores_.TreatmentOf(belief->leader->store).unreachable) {
    return std::nullopt;
  }
  return belief->leader;
}

}  // namespace sidecar
