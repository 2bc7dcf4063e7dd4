#include "proxy/control/witness.h"

#include <nlohmann/json.hpp>

#include "proxy/incident_text.h"
#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr Duration kLookPeriod = 500ms;
// A crash loses so much of an open incident's counts.
constexpr Duration kOpenSavePeriod = 5s;
// A client that gets no timestamp backs off for seconds before it asks again.
constexpr Duration kTimestampMemory = 10s;

OutcomeCounts WouldHave(const std::vector<Traffic>& workers) {
  OutcomeCounts would;
  for (size_t i = 0; i < kReasonTexts.size(); ++i) {
    if (const std::optional<Outcome> outcome = kReasonTexts.at(i).outcome)
      would[*outcome] += Sum(workers, [&](auto& all) -> auto& { return all.observed.at(i); });
  }
  return would;
}

uint64_t NotLeaderReplies(const std::vector<Traffic>& workers) {
  uint64_t sum = 0;
  for (const Traffic& traffic : workers) {
    for (const Traffic::OfKind* kind : {&traffic.reads, &traffic.writes})
      sum += kind->replies.at(static_cast<size_t>(ReplyKind::kNotLeader)).get();
  }
  return sum;
}

std::string NameWithAddress(const Incident& incident) {
  return SubjectText(incident.store) +
         (incident.address.empty() ? "" : " (" + Printable(incident.address) + ")");
}

}  // namespace

Witness::Witness(Parts parts) : parts_(parts) { timer_.FireIn(kLookPeriod); }

void Witness::Restore(std::vector<Incident> saved) {
  incidents_.Restore(std::move(saved), Now());
  save_at_ = kLongAgo;  // The writer restores what it has been given, if the file is lost.
}

Sighting Witness::Sight(StoreId store, auto& workers) {
  const Backlog backlog = BacklogOf(workers);
  Sighting sighting{.store = store, .mode = parts_.metrics.mode, .overdue = backlog.overdue};
  if (backlog.overdue > 0) sighting.longest_wait = parts_.loop.Now() - backlog.oldest_overdue;
  OutcomeCounts totals;
  for (auto& traffic : workers) {
    for (Experience* kind : traffic.kinds()) {
      for (size_t i = 0; i < totals.counts.size(); ++i)
        totals.counts.at(i) += kind->outcomes.at(i).get();
      sighting.longest_wait = std::max(sighting.longest_wait, kind->TakeLongestWait());
    }
  }
  sighting.requests = totals - std::exchange(seen_[store].requests, totals);
  return sighting;
}

void Witness::LookAt(StoreId store) {
  if (retired_) return;
  Metrics::Store& counted = parts_.metrics.stores.at(store);
  Sighting sighting = Sight(store, *counted.traffic);
  sighting.address = counted.address;
  sighting.ailment = counted.status.ailment;
  if (counted.status.in_doubt) sighting.doubt = counted.status.reason;
  Seen& seen = seen_[store];
  const OutcomeCounts would = WouldHave(*counted.traffic);
  sighting.would = would - std::exchange(seen.would, would);
  const uint64_t denials = NotLeaderReplies(*counted.traffic);
  sighting.leaders_moved = std::exchange(seen.denials, denials) != denials || seen.leader_moved;
  seen.leader_moved = false;
  incidents_.Note(sighting, Now());
  counted.ailment = incidents_.AilmentOf(store);
}

void Witness::LookAtPd() {
  Sighting sighting = Sight(0, *parts_.metrics.pd.traffic);
  const std::string address = parts_.pd.route.known() ? parts_.pd.route.address.ToString() : "";
  sighting.address = address;
  sighting.ailment = DiagnosePd();
  incidents_.Note(sighting, Now());
  parts_.metrics.pd.ailment = incidents_.AilmentOf(0);
}

