#include "health/latencies.h"

#include <algorithm>
#include <bit>

namespace sidecar {
namespace {

// By Gauge. Below these, a client would gain less than a second attempt costs it.
constexpr std::array<Duration, 2> kLeastLateness = {20ms, 100ms};
constexpr int kTimesItsUsual = 5;
// A follower's answer and its proof take about three round trips.
constexpr int kTimesPeersUsual = 3;

constexpr int kRequestsPerLateOne = 10;  // In a slot that counts as late.
// Of the last 32 slots. One pause does not fill so many.
constexpr int kLateSlotsToEnter = 5;
constexpr int kLateSlotsToStay = 2;
constexpr int kLateSlotsOfAPeer = 3;
// One of these must be late, or the end of an overload would leave slow those who forget it last.
constexpr uint32_t kLastSlots = 0b111;
// Without traffic for so long, nothing is known.
constexpr Duration kLatencyMemory = 30s;

// The first replies include connections and cold caches.
constexpr int kFirstReplies = 8;
// So the usual time doubles in 17 s at the quickest, and cannot follow a store into illness.
constexpr Duration kLearningPeriod = 250ms;
constexpr int kStepsPerUsual = 100;

}  // namespace

void Latencies::Record::Learn(Duration latency, bool may_rise, Instant now) {
  if (learned < kFirstReplies) {
    usual = learned++ == 0 ? latency : std::min(usual, latency);
  } else if (now >= learned_at + kLearningPeriod && (may_rise || latency < usual)) {
    usual += (latency < usual ? -usual : usual) / kStepsPerUsual;
    learned_at = now;
  }
}

int Latencies::Record::late_slots() const { return std::popcount(slots); }

void Latencies::Add(StoreId store, const LatencySample& sample, Instant now) {
  Record& record = stores_[store].at(static_cast<size_t>(sample.gauge));
  // A worker's next sample may come a moment early by this clock.
  if (now >= record.slot_began + kLatencySlot * 9 / 10) {
    record.slots <<= 1U;
    record.slot_began = now;
    record.requests = record.late = 0;
  }
  record.requests += sample.requests;
  record.late += sample.late;
  const bool late = record.late > 0 && record.late * kRequestsPerLateOne >= record.requests;
  record.slots = (record.slots & ~1U) | (late ? 1U : 0U);
  if (sample.latest > Duration()) record.Learn(sample.latest, !record.finding.slow, now);
  next_wake_ = std::min(next_wake_, std::max(now, reviewed_at_ + kLatencySlot));
}

void Latencies::Forgive(StoreId store) {
  for (Record& record : stores_[store]) {
    record.slots = 0;
    record.finding.late = record.finding.slow = false;
  }
}

std::vector<StoreId> Latencies::Wake(Instant now) {
  std::vector<StoreId> changed;
  if (now < next_wake_) return changed;
  reviewed_at_ = now;
  next_wake_ = kNever;
  Review(1, now, changed);
  if (Review(0, now, changed)) {
    for (const auto& [id, records] : stores_) changed.push_back(id);
  }
  std::ranges::sort(changed);
  return changed;
}

bool Latencies::Review(size_t gauge, Instant now, std::vector<StoreId>& changed) {
  std::vector<Duration> usuals;
  size_t in_use = 0;
  int worst = 0;
  for (auto& [id, records] : stores_) {
    Record& record = records.at(gauge);
    if (record.learned > 0) usuals.push_back(record.usual);
    if (now >= record.slot_began + kLatencyMemory) {
      record.slots = 0;
      continue;
    }
    ++in_use;
    worst = std::max(worst, record.late_slots());
    if (record.slots != 0) next_wake_ = std::min(next_wake_, record.slot_began + kLatencyMemory);
  }
  // Peers that stumble now and then do not excuse a store that is late all the time.
  const int telling = std::max(kLateSlotsOfAPeer, worst / 2);
  const size_t late = std::ranges::count_if(
      stores_, [&](const auto& store) { return store.second.at(gauge).late_slots() >= telling; });
  const bool widespread = late >= 2 && late * 2 > in_use;
  const auto median = usuals.begin() + std::ssize(usuals) / 2;
  std::ranges::nth_element(usuals, median);

  for (auto& [id, records] : stores_) {
    Record& record = records.at(gauge);
    if (record.learned == 0) continue;
    Finding finding = record.finding;
    const Duration limit = std::max(
        {kLeastLateness.at(gauge), kTimesItsUsual * record.usual, kTimesPeersUsual * *median});
    // Each change is told to every worker.
    if (std::chrono::abs(limit - finding.late_after) > limit / 4) finding.late_after = limit;
    finding.late = record.late_slots() >= (finding.late ? kLateSlotsToStay : kLateSlotsToEnter);
    const bool falls_behind = record.late_slots() >= std::max(kLateSlotsToEnter, telling) &&
                              (record.slots & kLastSlots) != 0;
    finding.slow = finding.late && !widespread && (finding.slow || falls_behind);
    if (std::exchange(record.finding, finding) != finding) changed.push_back(id);
  }
  return std::exchange(widespread_.at(gauge), widespread) != widespread;
}

Latencies::Findings Latencies::FindingsOf(StoreId store) const {
  const auto found = stores_.find(store);
  return found == stores_.end() ? Findings()
                                : Findings{found->second[0].finding, found->second[1].finding};
}

}  // namespace sidecar
