#include "routing/leaders/leader_finder.h"

#include <algorithm>

namespace sidecar {
namespace {

// An older description still names replicas to ask, but proves nothing against a client's route.
constexpr Duration kFreshDescription = 3s;
// Replicas seldom move, and one that has says so.
constexpr Duration kDescriptionLife = 1h;
constexpr Duration kSearchIdleLimit = 30s;
constexpr Duration kAgeingPeriod = 1min;

// Polling at an eighth of the time waited so far adds at most that share to the outage.
constexpr int kWaitPerPeriod = 8;
constexpr Duration kShortestPeriod = 40ms;
constexpr Duration kLongestAwaitedPeriod = 250ms;
constexpr Duration kLongestPeriod = 2s;

// A silent store is called down after about 5 s, and its followers wait for 10.
constexpr Duration kDownBeforeElection = 4s;

// A direct client retries each waiting request at least every two seconds, and not always at a
// follower. Polling no faster than that, a thousand hosts load the sound stores little more than
// their clients would.
constexpr int kRequestsPerRepeat = 3;
constexpr int kLeastRepeatsPerSecond = 20;

// While there are replicas to ask, PD can only add that the region has others now.
constexpr int kReplicaLookupsBeforePd = 4;
constexpr int kPdPeriodsWithReplica = 20;
constexpr int kPdPeriodsAlone = 4;

}  // namespace

Whereabouts LeaderFinder::Locate(RegionId region, StoreId store, Instant now) const {
  Whereabouts where;
  if (const auto leader = beliefs_.LeaderOf(region, now); leader && leader->store != store) {
    where.leader = leader;
  }
  const Description* description = regions_.Find(region);
  if (description == nullptr) {
    const Search* search = FindSearch(region, store, now);
    where.leader_may_move = search == nullptr || !search->pd_failed;
    return where;
  }

  const Replicas& replicas = description->replicas;
  const auto& voters = replicas.voters;
  const bool awaits_election = stores_.TreatmentOf(store).unreachable;
  bool votes_here = false;
  size_t lost = replicas.lost_voters;
  size_t successors = 0;
  for (size_t turn = 0; turn < voters.size(); ++turn) {
    const size_t index = (turn + region) % voters.size();  // Spreads follower reads.
    const Treatment& treatment = stores_.TreatmentOf(voters[index].store);
    if (treatment.unreachable) ++lost;
    if (voters[index].store == store) {
      votes_here = true;
    } else if (!treatment.doubted) {
      ++successors;
      if (index < voters.size() - replicas.lagging) where.neighbours.push_back(voters[index]);
    } else if (!treatment.abandoned && awaits_election) {
      ++successors;  // A doubt soon passes, and would meanwhile fail every held request.
    }
  }
  const bool has_quorum = lost * 2 < voters.size() + replicas.lost_voters + replicas.witnesses;
  where.route_outdated = !votes_here && now - description->as_of < kFreshDescription;
  where.leader_may_move = !votes_here || (successors > 0 && has_quorum);
  return where;
}

Instant LeaderFinder::Seek(RegionId region, StoreId store, bool awaited, Instant now) {
  Search& search = searches_.Write(region);
  if (search.away_from == 0 || now - search.last_wanted >= kSearchIdleLimit)
    search = {.started = now};
  // Two ill stores may take turns at one region. They share its search, or each would restart it.
  if (std::exchange(search.away_from, store) != store) search.still_led_at = kLongAgo;
  search.last_wanted = now;

  const Treatment& treatment = stores_.TreatmentOf(store);
  const Duration waited = now - std::max(search.started, treatment.since);
  // A silent store hands over no leader, and an election takes seconds.
  const Duration shortest = treatment.silent ? kLongestAwaitedPeriod : kShortestPeriod;
  const Duration longest =
      awaited && waited < kElectionWindow ? kLongestAwaitedPeriod : kLongestPeriod;
  const Duration period = jitter_.Around(std::clamp(waited / kWaitPerPeriod, shortest, longest));

  const bool election_due =
      search.electing || (treatment.unreachable &&
                          (!treatment.silent || now >= treatment.since + kDownBeforeElection));
  // PD is left alone until the replicas have had their say.
  const bool has_replica = !Locate(region, store, now).neighbours.empty();
  if (has_replica) replica_lookups_.Want(region, period, awaited, election_due, now);
  if (!has_replica || search.replicas_asked >= kReplicaLookupsBeforePd) {
    const int periods = has_replica ? kPdPeriodsWithReplica : kPdPeriodsAlone;
    pd_lookups_.Want(region, period * periods, awaited, election_due || !has_replica, now);
  }
  return search.started;
}

void LeaderFinder::Describe(RegionId region, Instant now) {
  const Description* description = regions_.Find(region);
  if (description == nullptr || now >= description->as_of + kDescriptionLife)
    pd_lookups_.Want(region, kLongestPeriod, false, false, now);
}

void LeaderFinder::Anticipate(StoreId store) {
  RegionId first = 0;
  regions_.ForEach([&](RegionId region, const Description& description) {
    if (description.leader_store == store && (first == 0 || region < first)) first = region;
  });
  if (first != 0 && scans_.StartUnearned()) lookups_.ScanPd(first);
}

bool LeaderFinder::StillLeads(RegionId region, StoreId store, Instant now) const {
  const Search* search = FindSearch(region, store, now);
  return search != nullptr && now < search->still_led_at + kLongestAnswerDelay;
}

void LeaderFinder::OnPdLookup(RegionId region, const std::optional<RegionReport>& report,
                              Instant now) {
  const bool was_unknown = regions_.Find(region) == nullptr;
  if (report) Learn(*report, now);
  searches_.Write(region).pd_failed = !report;
  const bool found = EndSearchIfFound(region, now);
  pd_lookups_.Finish(region, found, now);
  if (report && (found || was_unknown)) ConsiderScan(region, now);
}

void LeaderFinder::OnPdScan(std::span<const RegionReport> page, Instant now) {
  size_t news = 0;
  for (const RegionReport& report : page) {
    if (Learn(report, now)) ++news;
    EndSearchIfFound(report.id, now);
  }
  if (!scans_.OnScanEnded(news, now)) return;
  next_page_ = page.back().id;
  if (scans_.Start(now)) lookups_.ScanPd(std::exchange(next_page_, 0));
}

void LeaderFinder::OnLeaderWanted(Instant now) {
  if (next_page_ != 0) {
    ConsiderScan(next_page_, now);
  } else {
    scans_.OnDemand();
  }
}

void LeaderFinder::OnPdAnswerOverheard(std::span<const RegionReport> reports, Instant now) {
  for (const RegionReport& report : reports) {
    Learn(report, now);
    EndSearchIfFound(report.id, now);
  }
}

void LeaderFinder::OnReplicaLookup(const Route& asked, const ProbeResult& result, Instant now) {
  if (result.outcome == ProbeOutcome::kLeads) {
    beliefs_.Prove(asked.region, asked.peer, now);
  } else if (result.outcome == ProbeOutcome::kAnswered) {
    beliefs_.Deny(asked.region, asked.peer.store);
    searches_.Write(asked.region).electing = !result.leader;
    if (result.leader && result.leader->store != asked.peer.store) {
      beliefs_.Hear(asked.region, *result.leader, now);
      if (FindSearch(asked.region, result.leader->store, now) != nullptr)
        searches_.Write(asked.region).still_led_at = now;
    }
  }
  const bool found = EndSearchIfFound(asked.region, now);
  replica_lookups_.Finish(asked.region, found, now);
  if (found) {
    ConsiderScan(asked.region, now);
  } else if (HasFollowerToWake(asked.region)) {
    replica_lookups_.WantAsFirst(asked.region, now);
  }
}

void LeaderFinder::Wake(size_t waiting, Instant now) {
  replica_lookups_.SetRepeatRate(
      std::min(kLeastRepeatsPerSecond + static_cast<int>(waiting) / kRequestsPerRepeat,
               kMostRepeatsPerSecond),
      now);
  while (const auto region = replica_lookups_.Start(now)) {
    Search& search = searches_.Write(*region);
    if (!AskReplica(*region, search.away_from, search.replicas_asked++))
      replica_lookups_.Finish(*region, false, now);
  }
  while (const auto region = pd_lookups_.Start(now)) lookups_.AskPd(*region);
  if (now >= next_ageing_) {
    next_ageing_ = now + kAgeingPeriod;
    beliefs_.Age();
    searches_.Age();
    pd_lookups_.Age();
    replica_lookups_.Age();
  }
}

Instant LeaderFinder::next_wake() const {
  return std::min({replica_lookups_.next_wake(), pd_lookups_.next_wake(), next_ageing_});
}

const LeaderFinder::Search* LeaderFinder::FindSearch(RegionId region, StoreId store,
                                                     Instant now) const {
  const Search* search = searches_.Find(region);
  const bool running = search != nullptr && search->away_from == store &&
                       now - search->last_wanted < kSearchIdleLimit;
  return running ? search : nullptr;
}

bool LeaderFinder::Learn(const RegionReport& report, Instant now) {
  const bool was_unknown = regions_.Find(report.id) == nullptr;
  regions_.Write(report.id) = {report.replicas, report.leader.value_or(Peer()).store, now};

  // Beliefs are kept only where they may be needed.
  const bool concerned = searches_.Find(report.id) != nullptr ||
                         std::ranges::any_of(report.replicas.voters, [&](const Peer& voter) {
                           const Treatment& store = stores_.TreatmentOf(voter.store);
                           return store.doubted || store.evicted;
                         });
  if (!concerned || !report.leader) return was_unknown;
  const std::optional<Peer> before = beliefs_.LeaderOf(report.id, now);
  beliefs_.Hear(report.id, *report.leader, now);
  return was_unknown || beliefs_.LeaderOf(report.id, now) != before;
}

bool LeaderFinder::EndSearchIfFound(RegionId region, Instant now) {
  const Search* search = searches_.Find(region);
  if (search == nullptr || search->away_from == 0) return false;
  const std::optional<Peer> leader = beliefs_.LeaderOf(region, now);
  if (!leader || leader->store == search->away_from) return false;
  // Leaders move together, so the regions that wait their turn are likely to have moved too.
  replica_lookups_.Hasten(now);
  searches_.Write(region).away_from = 0;
  pd_lookups_.Cancel(region);
  replica_lookups_.Cancel(region);
  return true;
}

void LeaderFinder::ConsiderScan(RegionId region, Instant now) {
  scans_.OnDemand();
  if (scans_.Start(now)) lookups_.ScanPd(next_page_ != 0 ? std::exchange(next_page_, 0) : region);
}

// A follower that still sleeps refuses its vote. TiKV wakes them all at once when a store is
// killed, but only after 13 s when it falls silent.
bool LeaderFinder::HasFollowerToWake(RegionId region) const {
  const Search* search = searches_.Find(region);
  const Description* description = regions_.Find(region);
  return search != nullptr && description != nullptr &&
         stores_.TreatmentOf(search->away_from).silent &&
         search->replicas_asked + 1 < description->replicas.voters.size();
}

bool LeaderFinder::AskReplica(RegionId region, StoreId store, uint32_t turn) {
  const Description* description = regions_.Find(region);
  if (description == nullptr || !stores_.TreatmentOf(store).doubted) return false;
  absl::InlinedVector<Peer, 4> candidates;
  for (const Peer& voter : description->replicas.voters) {
    if (voter.store != store && !stores_.TreatmentOf(voter.store).doubted)
      candidates.push_back(voter);
  }
  if (candidates.empty()) return false;
  lookups_.AskReplica(
      {region, description->replicas.epoch, candidates[(region + turn) % candidates.size()]});
  return true;
}

}  // namespace sidecar
