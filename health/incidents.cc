#include "health/incidents.h"

#include <algorithm>
#include <utility>

namespace sidecar {
namespace {

// A new process needs some seconds to find a store ill again.
constexpr Duration kTimeToResume = 15s;
// Throttling that has gone on for longer is not how an illness began.
constexpr Duration kLongestPrelude = 10s;

uint64_t Milliseconds(Duration duration) { return static_cast<uint64_t>(duration / 1ms); }

// A hedge is no sign of trouble: healthy stores have their late reads too.
std::optional<Ailment> SymptomOf(const Sighting& seen) {
  using enum Outcome;
  const OutcomeCounts& requests = seen.requests;
  if (seen.overdue + requests[kDelayed] > 0)
    return Ailment{Cause::kUnanswered, "requests wait over a second for its answer"};
  if (requests[kAbandoned] > 0)
    return Ailment{Cause::kUnanswered, "clients give up before it answers"};
  if (requests[kFailed] > 0) return Ailment{Cause::kFailing, "requests to it fail"};
  for (const Outcome steered : {kRedirected, kFollower, kDetoured, kFailed}) {
    if (requests[steered] + seen.would[steered] > 0)
      return Ailment{Cause::kSuspect, seen.doubt.empty() ? "it was in doubt" : seen.doubt};
  }
  if (requests[kBusy] > 0) return Ailment{Cause::kThrottled, "it refuses some requests as busy"};
  return std::nullopt;
}

bool IsMinor(const Incident& incident) {
  return !incident.open && incident.cause < Cause::kPinned &&
         incident.requests[Outcome::kFailed] + incident.requests[Outcome::kAbandoned] == 0;
}

}  // namespace

void Incidents::Restore(std::vector<Incident> saved, Moment now) {
  all_ = std::move(saved);
  for (Incident& incident : all_) {
    if (!incident.open) continue;
    const bool recent = now.unix_ms < incident.last_ms + 2 * Milliseconds(kTimeToResume);
    Open open{incident.id,
              now.steady + kTimeToResume,
              now.steady,
              {incident.cause, "it was so before the sidecar restarted"}};
    open.lasted.at(static_cast<size_t>(incident.cause)) =
        std::min(incident.last_ms - incident.start_ms, Milliseconds(24h)) * 1ms;
    if (recent && open_.try_emplace(incident.store, open).second) continue;
    incident.open = false;
    observer_.OnIncidentEnded(incident);
  }
}

void Incidents::Note(const Sighting& sighting, Moment now) {
  const std::optional<Ailment> ailment = sighting.ailment ? sighting.ailment : SymptomOf(sighting);
  const bool throttled = ailment && ailment->cause == Cause::kThrottled;
  auto found = open_.find(sighting.store);
  if (found != open_.end() && ailment && !throttled) {
    const Incident& before = RecordOf(found->second);
    if (before.cause == Cause::kThrottled &&
        now.unix_ms > before.start_ms + Milliseconds(kLongestPrelude)) {
      End(sighting.store);
      found = open_.end();
    }
  }
  if (found == open_.end() && !ailment) {
    if (sighting.doubt.empty()) {
      doubted_since_ms_.erase(sighting.store);
    } else {
      doubted_since_ms_.try_emplace(sighting.store, now.unix_ms);
    }
    return;
  }
  Open& open = found == open_.end() ? Begin(sighting, *ailment, now) : found->second;
  Incident& incident = RecordOf(open);
  incident.requests += sighting.requests;
  incident.would += sighting.would;
  incident.longest_wait_ms =
      std::max(incident.longest_wait_ms, Milliseconds(sighting.longest_wait));
  if (sighting.leaders_moved && incident.leaders_moved_ms == 0)
    incident.leaders_moved_ms = now.unix_ms;

  const bool lasted = std::exchange(open.lasting, sighting.ailment || sighting.overdue > 0);
  const Duration since = now.steady - std::exchange(open.noted_at, now.steady);
  if (lasted) {
    open.lasted.at(static_cast<size_t>(open.latest.cause)) += since;
    Weigh(open, open.latest);
  }
  // Throttling may go on for ever, and must not keep another incident open.
  const bool troubled = ailment && (!throttled || incident.cause == Cause::kThrottled);
  if (troubled) Weigh(open, open.latest = *ailment);
  if (troubled || lasted) {
    incident.last_ms = std::max(now.unix_ms, incident.start_ms);
    incident.mode = sighting.mode;
    open.calm_at = now.steady + kCalmToEndIncident;
  }
}

void Incidents::EndCalmOnes(Instant now) {
  std::vector<StoreId> calm;
  for (const auto& [store, open] : open_) {
    if (now >= open.calm_at) calm.push_back(store);
  }
  for (const StoreId store : calm) End(store);
}

std::optional<Ailment> Incidents::AilmentOf(StoreId store) const {
  const auto found = open_.find(store);
  return found == open_.end() ? std::nullopt : std::optional(found->second.latest);
}

Incidents::Open& Incidents::Begin(const Sighting& sighting, const Ailment& ailment, Moment now) {
  uint64_t start_ms = now.unix_ms - Milliseconds(sighting.longest_wait);
  if (const auto doubted = doubted_since_ms_.extract(sighting.store))
    start_ms = std::min(start_ms, doubted.mapped());
  const uint64_t id = all_.empty() ? 1 : all_.back().id + 1;
  MakeRoom();
  all_.push_back({.id = id,
                  .store = sighting.store,
                  .address = std::string(sighting.address),
                  .start_ms = start_ms,
                  .last_ms = now.unix_ms,
                  .cause = ailment.cause,
                  .evidence = std::string(ailment.evidence),
                  .mode = sighting.mode});
  observer_.OnIncidentChanged(all_.back(), true);
  return open_[sighting.store] = {.id = id, .noted_at = now.steady, .latest = ailment};
}

void Incidents::Weigh(Open& open, const Ailment& ailment) {
  Incident& incident = RecordOf(open);
  const auto lasting = [&](Cause cause) {
    return Lasting{cause, open.lasted.at(static_cast<size_t>(cause))};
  };
  if (!Outweighs(lasting(ailment.cause), lasting(incident.cause))) return;
  incident.cause = ailment.cause;
  incident.evidence = ailment.evidence;
  observer_.OnIncidentChanged(incident, false);
}

void Incidents::End(StoreId store) {
  Incident& incident = RecordOf(open_.extract(store).mapped());
  incident.open = false;
  observer_.OnIncidentEnded(incident);
}

// Open ones stay, and the number of stores bounds them.
void Incidents::MakeRoom() {
  if (all_.size() < kMaxIncidents) return;
  const bool mostly_minor = std::ranges::count_if(all_, IsMinor) * 2 > std::ssize(all_);
  const auto oldest = mostly_minor ? std::ranges::find_if(all_, IsMinor)
                                   : std::ranges::find(all_, false, &Incident::open);
  if (oldest != all_.end()) all_.erase(oldest);
}

Incident& Incidents::RecordOf(const Open& open) {
  return *std::ranges::lower_bound(all_, open.id, {}, &Incident::id);
}

}  // namespace sidecar
