#include "health/store_health.h"

#include <algorithm>
#include <utility>

namespace sidecar {
namespace {

using enum StoreState;

constexpr Duration kIdleProbePeriod = 10s;
constexpr Duration kQuickProbePeriod = 40ms;
constexpr Duration kOverdueProbePeriod = 1s;

constexpr int kRejectionsToCondemn = 3;
// A shared pool that is merely overloaded admits one of so many.
constexpr int kRejectionsToCondemnOnePool = 12;
constexpr int kReadsToEndProbation = 3;
constexpr Duration kProbationProbePeriod = 400ms;
// A store that works off a backlog would make each probe overdue, and itself suspect again.
constexpr int kRestPerWait = 8;

// A store that throttles one tenant keeps raising doubts that probes dismiss.
constexpr Duration kFirstIgnoring = 250ms;
constexpr Duration kLongestIgnoring = 4s;
constexpr Duration kFalseAlarmMemory = 10s;

Duration Doubled(Duration first, int times, Duration limit) {
  return std::min(first * (int64_t{1} << std::clamp(times, 0, 16)), limit);
}

}  // namespace

StoreHealth::StoreHealth(Instant now, Jitter& jitter)
    : jitter_(&jitter), since_(now), next_probe_(now + jitter.UpTo(kIdleProbePeriod)) {}

void StoreHealth::OnEvidence(const Evidence& evidence, Instant now) {
  const ReadClass& read_class = evidence.target.read_class;
  const bool other_pool = DoubtsAPool() && read_class.pool() != target_.read_class.pool();
  if (other_pool && evidence.signal == Signal::kReadServed) {
    other_pool_served_at_ = now;
    storage_serves_ |= !read_class.coprocessor;
    return;
  }
  // A reply that was on its way when the state changed describes the store as it was before. A
  // request that is still overdue is news whenever it was sent.
  if (evidence.sent_at < since_ && evidence.signal != Signal::kOverdue && state_ != kHealthy) {
    // But a full queue that still drains is overload, however many probes it turns away.
    if (state_ == kSuspect && evidence.signal == Signal::kReadServed) failed_probes_ = 0;
    return;
  }
  if (evidence.target.route.region != 0 && (IsServing(state_) || !other_pool)) {
    target_ = evidence.target;
  }
  switch (evidence.signal) {
    case Signal::kReadServed:
      silent_ = false;
      OnReadServed(now);
      break;
    case Signal::kReadBusy:
      Doubt(evidence.signal, "a read was busy with no wait estimate", now);
      break;
    case Signal::kOverdue:
      // Long scans and lock waits are normal, so only the probe's fate can make it suspect.
      if (!IsServing(state_)) break;
      request_overdue_ = true;
      ProbeBy(std::max(now, last_probe_ + kOverdueProbePeriod));
      break;
    case Signal::kTransportFailed:
      OnConnectionFailed(now);
      break;
  }
}

void StoreHealth::OnProbeResult(ProbeOutcome outcome, Instant now) {
  if (!probe_) return;
  const bool ping_answered = probe_->ping == Ping::kAnswered;
  wants_trial_ = outcome == ProbeOutcome::kQueueIsLong;
  const bool predates_doubt =
      state_ == kSuspect && doubt_ != Signal::kOverdue && probe_->sent_at < since_;
  // One that was sent earlier has waited for the outage, and not for a backlog.
  const Duration backlog = on_probation_ && probe_->sent_at >= probation_ends_ - ProbationLength()
                               ? now - probe_->sent_at
                               : 0s;
  probe_.reset();
  silent_ &= outcome == ProbeOutcome::kUnanswered;

  switch (outcome) {
    case ProbeOutcome::kInconclusive:
    case ProbeOutcome::kWrongStore:
      if (target_.route.region != 0) {
        target_.route = {};  // Perhaps the region is the trouble: try the read pool alone.
        next_probe_ = now + kQuickProbePeriod;
        return;
      }
      OnProbeInconclusive(now);
      return;
    case ProbeOutcome::kLeads:
    case ProbeOutcome::kAnswered:
    case ProbeOutcome::kWrongApi:
      if (predates_doubt) {  // It may have been the store's last answer.
        next_probe_ = now;
        return;
      }
      OnReadServed(now);
      break;
    case ProbeOutcome::kQueueIsLong:
      if (IsServing(state_)) break;
      // Only the shared pool gives an estimate, so any read that it serves shows that it drains.
      if (storage_serves_) {
        OnReadServed(now);
      } else {
        OnProbeRejected(now);
      }
      break;
    case ProbeOutcome::kRejected:
      OnProbeRejected(now);
      break;
    case ProbeOutcome::kUnanswered:
      ++failed_probes_;  // The verdict fell when it was overdue.
      break;
    case ProbeOutcome::kUnreachable:
      OnProbeUnreachable(now);
      break;
    case ProbeOutcome::kNotSent:
      next_probe_ = now + kOverdueProbePeriod;
      return;
  }
  next_probe_ = now + Pause(outcome == ProbeOutcome::kUnanswered && ping_answered, now);
  if (state_ == kProbation)
    next_probe_ = std::max(next_probe_, now + std::min(kRestPerWait * backlog, kIdleProbePeriod));
}

void StoreHealth::OnPingResult(bool answered, Instant now) {
  ping_out_ = false;
  silent_ &= !answered;
  if (!probe_ || probe_->ping != Ping::kOut) return;
  probe_->ping = answered ? Ping::kAnswered : Ping::kFailed;
  // A store that has just woken up answers the probe too, given a moment.
  if (probe_->next_look == kNever) probe_->next_look = now;
  if (answered) probe_->next_look = std::max(probe_->next_look, now + kProbeOverdue);
}

ProbeOrder StoreHealth::probe_order() const {
  ProbeOrder order{target_, !probe_ || probe_->may_queue};
  if (!probing_group_) order.target.read_class.group = {};
  return order;
}

void StoreHealth::ProbeAfresh(Instant now) {
  failed_probes_ = 0;
  ProbeBy(now);
}

void StoreHealth::OnReadsServed(Instant when) {
  if (state_ == kHealthy && !request_overdue_) next_probe_ = when + Pause(false, when);
}

StoreHealth::Check StoreHealth::Wake(Instant now) {
  if (now < next_wake()) return Check::kNone;
  if (probe_) return OnProbeOverdue(*probe_, now);
  // Only a probe that queues can find out why requests are late, or that a store is back.
  const bool may_queue = std::exchange(request_overdue_, false) ||
                         (!IsServing(state_) && doubt_ != Signal::kReadBusy) || state_ == kDown;
  probe_ = Probe{.sent_at = now, .next_look = now + kProbeOverdue, .may_queue = may_queue};
  // Resource control may be refusing the client's group or the default one, so they take turns.
  probing_group_ = !probing_group_ && !may_queue && !IsServing(state_) &&
                   !target_.read_class.group.view().empty();
  last_probe_ = now;
  return Check::kProbe;
}

Instant StoreHealth::next_wake() const { return probe_ ? probe_->next_look : next_probe_; }

bool StoreHealth::DoubtsAPool() const {
  return state_ == kHalfDead ||
         (state_ != kHealthy && state_ != kDown && doubt_ != Signal::kTransportFailed);
}

void StoreHealth::OnConnectionFailed(Instant now) {
  Doubt(Signal::kTransportFailed, "a connection failed", now);
  if (IsServing(state_)) return;
  connection_failed_ = true;
  if (state_ == kHalfDead) ProbeBy(std::max(now, last_probe_ + kQuickProbePeriod));
  if (probe_ && probe_->ping == Ping::kOut && probe_->next_look == kNever) probe_->next_look = now;
}

void StoreHealth::OnReadServed(Instant now, std::string_view reason) {
  switch (state_) {
    case kHealthy:
    case kSlow:  // Only the monitor says these two.
    case kNotJudged:
      return;
    case kSuspect:
      false_alarms_ = now < ignoring_until_ + kFalseAlarmMemory ? false_alarms_ + 1 : 0;
      ignoring_until_ = now + Doubled(kFirstIgnoring, false_alarms_, kLongestIgnoring);
      Enter(on_probation_ ? kProbation : kHealthy, reason, now);
      break;
    case kHalfDead:
    case kDown:
      on_probation_ = true;
      probation_ends_ = now + ProbationLength();
      ignoring_until_ = kLongAgo;
      Enter(kProbation, reason, now);
      break;
    case kProbation:
      if (++served_reads_ < kReadsToEndProbation || now < probation_ends_) return;
      on_probation_ = false;
      relapses_ = 0;
      Enter(kHealthy, "reads keep succeeding", now);
      break;
  }
  next_probe_ = now + Pause(false, now);
}

// It shows that something answers, and nothing about the read pools.
void StoreHealth::OnProbeInconclusive(Instant now) {
  if (state_ == kDown || (state_ == kSuspect && doubt_ == Signal::kTransportFailed)) {
    OnReadServed(now, "it answers again");
  }
  const Duration longest = state_ == kSuspect ? kOverdueProbePeriod : kIdleProbePeriod;
  next_probe_ =
      now + std::max(Pause(false, now), Doubled(kQuickProbePeriod, ++failed_probes_, longest));
}

void StoreHealth::OnProbeRejected(Instant now) {
  int enough = on_probation_ ? 1 : kRejectionsToCondemn;
  if (other_pool_served_at_ >= since_) enough = kRejectionsToCondemnOnePool;
  if (state_ == kHealthy || state_ == kProbation) {
    doubt_ = Signal::kReadBusy;
    Enter(kSuspect, "a probe was rejected as busy", now);
  } else if (state_ == kDown ||
             (state_ == kSuspect && !probing_group_ && failed_probes_ + 1 >= enough)) {
    Condemn(kHalfDead, "it answers, but rejects every read as busy", now);
    return;
  }
  ++failed_probes_;
}

void StoreHealth::OnProbeUnreachable(Instant now) {
  if (IsServing(state_)) {
    doubt_ = Signal::kTransportFailed;
    Enter(kSuspect, "a probe could not reach it", now);
  } else if (state_ != kDown && (doubt_ == Signal::kTransportFailed || failed_probes_ > 0)) {
    Condemn(kDown, "it refuses or drops connections", now);
    return;
  }
  ++failed_probes_;
}

StoreHealth::Check StoreHealth::OnProbeOverdue(Probe& probe, Instant now) {
  // Real reads that succeeded meanwhile outweigh one slow probe.
  if (IsServing(state_) && since_ > probe.sent_at) {
    probe.next_look = kNever;
    return Check::kNone;
  }
  if (probe.ping == Ping::kNotSent) {
    if (IsServing(state_)) {
      doubt_ = Signal::kOverdue;
      Enter(kSuspect, "a probe is overdue", now);
    }
    probe.ping = Ping::kOut;
    silent_ = true;
    probe.next_look = now + kPingOverdue;
    return std::exchange(ping_out_, true) ? Check::kNone : Check::kPing;
  }
  probe.next_look = kNever;
  if (probe.ping == Ping::kAnswered) {
    if (!probing_group_) Condemn(kHalfDead, "it answers pings, but reads never finish", now);
  } else if (other_pool_served_at_ > probe.sent_at + kProbeOverdue) {
    // The clients' connections work, so only the probes' are at fault.
    if (state_ == kSuspect && probe.ping == Ping::kFailed) OnReadServed(now);
  } else if (probe.ping == Ping::kFailed || connection_failed_) {
    // Until then it may only be pausing, which a direct client would sit out. Requests that were
    // held meanwhile would have to be failed when it goes on.
    Condemn(kDown, "it is silent to reads and pings", now);
  }
  return Check::kNone;
}

void StoreHealth::Doubt(Signal signal, std::string_view reason, Instant now) {
  if (!IsServing(state_) || (signal == doubt_ && now < ignoring_until_)) return;
  doubt_ = signal;
  Enter(kSuspect, reason, now);
  ProbeBy(now);
  // A probe that was written off as merely slow must now be settled after all.
  if (probe_ && probe_->next_look == kNever) *probe_ = {.sent_at = now, .next_look = now};
}

void StoreHealth::Condemn(StoreState state, std::string_view reason, Instant now) {
  if (state == state_) return;
  if (std::exchange(on_probation_, false)) ++relapses_;
  Enter(state, reason, now);
}

void StoreHealth::Enter(StoreState state, std::string_view reason, Instant now) {
  state_ = state;
  reason_ = reason;
  since_ = now;
  failed_probes_ = 0;
  served_reads_ = 0;
  connection_failed_ = false;
  storage_serves_ = false;
}

void StoreHealth::ProbeBy(Instant when) { next_probe_ = std::min(next_probe_, when); }

Duration StoreHealth::Pause(bool probe_is_stuck, Instant now) {
  switch (state_) {
    case kHealthy:
    case kSlow:
    case kNotJudged:
      return jitter_->Around(kIdleProbePeriod);
    case kSuspect:
      return jitter_->Around(kQuickProbePeriod);
    case kProbation:
      // Once it has served enough, a relapse shows in the traffic that it would hurt.
      return jitter_->Around(
          served_reads_ < kReadsToEndProbation
              ? kProbationProbePeriod
              : std::clamp(probation_ends_ - now, kProbationProbePeriod, kIdleProbePeriod));
    case kHalfDead:
    case kDown:
      break;
  }
  // A stuck probe keeps its slot in the store's read pool, even past its deadline. Little is lost
  // by waiting: a half-dead store still gets the reads that it leads, and one success clears it.
  if (probe_is_stuck) return jitter_->Around(Doubled(2s, failed_probes_ - 1, 60s));
  const Duration limit = now - since_ < 1min ? 1s : 3s;
  return jitter_->Around(Doubled(kQuickProbePeriod, failed_probes_ + relapses_, limit));
}

Duration StoreHealth::ProbationLength() const { return Doubled(1s, relapses_, 1min); }

}  // namespace sidecar
