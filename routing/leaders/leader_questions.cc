#include "routing/leaders/leader_questions.h"

namespace sidecar {
namespace {

// The rest stay due, so that a crowd of questions does not hold up probes.
constexpr int kReviewsPerWake = 2048;

}  // namespace

void LeaderQuestions::Ask(Ticket ticket, const Question& question, Instant now) {
  const Open open{question, question.known ? now + kLongestAnswerDelay : now};
  if (Review(ticket, open, now)) return;
  if (open_.size() >= kMaxOpenQuestions) {
    lookups_.Answer(ticket, {});
    return;
  }
  open_.emplace(ticket, open);
  by_region_.emplace(question.region, ticket);
  reviews_.Set(ticket, open.answer_by);
}

void LeaderQuestions::OnPdAnswerOverheard(std::span<const RegionReport> reports, Instant now) {
  AfterDenials().OnPdAnswerOverheard(reports, now);
  for (const RegionReport& report : reports) ReviewRegion(report.id, now);
}

void LeaderQuestions::OnPdLookup(RegionId region, const std::optional<RegionReport>& report,
                                 Instant now) {
  AfterDenials().OnPdLookup(region, report, now);
  ReviewRegion(region, now);
}

void LeaderQuestions::OnPdScan(std::span<const RegionReport> page, Instant now) {
  AfterDenials().OnPdScan(page, now);
  for (const RegionReport& report : page) ReviewRegion(report.id, now);
}

void LeaderQuestions::OnReplicaLookup(const Route& asked, const ProbeResult& result, Instant now) {
  if (const auto signal = SignalOf(result.outcome))
    stores_.OnEvidence(asked.peer.store, {*signal, now, {asked}}, now);
  AfterDenials().OnReplicaLookup(asked, result, now);
  ReviewRegion(asked.region, now);
}

void LeaderQuestions::Wake(Instant now) {
  if (std::exchange(store_changes_seen_, stores_.changes()) != stores_.changes()) {
    for (const auto& [ticket, open] : open_) reviews_.SetBy(ticket, now);
  }
  for (int done = 0; done < kReviewsPerWake && reviews_.next() <= now; ++done) {
    const auto open = open_.find(*reviews_.TakeDue(now));
    if (Review(open->first, open->second, now)) {
      by_region_.erase({open->second.question.region, open->first});
      open_.erase(open);
    } else {
      reviews_.Set(open->first, open->second.answer_by);
    }
  }
  AfterDenials().Wake(open_.size(), now);
}

bool LeaderQuestions::Review(Ticket ticket, const Open& open, Instant now) {
  const auto& [store, region, known, seeks_leader] = open.question;
  const Treatment treatment = stores_.TreatmentOf(store);
  Whereabouts where = AfterDenials().Locate(region, store, now);
  if (!treatment.doubted || !seeks_leader) {
    finder_.Describe(region, now);
  } else if (!where.leader) {
    // Even a request that does not wait starts a search, for the sake of the next one.
    where.sought_since = finder_.Seek(region, store, known.has_value(), now);
    if (treatment.unreachable) stores_.OnAwaited(store, now);
    if (known && finder_.StillLeads(region, store, now) && stores_.MayLoseLeaders(store, now)) {
      LeaderMoves::Heirs heirs;
      std::ranges::copy_if(where.neighbours, std::back_inserter(heirs),
                           [&](Peer peer) { return !stores_.StatusOf(peer.store).evicted; });
      if (const StoreId heir = moves_.Begin(region, std::move(heirs), now))
        lookups_.MoveLeader(region, store, heir);
    }
  }
  if (where == known && now < open.answer_by) return false;
  if (where.leader) finder_.OnLeaderWanted(now);
  lookups_.Answer(ticket, where);
  return true;
}

void LeaderQuestions::ReviewRegion(RegionId region, Instant now) {
  for (auto next = by_region_.lower_bound({region, 0});
       next != by_region_.end() && next->first == region; ++next) {
    reviews_.SetBy(next->second, now);
  }
}

LeaderFinder& LeaderQuestions::AfterDenials() {
  const Denials::Batch denials = denials_.Take();
  for (const auto& [region, store] : denials.listed) finder_.beliefs().Deny(region, store);
  if (denials.overflowed) finder_.beliefs().DenyAll();
  return finder_;
}

}  // namespace sidecar