std::optional<Ailment> Witness::DiagnosePd() const {
  if (parts_.pd.asked && !parts_.pd.problem.empty())
    return Ailment{Cause::kUnreachable, "no member answers"};
  Instant answered_at = kLongAgo;
  Instant missed_at = kLongAgo;
  const Instant now = parts_.loop.Now();
  for (const PdTraffic& traffic : *parts_.metrics.pd.traffic) {
    const PdTraffic::OfKind& timestamps = traffic.timestamps;
    answered_at = std::max(answered_at, timestamps.answered_at.load());
    missed_at = std::max({missed_at, timestamps.lost_at.load(),
                          timestamps.backlog().overdue > 0 ? now - kLongWait : kLongAgo});
  }
  if (missed_at > std::max(answered_at, now - kTimestampMemory))
    return Ailment{Cause::kNoTimestamps, "it answers, but clients get no timestamps"};
  return std::nullopt;
}

void Witness::LookAtAll() {
  if (retired_) return;
  for (const auto& [id, store] : parts_.metrics.stores) LookAt(id);
  LookAtPd();
  incidents_.EndCalmOnes(parts_.loop.Now());
}

void Witness::OnLeaderMoved(StoreId store) {
  if (const auto seen = seen_.find(store); seen != seen_.end()) seen->second.leader_moved = true;
}

void Witness::Forget(StoreId store) {
  parts_.metrics.stores.at(store).status = {};
  LookAt(store);
  seen_.erase(store);
}

void Witness::Tick() {
  timer_.FireIn(kLookPeriod);
  parts_.workers.CountOpenRequests();
  LookAtAll();
  if (parts_.loop.Now() >= save_at_) Save();
}

void Witness::Save() {
  if (parts_.writer.frozen()) return;
  save_at_ = incidents_.any_open() ? parts_.loop.Now() + kOpenSavePeriod : kNever;
  parts_.writer.Save(incidents_.all());
}

void Witness::SaveLast() {
  LookAtAll();
  if (!retired_) parts_.writer.SaveLast(incidents_.all());
}

// A store's diagnosis, and a PD that is out of reach, have lines of their own.
void Witness::OnIncidentChanged(const Incident& incident, bool begun) {
  save_at_ = kLongAgo;
  Metrics& metrics = parts_.metrics;
  if (begun)
    ++(incident.store == 0 ? metrics.pd.incidents : metrics.stores.at(incident.store).incidents);
  if (incident.cause != Cause::kNoTimestamps && incident.cause != Cause::kUnanswered &&
      incident.cause != Cause::kFailing)
    return;
  const LogFields fields({{"store", incident.store == 0 ? Json() : Json(incident.store)},
                          {"cause", NameOf(incident.cause)}});
  spdlog::warn("{}: {}", NameWithAddress(incident), incident.evidence);
}

void Witness::OnIncidentEnded(const Incident& incident) {
  save_at_ = kLongAgo;
  Metrics& metrics = parts_.metrics;
  if (incident.store == 0) metrics.pd.ailment.reset();
  if (metrics.stores.contains(incident.store)) metrics.stores[incident.store].ailment.reset();
  const std::string moved =
      incident.leaders_moved_ms < incident.start_ms
          ? ""
          : "; leaders moved after " + SpanText(incident.leaders_moved_ms - incident.start_ms);
  const Json record = JsonOf(incident);
  const LogFields fields(
      {{"store", At(record, "store")}, {"cause", NameOf(incident.cause)}, {"incident", record}});
  spdlog::info("{}: incident {} ended after {}: {}: {}{}; requests: {}; longest wait {}",
               NameWithAddress(incident), incident.id,
               SpanText(incident.last_ms - incident.start_ms), NameOf(incident.cause),
               incident.evidence, moved, RequestsText(incident),
               SpanText(incident.longest_wait_ms));
}

Incidents::Moment Witness::Now() const {
  return {parts_.loop.Now(),
          static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch() / 1ms)};
}

}  // namespace sidecar
