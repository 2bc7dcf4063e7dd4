#include "routing/leaders/lookup_pacer.h"

#include <algorithm>

namespace sidecar {
namespace {

constexpr int kMaxOutPerLane = 64;
constexpr size_t kMaxUnawaitedQueue = 32;
constexpr size_t kMaxQueue = 65'536;
constexpr Duration kFirstAgainAfter = 10s;

}  // namespace

void LookupPacer::Want(RegionId region, Duration period, bool awaited, bool election_due,
                       Instant now) {
  if (out_.contains(region) || firsts_.schedule.contains(region)) return;
  const Instant* last = finished_at_.Find(region);
  const bool first = last == nullptr || now - *last > kFirstAgainAfter;
  Lane& lane = first ? firsts_ : (election_due ? repeats_ : patient_);
  if (lane.schedule.size() >= (awaited ? kMaxQueue : kMaxUnawaitedQueue)) return;
  if (!lane.schedule.contains(region)) Cancel(region);
  const Instant due = first ? now : std::max(now, *last + period);
  lane.schedule.Set(region, std::min(due, lane.schedule.TimeOf(region)));
}

void LookupPacer::WantAsFirst(RegionId region, Instant now) {
  Cancel(region);
  firsts_.schedule.Set(region, now);
}

void LookupPacer::Cancel(RegionId region) {
  for (Lane* lane : {&firsts_, &repeats_, &patient_}) lane->schedule.Cancel(region);
}

void LookupPacer::Hasten(Instant now) {
  for (Lane* lane : {&repeats_, &repeats_, &patient_, &patient_}) {
    if (const auto region = lane->schedule.FirstAfter(now)) lane->schedule.Set(*region, now);
  }
}

std::optional<RegionId> LookupPacer::Start(Instant now) {
  for (Lane* lane : {&firsts_, &repeats_, &patient_}) {
    if (lane->next_start() > now) continue;
    const std::optional<RegionId> region = lane->schedule.TakeDue(now);
    if (!region || !lane->budget.Take(now)) continue;
    ++lane->out;
    out_.emplace(*region, lane);
    return region;
  }
  return std::nullopt;
}

void LookupPacer::Finish(RegionId region, bool found_leader, Instant now) {
  const auto node = out_.extract(region);
  if (!node) return;
  Lane& lane = *node.mapped();
  --lane.out;
  if (found_leader) lane.budget.Refund(2);
  if (found_leader && &lane == &firsts_) patient_.budget.Refund(2);
  finished_at_.Write(region) = now;
}

Instant LookupPacer::next_wake() const {
  return std::min({firsts_.next_start(), repeats_.next_start(), patient_.next_start()});
}

Instant LookupPacer::Lane::next_start() const {
  return out >= kMaxOutPerLane ? kNever : std::max(schedule.next(), budget.next_token());
}

}  // namespace sidecar
