#include "health/store_monitor.h"

#include <algorithm>

#include "proto/versions.h"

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

Treatment StoreMonitor::Prescribe(const Entry& entry) const {
  using enum StoreState;
  using enum Treatment::GoodNews;
  const StoreState state = entry.state();
  return {.since = entry.since,
          .inspected = Inspects(mode_),
          .enforced = Enforces(mode_),
          .doubted = !IsServing(state),
          .abandoned = IsIll(state),
          .reads_at_followers = state == kHalfDead,
          .unreachable = state == kDown,
          .cut_off = entry.cut_off,
          .silent = entry.health.silent(),
          .serves_as_follower = IsServing(state) && entry.sound_follower,
          .wanted_news = state == kHealthy ? kNone : (state == kSuspect ? kAny : kRecent),
          .trials = entry.trials};
}

template <typename Change>
void StoreMonitor::Update(StoreId store, Change change) {
  const auto found = stores_.find(store);
  if (found == stores_.end()) return;
  Entry& entry = found->second;
  const StoreStatus previous = StatusOf(store);
  if (mode_ != Mode::kPassthrough) {
    change(entry);
    schedule_.Set(store, std::min(entry.health.next_wake(), entry.pin.until));
  }
  if (entry.health.TakeTrial() && entry.pin == Pin()) ++entry.trials;
  if (entry.state() != StoreState::kDown) {
    entry.cut_off = false;
    entry.neighbour_sightings = 0;
  }
  if (entry.state() != previous.state)
    entry.since = std::max(entry.health.since(), entry.pin_changed_at);
  const Treatment treatment = Prescribe(entry);
  if (std::exchange(entry.treatment, treatment) == treatment && entry.pin == previous.pin) return;
  ++changes_;
  checks_.OnStoreChanged(store, previous);
}

void StoreMonitor::SetMode(Mode mode, Instant now) {
  const bool judged_before = std::exchange(mode_, mode) != Mode::kPassthrough;
  for (auto& [id, entry] : stores_) {
    if (mode == Mode::kPassthrough) {
      const bool sound_follower = entry.sound_follower;
      entry = Entry(now, jitter_);
      entry.sound_follower = sound_follower;
      schedule_.Cancel(id);
    }
    Update(id, [&](Entry& judged) {
      if (!judged_before) judged.health.ProbeAfresh(now);
    });
  }
}

void StoreMonitor::Watch(StoreId store, std::string_view version, Instant now) {
  const auto [place, is_new] = stores_.try_emplace(store, now, jitter_);
  place->second.sound_follower = HasSoundFollowerReads(version);
  Update(store, [&, is_new = is_new](Entry& entry) {
    if (!is_new) entry.health.ProbeAfresh(now);
  });
}

void StoreMonitor::Forget(StoreId store) {
  stores_.erase(store);
  schedule_.Cancel(store);
  ++changes_;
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

void StoreMonitor::CheckForCutLink(StoreId store, StoreId neighbour, Instant now) {
  const auto found = stores_.find(store);
  if (found == stores_.end()) return;
  Entry& entry = found->second;
  if (entry.asking_neighbour || now < entry.ask_neighbour_at) return;
  entry.asking_neighbour = true;
  entry.ask_neighbour_at = now + kNeighbourPeriod;
  checks_.ProbeThrough(neighbour, store);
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
  while (const auto store = schedule_.TakeDue(now)) {
    Update(*store, [&](Entry& entry) {
      if (now >= entry.pin.until) {
        entry.pin = {};
        entry.pin_changed_at = now;
      }
      const StoreHealth::Check check = entry.health.Wake(now);
      if (check == StoreHealth::Check::kProbe) {
        ProbeOrder order = entry.health.probe_order();
        if (entry.cut_off && entry.health.silent()) order.timeout = kCutLinkProbeTimeout;
        checks_.Probe(*store, order);
      }
      if (check == StoreHealth::Check::kPing) checks_.Ping(*store);
    });
  }
}

StoreStatus StoreMonitor::StatusOf(StoreId store) const {
  const auto found = stores_.find(store);
  if (found == stores_.end()) return {};
  const auto& [id, entry] = *found;
  return {entry.state(),
          mode_ == Mode::kPassthrough ? "passthrough mode judges no store" : entry.reason(),
          entry.since, entry.pin, entry.health.state()};
}

Treatment StoreMonitor::TreatmentOf(StoreId store) const {
  const auto found = stores_.find(store);
  if (found != stores_.end()) return found->second.treatment;
  return {.doubted = true, .abandoned = true, .unreachable = true};
}

}  // namespace sidecar
