#include "routing/request/store_context.h"

#include "health/diagnosis.h"

namespace sidecar {
namespace {

// The control thread needs to hear of each kind of evidence, not of each request.
constexpr Duration kReportPeriod = 10ms;
// Followers that differ by less are alike, and share the reads.
constexpr Duration kTellingDelay = 2ms;

constexpr Duration kLossMemory = 10s;
constexpr Duration kTricklePeriod = 250ms;
constexpr Duration kAdvisoryPeriod = 1s;

// True at most once a period.
bool IsDue(Instant& next, Duration period, Instant now) {
  if (now < next) return false;
  next = now + period;
  return true;
}

size_t TailOf(const Command& command) {
  if (command.queue == Queue::kCoprocessor) return 2;
  return command.ranges_field == 0 ? 1 : 0;
}

bool IsNews(Signal signal, Instant sent_at, const Treatment& store) {
  using enum Treatment::GoodNews;
  const bool served = signal == Signal::kReadServed;
  if (store.wanted_news == kNone) return !served;
  return sent_at >= store.since || (served && store.wanted_news == kAny);
}

}  // namespace

void StoreContext::SetTreatment(const Treatment& treatment) {
  owes_trial_ = treatment.trials != treatment_.trials || (owes_trial_ && treatment.doubted);
  if (treatment_.unreachable && !treatment.unreachable) lost_at_ = treatment.since;
  treatment_ = treatment;
  next_report_ = {};
}

void StoreContext::Note(Signal signal, Instant now) {
  if (signal == Signal::kTransportFailed) lost_at_ = now;
  Report({.signal = signal, .sent_at = now}, now);
}

void StoreContext::NoteReply(const Command& command, const RequestFacts& facts, Instant sent_at,
                             const Reply& reply, Instant now) {
  last_reply_ = now;
  // Before the client can act on the reply, so that the same hint is not given again.
  if (facts.for_leader &&
      (reply.kind == ReplyKind::kNotLeader || reply.kind == ReplyKind::kNoSuchRegion)) {
    worker_.reports.ReportDenial(facts.route.region, id_);
    if (IsDue(next_departure_, kAdvisoryPeriod, now)) worker_.reports.ReportLeaderLeft();
  }
  if (reply.kind == ReplyKind::kServed && facts.follower_may_serve) {
    BudgetFor(command).OnRead();
    worker_.overdue_hedges.OnRead();
    NoteReadTook(command, now - sent_at);
    if (command.gauge == Gauge::kNone) tails_.at(TailOf(command)).Add(now - sent_at);
  }
  if (command.is_read() && reply.kind == ReplyKind::kBusyWithWait) throttled_at_ = now;
  const std::optional<Signal> signal = SignalOf(command, reply);
  if (!signal) return;
  last_read_reply_.at(facts.read_class.pool()) = now;
  if (reply.kind == ReplyKind::kServed) {
    last_reads_.by_pool.at(facts.read_class.pool()) = now;
    if (command.gauge == Gauge::kRead) last_reads_.point_read_time = now - sent_at;
  }
  if (IsNews(*signal, sent_at, treatment_))
    Report({*signal, sent_at, {facts.route, facts.read_class}}, now);
}

void StoreContext::NoteOverdue(const Command& command, const RequestFacts& facts, Instant sent_at,
                               Instant now) {
  const Instant last =
      command.is_read() ? last_read_reply_.at(facts.read_class.pool()) : last_reply_;
  if (last + kOverdue <= now)
    Report({Signal::kOverdue, sent_at, {facts.route, facts.read_class}}, now);
}

void StoreContext::NoteSlowScore(uint64_t score, Instant now) {
  const bool slow = score >= kSlowScore;
  if (std::exchange(scored_slow_, slow) != slow ||
      (slow && IsDue(next_score_, kAdvisoryPeriod, now)))
    worker_.reports.ReportSlowScore(id_, score);
}

void StoreContext::NoteTime(const Command& command, Duration latency, Instant now) {
  if (command.gauge == Gauge::kNone) return;
  const Duration limit = LateAfter(command);
  const bool late = limit > Duration() && (latency == Duration() || latency >= limit);
  if (!late && command.gauge == Gauge::kRead) next_trickle_ = now;
  auto sample =
      gauges_.at(static_cast<size_t>(command.gauge)).Add(command.gauge, late, latency, now);
  if (!sample) return;
  sample->loses_packets = now < lossy_at_ + kLossMemory;
  sample->last_reads = last_reads_;
  worker_.reports.ReportLatency(id_, *sample);
}

void StoreContext::NoteReadTook(const Command& command, Duration time) {
  if (command.gauge == Gauge::kRead) slow_read_time_ = std::max(time, slow_read_time_ * 7 / 8);
}

Duration StoreContext::LateAfter(const Command& command) const {
  if (command.gauge != Gauge::kNone)
    return treatment_.late_after.at(static_cast<size_t>(command.gauge));
  return command.timestamp_field == 0 ? Duration() : tails_.at(TailOf(command)).late_after();
}

bool StoreContext::TakeTrickle(Instant now) {
  return gauges_[0].has_rested(now) && IsDue(next_trickle_, kTricklePeriod, now);
}

std::optional<Peer> StoreContext::BestFollower(const Whereabouts& region,
                                               absl::FunctionRef<bool(StoreId)> is_untried,
                                               Instant now) {
  std::optional<Peer> best;
  Duration soonest = Duration::max();
  for (const Peer& peer : region.neighbours) {
    const auto follower = worker_.stores.find(peer.store);
    if (follower == worker_.stores.end() || !follower->second->treatment_.serves_as_follower ||
        !is_untried(peer.store) || !RecordOf(peer.store).MayBeAsked(now)) {
      continue;
    }
    const bool has_room = follower->second->HasRoom(now);
    if (!has_room && !treatment_.abandoned) continue;
    const Duration delay =
        RecordOf(peer.store).ExpectedDelay(now) + (has_room ? 0s : FollowerRecord::kPatience);
    if (delay + kTellingDelay >= soonest) continue;
    best = peer;
    soonest = delay;
  }
  return best;
}

// This worker may know better than the treatment does yet.
bool StoreContext::HasRoom(Instant now) const {
  return treatment_.has_room && !gauges_[0].is_late_now(now) && now >= throttled_at_ + kBusyMemory;
}

void StoreContext::Report(const Evidence& evidence, Instant now) {
  Instant& next =
      next_report_.at(evidence.target.read_class.pool()).at(static_cast<size_t>(evidence.signal));
  if (treatment_.inspected && IsDue(next, kReportPeriod, now))
    worker_.reports.Report(id_, evidence);
}

}  // namespace sidecar
