#include "routing/store_monitor.h"

#include <algorithm>

#include "routing/versions.h"

namespace sidecar {
namespace {

constexpr Duration kNeighbourPeriod = 1s;

// A returning store is seen by a neighbour a moment before it is seen from here. So the first
// sighting only sends a probe, and the second is sought once that is overdue or refused.
constexpr Duration kSecondSightingAfterRefusal = 100ms;
constexpr int kSightingsOfCutLink = 2;

// Such a store keeps its leaders, so every moment after the link's return counts, and a connection
// that is being tried waits ever longer. client-go would dial as often.
constexpr Duration kCutLinkProbeTimeout = 1s;

}  // namespace

StoreState StoreMonitor::Entry::state() const {
  if (pin.as == Pin::As::kTrusted) return StoreState::kHealthy;
  const bool avoided = pin.as == Pin::As::kAvoided && health.state() != StoreState::kDown;
  return avoided ? StoreState::kHalfDead : health.state();
}

std::string_view StoreMonitor::Entry::reason() const {
  if (pin.as == Pin::As::kTrusted) return "an operator has pinned it as trusted";
  if (state() != health.state()) return "an operator has pinned it as avoided";
  return cut_off ? "other stores reach it, but this host does not" : health.reason();
}

template <typename Change>
void StoreMonitor::Update(StoreId store, Change change) {
  const auto found = stores_.find(store);
  if (found == stores_.end()) return;
  Entry& entry = found->second;
  const StoreState previous = entry.state();
  const bool was_cut_off = entry.cut_off;
  const Pin old_pin = entry.pin;
  change(entry);
  agenda_.Set(store, std::min(entry.health.next_wake(), entry.pin.until));
  if (entry.state() != StoreState::kDown) {
    entry.cut_off = false;
    entry.neighbour_sightings = 0;
  }
  if (entry.state() != previous) {
    entry.since = std::max(entry.health.since(), entry.pin_changed_at);
  } else if (entry.cut_off == was_cut_off && entry.pin == old_pin) {
    return;
  }
  changed_.push_back(store);
  effects_.StoreChanged(store, previous);
}

void StoreMonitor::Watch(StoreId store, std::string_view version, Instant now) {
  const bool is_new = stores_.try_emplace(store, now, jitter_).second;
  Update(store, [&](Entry& entry) {
    entry.sound_follower = HasSoundFollowerReads(version);
    if (!is_new) entry.health.ProbeAfresh(now);
  });
}

void StoreMonitor::Forget(StoreId store) {
  stores_.erase(store);
  agenda_.Cancel(store);
  changed_.push_back(store);
}

void StoreMonitor::ProbeAfresh(StoreId store, Instant now) {
  Update(store, [&](Entry& entry) { entry.health.ProbeAfresh(now); });
}

void StoreMonitor::SetPin(StoreId store, const Pin& pin, Instant now) {
  Update(store, [&](Entry& entry) {
    entry.pin = pin;
    entry.pin_changed_at = now;
  });
}

void StoreMonitor::OnEvidence(StoreId store, const Evidence& evidence, Instant now) {
  Update(store, [&](Entry& entry) { entry.health.OnEvidence(evidence, now); });
}

void StoreMonitor::OnProbeResult(StoreId store, ProbeOutcome outcome, Instant now) {
  Update(store, [&](Entry& entry) {
    entry.health.OnProbeResult(outcome, now);
    if (entry.cut_off && entry.health.silent()) entry.health.ProbeAfresh(now);
    if (entry.neighbour_sightings == 1 && outcome == ProbeOutcome::kUnreachable) {
      entry.ask_neighbour_at = std::min(entry.ask_neighbour_at, now + kSecondSightingAfterRefusal);
    }
  });
}

void StoreMonitor::OnPingResult(StoreId store, bool answered, Instant now) {
  Update(store, [&](Entry& entry) { entry.health.OnPingResult(answered, now); });
}

bool StoreMonitor::TakeTrial(StoreId store) {
  const auto found = stores_.find(store);
  return found != stores_.end() && found->second.pin == Pin() && found->second.health.TakeTrial();
}

void StoreMonitor::CheckForCutLink(StoreId store, StoreId neighbour, Instant now) {
  const auto found = stores_.find(store);
  if (found == stores_.end()) return;
  Entry& entry = found->second;
  if (entry.asking_neighbour || now < entry.ask_neighbour_at) return;
  entry.asking_neighbour = true;
  entry.ask_neighbour_at = now + kNeighbourPeriod;
  effects_.ProbeThrough(neighbour, store);
}

void StoreMonitor::OnNeighbourResult(StoreId store, bool reached, Instant now) {
  Update(store, [&](Entry& entry) {
    entry.asking_neighbour = false;
    entry.neighbour_sightings = reached ? entry.neighbour_sightings + 1 : 0;
    entry.cut_off = entry.neighbour_sightings >= kSightingsOfCutLink;
    if (entry.neighbour_sightings != 1) return;
    entry.health.ProbeAfresh(now);
    entry.ask_neighbour_at = now + kProbeOverdue;
  });
}

void StoreMonitor::Wake(Instant now) {
  while (const auto store = agenda_.TakeDue(now)) {
    Update(*store, [&](Entry& entry) {
      if (now >= entry.pin.until) {
        entry.pin = {};
        entry.pin_changed_at = now;
      }
      const StoreHealth::Check check = entry.health.Wake(now);
      if (check == StoreHealth::Check::kProbe) {
        ProbeOrder order = entry.health.probe_order();
        if (entry.cut_off && entry.health.silent()) order.timeout = kCutLinkProbeTimeout;
        effects_.Probe(*store, order);
      }
      if (check == StoreHealth::Check::kPing) effects_.Ping(*store);
    });
  }
}

StoreStatus StoreMonitor::StatusOf(StoreId store) const {
  const auto found = stores_.find(store);
  if (found == stores_.end()) return {};
  const auto& [id, entry] = *found;
  return {entry.state(), entry.reason(),       entry.since,           entry.cut_off,
          entry.pin,     entry.health.state(), entry.health.silent(), entry.sound_follower};
}

}  // namespace sidecar
