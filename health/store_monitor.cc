#include "health/store_monitor.h"

#include <algorithm>

#include "proto/versions.h"

namespace sidecar {
namespace {

// Such a store keeps its leaders, so every moment after the link's return counts, and a connection
// that is being tried waits ever longer. client-go would dial as often.
constexpr Duration kCutLinkProbeTimeout = 1s;
// A store sends its score only with replies, and an evicted one soon has none to send.
constexpr Duration kSlowScoreMemory = 1min;
constexpr Duration kIllnessBeforeMoves = 2s;
// A full queue admits few of a quiet host's reads.
constexpr Duration kServingMemory = 5s;
constexpr int kMemoryPerReadTime = 5;
constexpr int kLeastBusyStores = 3;  // Two may well be stuck at once.

constexpr Treatment kUnknownStore{.doubted = true, .abandoned = true, .unreachable = true};

bool ProbesACutLink(const Diagnosis& store, StoreId path) {
  return path == 0 && store.link.cut() && store.health.state() == StoreState::kDown &&
         store.health.silent();
}

}  // namespace

template <typename Change>
void StoreMonitor::Update(StoreId store, Instant now, Change change) {
  const auto found = stores_.find(store);
  if (found == stores_.end()) return;
  auto& [diagnosis, status, treatment] = found->second;
  if (Inspects(all_.mode)) {
    change(diagnosis);
    if ((Enforces(all_.mode) ? diagnosis.Via(all_.cures) : 0) != treatment.path()) {
      // What was seen on the other way says nothing of this one.
      diagnosis.health = StoreHealth(now, jitter_);
      diagnosis.health.ProbeAfresh(now);
      if (diagnosis.link.lost_both_ways()) diagnosis.health.OnOutOfReach(now);
      latencies_.Forgive(store);
    }
    diagnosis.latency = latencies_.FindingsOf(store);
    diagnosis.link.SetDoubt(diagnosis.LinkDoubt());
    if (diagnosis.health.TakeTrial() && diagnosis.pin == Pin()) ++diagnosis.trials;
    diagnosis.Conclude(now);
    schedule_.Set(store, diagnosis.next_wake());
  }
  const StoreStatus previous = std::exchange(status, diagnosis.Status(all_));
  const Treatment before = std::exchange(treatment, diagnosis.Prescribe(all_));
  if (before == treatment && previous == status) return;
  ++changes_;
  checks_.OnStoreChanged(store, previous);
}

void StoreMonitor::SetMode(Mode mode, Instant now) {
  const bool judged_before = Inspects(std::exchange(all_.mode, mode));
  for (auto& [id, entry] : stores_) {
    if (!Inspects(mode)) {
      const Diagnosis forgotten = std::exchange(entry.diagnosis, Diagnosis(now, jitter_));
      entry.diagnosis.sound_follower = forgotten.sound_follower;
      entry.diagnosis.forwards = forgotten.forwards;
      latencies_.Forgive(id);
      schedule_.Cancel(id);
    }
    Update(id, now, [&](Diagnosis& diagnosis) {
      if (!judged_before) diagnosis.health.ProbeAfresh(now);
    });
  }
}

void StoreMonitor::SetCures(const Cures& cures, Instant now) {
  all_.cures = cures;
  for (const auto& [id, entry] : stores_) Update(id, now, [](Diagnosis& /*same*/) {});
}

void StoreMonitor::Watch(StoreId store, std::string_view version, Instant now) {
  const auto [place, is_new] = stores_.try_emplace(store, Entry{Diagnosis(now, jitter_)});
  Entry& entry = place->second;
  if (is_new) entry.status = entry.diagnosis.Status(all_);
  entry.diagnosis.sound_follower = HasSoundFollowerReads(version);
  entry.diagnosis.forwards = ForwardsCalls(version);
  Update(store, now, [&](Diagnosis& diagnosis) { diagnosis.health.ProbeAfresh(now); });
}

void StoreMonitor::Forget(StoreId store) {
  stores_.erase(store);
  latencies_.Forget(store);
  schedule_.Cancel(store);
  ++changes_;
}

void StoreMonitor::SetPin(StoreId store, const Pin& pin, Instant now) {
  Update(store, now, [&](Diagnosis& diagnosis) { diagnosis.pin = pin; });
}

void StoreMonitor::OnEvidence(StoreId store, const Evidence& evidence, Instant now) {
  Update(store, now, [&](Diagnosis& diagnosis) {
    const bool busy = evidence.signal == Signal::kReadBusy;
    if (busy) diagnosis.was_busy = {now + kBusyMemory};
    if ((busy || evidence.signal == Signal::kOverdue) &&
        IsOnlyOverloaded(diagnosis.last_reads, evidence.target.read_class, now))
      return;
    diagnosis.heard_from |= evidence.signal == Signal::kReadServed;
    diagnosis.health.OnEvidence(evidence, now);
  });
}

void StoreMonitor::OnLatency(StoreId store, const LatencySample& sample, Instant now) {
  Update(store, now, [&](Diagnosis& diagnosis) {
    if (TreatmentOf(store).path() == 0) latencies_.Add(store, sample, now);
    if (sample.late > 0) diagnosis.loses_packets = sample.loses_packets;
    // Each worker tells what it knows, which may be old.
    LastReads& last_reads = diagnosis.last_reads;
    if (sample.last_reads.latest() > last_reads.latest()) {
      last_reads.point_read_time = sample.last_reads.point_read_time;
      diagnosis.heard_from = true;
      if (sample.gauge == Gauge::kRead) diagnosis.health.OnReadsServed(sample.last_reads.latest());
    }
    std::ranges::transform(last_reads.by_pool, sample.last_reads.by_pool,
                           last_reads.by_pool.begin(), std::ranges::max);
  });
}

// A pool that still serves is not stuck, however full its queue. It would soon be half-dead by
// chance, and a fleet's probes, lookups and follower reads would then keep every queue full.
bool StoreMonitor::IsOnlyOverloaded(const LastReads& last_reads, const ReadClass& read_class,
                                    Instant now) {
  const Instant served_at = last_reads.by_pool.at(read_class.pool());
  return now < served_at + kServingMemory &&
         (now < served_at + kMemoryPerReadTime * last_reads.point_read_time || AreMostBusy(now));
}

bool StoreMonitor::AreMostBusy(Instant now) {
  if (now < counted_at_ + kLatencySlot) return most_are_busy_;
  counted_at_ = now;
  int serving = 0;
  int busy = 0;
  for (const auto& [id, entry] : stores_) {
    if (now >= entry.diagnosis.last_reads.latest() + kServingMemory) continue;
    ++serving;
    busy += entry.diagnosis.was_busy ? 1 : 0;
  }
  return most_are_busy_ = busy >= kLeastBusyStores && busy * 2 > serving;
}

void StoreMonitor::OnSlowScore(StoreId store, uint64_t score, Instant now) {
  Update(store, now, [&](Diagnosis& diagnosis) {
    diagnosis.scored_slow = {score >= kSlowScore ? now + kSlowScoreMemory : kNever};
  });
}

void StoreMonitor::OnAwaited(StoreId store, Instant now) {
  Update(store, now, [](Diagnosis& diagnosis) { diagnosis.link.Hurry(); });
}

void StoreMonitor::OnProbeResult(StoreId store, StoreId via, ProbeOutcome outcome, Instant now) {
  if (via != TreatmentOf(store).path()) return;
  Update(store, now, [&](Diagnosis& diagnosis) {
    diagnosis.heard_from |= outcome != ProbeOutcome::kNotSent;
    const bool says_nothing =
        outcome == ProbeOutcome::kRejected &&
        IsOnlyOverloaded(diagnosis.last_reads, diagnosis.health.probe_order().target.read_class,
                         now);
    diagnosis.health.OnProbeResult(says_nothing ? ProbeOutcome::kNotSent : outcome, now);
    if (ProbesACutLink(diagnosis, via)) diagnosis.health.ProbeAfresh(now);
  });
}

void StoreMonitor::OnPingResult(StoreId store, StoreId via, bool answered, Instant now) {
  if (via != TreatmentOf(store).path()) return;
  Update(store, now, [&](Diagnosis& diagnosis) { diagnosis.health.OnPingResult(answered, now); });
}

void StoreMonitor::OnLinkPing(StoreId store, StoreId via, PingOutcome outcome, Instant now) {
  Update(store, now, [&](Diagnosis& diagnosis) {
    const bool answered = outcome == PingOutcome::kAnswered;
    via == 0 ? diagnosis.link.OnDirect(outcome, now) : diagnosis.link.OnThrough(via, answered, now);
    if (answered && via == 0 && diagnosis.health.state() == StoreState::kDown)
      diagnosis.health.ProbeAfresh(now);
  });
}

void StoreMonitor::OnEvictions(std::span<const StoreId> evicted, Instant now) {
  const uint64_t before = changes_;
  for (const auto& [id, entry] : stores_) {
    Update(id, now, [&, id = id](Diagnosis& diagnosis) {
      diagnosis.evicted = std::ranges::count(evicted, id) > 0;
    });
  }
  evictions_.OnAnswer(!evicted.empty(), changes_ != before, now);
}

void StoreMonitor::Wake(Instant now) {
  const std::vector<StoreId> rejudged = latencies_.Wake(now);
  if (std::exchange(all_.overloaded, latencies_.overloaded()) != all_.overloaded)
    SetCures(all_.cures, now);
  for (const StoreId store : rejudged) Update(store, now, [](Diagnosis& /*same*/) {});
  while (const auto store = schedule_.TakeDue(now))
    Update(*store, now, [&](Diagnosis& diagnosis) { RunChecks(*store, diagnosis, now); });
  if (!evictions_.Wake(now)) return;
  Inspects(all_.mode) ? checks_.ListEvictions() : evictions_.OnAnswer(false, false, now);
}

void StoreMonitor::RunChecks(StoreId store, Diagnosis& diagnosis, Instant now) {
  const StoreId path = TreatmentOf(store).path();
  const StoreHealth::Check check = diagnosis.health.Wake(now);
  if (check == StoreHealth::Check::kProbe) {
    ProbeOrder order = diagnosis.health.probe_order();
    order.via = path;
    if (ProbesACutLink(diagnosis, path)) order.timeout = kCutLinkProbeTimeout;
    checks_.Probe(store, order);
  }
  if (check == StoreHealth::Check::kPing) checks_.Ping(store, path);

  const LinkWatch::Ping ping = diagnosis.link.Wake(now);
  if (ping == LinkWatch::Ping::kDirect) checks_.PingLink(store, 0);
  if (ping != LinkWatch::Ping::kThroughNeighbour) return;
  if (const StoreId neighbour = ChooseNeighbour(store, diagnosis.link.neighbour())) {
    checks_.PingLink(store, neighbour);
  } else {
    diagnosis.link.OnThrough(0, false, now);
  }
}

// At random, so that many hosts do not lean on one store.
StoreId StoreMonitor::ChooseNeighbour(StoreId store, StoreId in_use) {
  std::vector<StoreId> fit;
  for (const auto& [id, entry] : stores_) {
    const Diagnosis& other = entry.diagnosis;
    if (id != store && other.forwards && !other.link.bad() && !other.health.out_of_reach())
      fit.push_back(id);
  }
  if (std::ranges::count(fit, in_use) > 0) return in_use;
  return fit.empty() ? 0 : fit[jitter_.UpTo(Duration(std::ssize(fit) - 1)).count()];
}

StoreStatus StoreMonitor::StatusOf(StoreId store) const {
  const auto found = stores_.find(store);
  return found == stores_.end() ? StoreStatus() : found->second.status;
}

const Treatment& StoreMonitor::TreatmentOf(StoreId store) const {
  const auto found = stores_.find(store);
  return found == stores_.end() ? kUnknownStore : found->second.treatment;
}

bool StoreMonitor::MayLoseLeaders(StoreId store, Instant now) const {
  const auto found = stores_.find(store);
  if (!all_.cures.move_leaders || all_.overloaded || found == stores_.end() ||
      !found->second.treatment.abandoned)
    return false;
  const Diagnosis& ill = found->second.diagnosis;
  return ill.health.state() == StoreState::kHalfDead &&
         now >= ill.health.since() + kIllnessBeforeMoves && !ill.link.bad() &&
         std::ranges::all_of(stores_, [&](const auto& each) {
           return each.first == store ||
                  each.second.diagnosis.treated_as.state == StoreState::kHealthy;
         });
}

}  // namespace sidecar
