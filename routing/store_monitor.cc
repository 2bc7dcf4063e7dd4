#include "routing/store_monitor.h"

namespace sidecar {
namespace {

constexpr Duration kNeighbourPeriod = 1s;

// A restarting store is seen by a neighbour a moment before it is seen from here, so the first
// sighting only sends a probe, and the second is believed.
constexpr Duration kSecondSightingAfter = 100ms;
constexpr int kSightingsOfCutLink = 2;

}  // namespace

template <typename Change>
void StoreMonitor::Update(StoreId store, Change change) {
  const auto found = stores_.find(store);
  if (found == stores_.end()) return;
  Entry& entry = found->second;
  const StoreState previous = entry.health.state();
  const bool was_cut_off = entry.cut_off;
  change(entry);
  agenda_.Set(store, entry.health.next_wake());
  if (entry.health.state() != StoreState::kDown) {
    entry.cut_off = false;
    entry.neighbour_sightings = 0;
  }
  if (entry.health.state() == previous && entry.cut_off == was_cut_off) return;
  changed_.push_back(store);
  effects_.StoreChanged(store, previous);
}

void StoreMonitor::Watch(StoreId store, Instant now) {
  const bool is_new = stores_.try_emplace(store, now, jitter_).second;
  Update(store, [&](Entry& entry) {
    if (!is_new) entry.health.ProbeAfresh(now);
  });
}

void StoreMonitor::Forget(StoreId store) {
  stores_.erase(store);
  agenda_.Cancel(store);
  changed_.push_back(store);
}

void StoreMonitor::OnEvidence(StoreId store, const Evidence& evidence, Instant now) {
  Update(store, [&](Entry& entry) { entry.health.OnEvidence(evidence, now); });
}

void StoreMonitor::OnProbeResult(StoreId store, ProbeOutcome outcome, Instant now) {
  Update(store, [&](Entry& entry) { entry.health.OnProbeResult(outcome, now); });
}

void StoreMonitor::OnPingResult(StoreId store, bool answered, Instant now) {
  Update(store, [&](Entry& entry) { entry.health.OnPingResult(answered, now); });
}

void StoreMonitor::CheckForCutLink(StoreId store, StoreId neighbour, Instant now) {
  const auto found = stores_.find(store);
  if (found == stores_.end()) return;
  Entry& entry = found->second;
  const Duration period = entry.neighbour_sightings == 1 ? kSecondSightingAfter : kNeighbourPeriod;
  if (entry.asking_neighbour || now < entry.asked_neighbour_at + period) return;
  entry.asking_neighbour = true;
  entry.asked_neighbour_at = now;
  effects_.ProbeThrough(neighbour, store);
}

void StoreMonitor::OnNeighbourResult(StoreId store, bool reached, Instant now) {
  Update(store, [&](Entry& entry) {
    entry.asking_neighbour = false;
    entry.neighbour_sightings = reached ? entry.neighbour_sightings + 1 : 0;
    entry.cut_off = entry.neighbour_sightings >= kSightingsOfCutLink;
    if (entry.neighbour_sightings == 1) entry.health.ProbeAfresh(now);
  });
}

void StoreMonitor::Wake(Instant now) {
  while (const auto store = agenda_.TakeDue(now)) {
    Update(*store, [&](Entry& entry) {
      const StoreHealth::Check check = entry.health.Wake(now);
      if (check == StoreHealth::Check::kProbe) effects_.Probe(*store, entry.health.probe_target());
      if (check == StoreHealth::Check::kPing) effects_.Ping(*store);
    });
  }
}

StoreStatus StoreMonitor::StatusOf(StoreId store) const {
  const auto found = stores_.find(store);
  if (found == stores_.end()) return {};
  const auto& [id, entry] = *found;
  return {.state = entry.health.state(),
          .reason = entry.cut_off ? "other stores reach it, but this host does not"
                                  : entry.health.reason(),
          .since = entry.health.since(),
          .cut_off = entry.cut_off};
}

}  // namespace sidecar
