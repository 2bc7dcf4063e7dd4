#include "routing/request/store_context.h"

namespace sidecar {
namespace {

// The control thread needs to hear of each kind of evidence, not of each request.
constexpr Duration kReportPeriod = 10ms;
// Followers that differ by less are alike, and share the reads.
constexpr Duration kTellingDelay = 2ms;

bool IsNews(Signal signal, Instant sent_at, const Treatment& store) {
  using enum Treatment::GoodNews;
  const bool served = signal == Signal::kReadServed;
  if (store.wanted_news == kNone) return !served;
  return sent_at >= store.since || (served && store.wanted_news == kAny);
}

}  // namespace

void StoreContext::SetTreatment(const Treatment& treatment) {
  owes_trial_ = treatment.trials != treatment_.trials || (owes_trial_ && treatment.doubted);
  treatment_ = treatment;
  next_report_ = {};
}

void StoreContext::NoteReply(const Command& command, const RequestFacts& facts, Instant sent_at,
                             const Reply& reply, Instant now) {
  last_reply_ = now;
  // Before the client can act on the reply, so that the same hint is not given again.
  if (facts.for_leader &&
      (reply.kind == ReplyKind::kNotLeader || reply.kind == ReplyKind::kNoSuchRegion)) {
    worker_.reports.ReportDenial(facts.route.region, id_);
  }
  const std::optional<Signal> signal = SignalOf(command, reply);
  if (!signal) return;
  last_read_reply_.at(facts.read_class.pool()) = now;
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
    const Duration delay = RecordOf(peer.store).ExpectedDelay(now);
    if (delay + kTellingDelay >= soonest) continue;
    best = peer;
    soonest = delay;
  }
  return best;
}

void StoreContext::Report(const Evidence& evidence, Instant now) {
  Instant& next =
      next_report_.at(evidence.target.read_class.pool()).at(static_cast<size_t>(evidence.signal));
  if (now < next || !treatment_.inspected) return;
  next = now + kReportPeriod;
  worker_.reports.Report(id_, evidence);
}

}  // namespace sidecar
