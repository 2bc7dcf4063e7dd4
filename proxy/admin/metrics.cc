#include "proxy/admin/metrics.h"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <span>

#include "proxy/admin/exposition.h"
#include "proxy/log_sink.h"
#include "proxy/transport/block.h"
#include "proxy/transport/handles.h"
#include "proxy/transport/tallies.h"
#include "proxy/version.h"

namespace sidecar {
namespace {

using Seconds = std::chrono::duration<double>;

const std::time_t kStartTime = std::time(nullptr);

void AddInterventions(Exposition& out, std::string_view store, bool enforced,
                      const ReasonText& reason, uint64_t count) {
  out.Add(enforced ? "interventions_total" : "observed_interventions_total",
          enforced ? "Requests that were treated otherwise than on a direct connection."
                   : "In observe mode, the interventions that enforce would have made.",
          {{"store", store}, {"action", reason.action}, {"reason", reason.code}}, count);
}

void AddLatencies(Exposition& out, const std::string& name, const char* help,
                  const Exposition::Labels& labels, const auto& workers, auto kind) {
  const auto sum = [&](auto pick) {
    return Sum(workers, [&](auto& all) -> auto& { return std::invoke(pick, all.*kind); });
  };
  auto& histogram =
      out.Add(name, help, labels, static_cast<double>(sum(&Experience::latency_ns)) / 1e9)
          .histogram;
  for (size_t i = 0; i <= kLatencyBounds.size(); ++i) {
    histogram.sample_count += sum([&](auto& of) -> auto& { return of.latencies.at(i); });
    histogram.bucket.push_back({histogram.sample_count, i < kLatencyBounds.size()
                                                            ? Seconds(kLatencyBounds.at(i)).count()
                                                            : HUGE_VAL});
  }
}

// PD's have the stores' names, after `prefix`.
void AddSuffering(Exposition& out, const std::string& prefix, const Exposition::Labels& labels,
                  const auto& workers, auto kind, std::span<const Outcome> outcomes) {
  Backlog backlog;
  Metrics::Counts affected;
  uint64_t long_waits = 0;
  for (const auto& traffic : workers) {
    backlog += (traffic.*kind).backlog();
    long_waits += (traffic.*kind).long_waits.get();
    for (const Outcome outcome : outcomes) {
      const auto index = static_cast<size_t>(outcome);
      affected[kOutcomeNames.at(index)] += (traffic.*kind).outcomes.at(index).get();
    }
  }
  out.Add(prefix + "open_requests", "Requests that clients are waiting for.", labels, backlog.open);
  out.Add(prefix + "overdue_requests", "Those that should be quick, and have waited over a second.",
          labels, backlog.overdue);
  out.Add(
      prefix + "oldest_request_age_seconds", "How long the oldest open request has waited.", labels,
      backlog.open == 0 ? 0 : Seconds(std::chrono::steady_clock::now() - backlog.oldest).count());
  out.Add(prefix + "long_waits_total",
          "Affected requests that waited over a second, however they ended.", labels, long_waits);
  out.AddEach(prefix + "affected_requests_total",
              "Requests that did not simply get a timely answer, each once, by how they ended.",
              labels, "outcome", affected);
}

void AddIncidents(Exposition& out, const std::string& prefix, const Exposition::Labels& labels,
                  const SubjectMetrics& subject, bool (*applies)(Cause)) {
  Metrics::Counts causes;
  for (size_t i = 0; i < kCauseNames.size(); ++i) {
    const auto cause = static_cast<Cause>(i);
    if (applies(cause))
      causes[NameOf(cause)] = subject.ailment && subject.ailment->cause == cause ? 1 : 0;
  }
  out.AddEach(prefix + "trouble", "1 for what was last wrong, while an incident is open.", labels,
              "cause", causes);
  out.Add(prefix + "incidents_total", "Incidents that have begun.", labels, subject.incidents);
}

void AddPd(Exposition& out, const Metrics::Pd& pd) {
  using enum Outcome;
  for (const auto& [name, kind] :
       {std::pair{"timestamp", &PdTraffic::timestamps}, {"call", &PdTraffic::calls}}) {
    const Exposition::Labels labels = {{"kind", name}};
    out.Add("pd_requests_total", "Clients' requests for timestamps, and their lookups at PD.",
            labels,
            Sum(*pd.traffic, [kind = kind](auto& all) -> auto& { return (all.*kind).requests; }));
    AddLatencies(out, "pd_request_duration_seconds", "Time from a client's request to PD's answer.",
                 labels, *pd.traffic, kind);
    AddSuffering(out, "pd_", labels, *pd.traffic, kind, std::array{kDelayed, kFailed, kAbandoned});
  }
  AddIncidents(out, "pd_", {}, pd, AppliesToPd);
}

void AddReplies(Exposition& out, Exposition::Labels labels, const std::vector<Traffic>& workers,
                Traffic::OfKind Traffic::*kind) {
  AddLatencies(out, "request_duration_seconds", "Time from sending a request to the store's reply.",
               labels, workers, kind);
  Metrics::Counts replies;
  for (const Traffic& traffic : workers) {
    replies["lost"] += (traffic.*kind).lost.get();
    for (size_t i = 0; i < kReplyNames.size(); ++i)
      replies[kReplyNames.at(i)] += (traffic.*kind).replies.at(i).get();
  }
  out.AddEach("replies_total", "The stores' own replies, by what they said.", std::move(labels),
              "reply", replies);
}

void AddTraffic(Exposition& out, std::string_view id, const std::vector<Traffic>& workers) {
  using enum Outcome;
  using Counts = Metrics::Counts;
  const Exposition::Labels store = {{"store", id}};
  for (const auto& [name, kind] : {std::pair{"read", &Traffic::reads},
                                   {"write", &Traffic::writes},
                                   {"store", &Traffic::store_commands}}) {
    const Exposition::Labels labels = {{"store", id}, {"kind", name}};
    out.Add("requests_total", "KV requests from clients, one for each entry of a batch.", labels,
            Sum(workers, [kind = kind](auto& all) -> auto& { return (all.*kind).requests; }));
    AddSuffering(out, "", labels, workers, kind,
                 std::array{kRedirected, kFollower, kHedged, kDetoured, kDelayed, kBusy, kFailed,
                            kAbandoned});
    if (kind != &Traffic::store_commands) AddReplies(out, labels, workers, kind);
  }
  out.Add("folded_reads_total", "Point reads that were sent in a batch, and not as calls.", store,
          Sum(workers, &Traffic::folded_reads));
  out.Add("apply_check_calls_total",
          "The sidecar's own calls that compare a follower's progress with its leader's.", store,
          Sum(workers, &Traffic::apply_check_calls));
  out.AddEach("follower_reads_total",
              "Other stores' reads that were sent to this one, whether or not its answer was used.",
              store, "why",
              Counts{{"moved", Sum(workers, &Traffic::follower_reads_moved)},
                     {"hedged", Sum(workers, &Traffic::follower_reads_hedged)}});
  out.AddEach("follower_answers_total",
              "Followers' answers to a store's steered reads, by whether they proved safe.", store,
              "result",
              Counts{{"used", Sum(workers, &Traffic::follower_answers_used)},
                     {"dropped", Sum(workers, &Traffic::follower_answers_dropped)}});
  out.AddEach("cdc_subscriptions_moved_total",
              "Change feed subscriptions that were moved off a dead store.", store, "action",
              Counts{{"hint", Sum(workers, &Traffic::moves_hinted)},
                     {"region_not_found", Sum(workers, &Traffic::moves_not_found)},
                     {"reroute", Sum(workers, &Traffic::moves_rerouted)}});
  for (size_t i = 0; i < kReasonTexts.size(); ++i) {
    if (static_cast<Reason>(i) == Reason::kPredecessor) continue;
    AddInterventions(out, id, true, kReasonTexts.at(i),
                     Sum(workers, [&](auto& all) -> auto& { return all.enforced.at(i); }));
    AddInterventions(out, id, false, kReasonTexts.at(i),
                     Sum(workers, [&](auto& all) -> auto& { return all.observed.at(i); }));
  }
}

void AddHealth(Exposition& out, std::string_view id, Metrics::Store& store) {
  out.Add("store_info", "Always 1, with the store's own address as a label.",
          {{"store", id}, {"address", store.address}}, 1);
  AddIncidents(out, "store_", {{"store", id}}, store, AppliesToStores);
  for (const StoreState state : kStoreStates) {
    const Exposition::Labels labels = {{"store", id}, {"state", NameOf(state)}};
    out.Add("store_state", "1 for the state that a store is in, and 0 for the others.", labels,
            store.status.state == state);
    out.Add("store_state_changes_total", "Changes of a store's state, by the state entered.",
            labels, store.state_changes[NameOf(state)]);
  }
  if (const Pin::As as = store.status.pin.as; as != Pin::As::kNone)
    out.Add("store_pinned", "1 while an operator has pinned a store.",
            {{"store", id}, {"as", NameOf(as)}}, 1);
  for (const Slowness slowness : {Slowness::kReads, Slowness::kWrites, Slowness::kLink})
    out.Add("store_slow", "1 for what is slow about a slow store.",
            {{"store", id}, {"cause", NameOf(slowness)}}, store.status.slowness == slowness);
  out.Add("store_detoured", "1 while a neighbour is the better way to a store.", {{"store", id}},
          store.status.via != 0);
  out.Add("store_evicted", "1 while PD is known to be evicting a store's leaders.", {{"store", id}},
          store.status.evicted);
  out.AddEach("link_pings_total", "The sidecar's own checks of its link to a store, by their way.",
              {{"store", id}}, "way", store.link_pings);
  out.AddEach("probes_total", "The sidecar's own reads of a store's health, by how they ended.",
              {{"store", id}}, "result", store.probes);
}

void AddSettings(Exposition& out, const Metrics& metrics) {
  out.Add("build_info", "Always 1, with the version and the mode as labels.",
          {{"version", kVersion}, {"mode", NameOf(metrics.mode)}}, 1);
  for (const Mode mode : kModes)
    out.Add("mode", "1 for the mode that the sidecar is in, and 0 for the others.",
            {{"mode", NameOf(mode)}}, mode == metrics.mode);
  for (const auto& [what, reloads] : {std::pair{"config", metrics.config_reloads},
                                      {"certificates", metrics.certificate_reloads}}) {
    out.AddEach("reloads_total", "Attempts to take up new settings or certificates.",
                {{"what", what}}, "result", reloads.results);
    out.Add("last_reload_successful", "0 while what is on disk has been refused.", {{"what", what}},
            reloads.last.ok());
  }
  for (const auto& [name, expiry] : metrics.expiries)
    out.Add("certificate_expiry_timestamp_seconds",
            "When a certificate in use expires, in Unix time.", {{"certificate", name}},
            expiry.time_since_epoch().count());
}

void AddProcess(Exposition& out) {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  std::error_code error;
  out.Add("process_resident_memory_bytes", "Resident memory.", {},
          resident_pages * sysconf(_SC_PAGESIZE));
  out.Add("process_open_fds", "Open file descriptors.", {},
          std::distance(std::filesystem::directory_iterator("/proc/self/fd", error), {}));
  out.Add("process_max_fds", "The limit on file descriptors.", {}, DescriptorLimit());
  out.Add("process_start_time_seconds", "When the process started, in Unix time.", {}, kStartTime);
  out.Add("process_cpu_seconds_total", "User and system CPU time.", {},
          static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  out.Add("buffered_bytes", "Memory that holds traffic.", {}, BufferedBytes());
  out.Add("upstream_connections", "Open connections to PD and stores.", {},
          tallies.upstream_connections.load());
  out.Add("log_lines_dropped_total", "Lines that standard error did not take in time.", {},
          DroppedLogLines());
  out.AddEach("tls_handshake_failures_total", "TLS handshakes that failed, by whom they were with.",
              {}, "side",
              Metrics::Counts{{"client", tallies.client_handshakes_failed.load()},
                              {"upstream", tallies.upstream_handshakes_failed.load()}});
}

}  // namespace

std::string Render(Metrics metrics) {
  Exposition out;
  for (auto& [id, store] : metrics.stores) {
    AddHealth(out, std::to_string(id), store);
    AddTraffic(out, std::to_string(id), *store.traffic);
  }
  for (const auto& [enforced, count] : metrics.capture_holds)
    AddInterventions(out, "0", enforced, TextOf(Reason::kPredecessor), count);
  out.AddEach("leader_lookups_total",
              "The sidecar's own questions about region leaders, by whom it asked.", {}, "source",
              metrics.lookups);
  out.AddEach("ghost_captures_removed_total",
              "Dead TiCDC captures that were gone before a successor registered.", {}, "how",
              metrics.ghosts);
  out.AddEach("budget_available_ratio", "The share of a budget's burst that is left.", {}, "budget",
              metrics.budgets_left);
  out.Add("held_requests", "Requests that wait for a leader to be found.", {},
          metrics.held_requests);
  out.Add("client_connections", "Open connections from clients.", {}, metrics.client_connections);
  out.Add("cdc_subscriptions", "Change feed subscriptions that are open.", {},
          metrics.subscriptions);
  out.Add("pd_reachable", "1 while a PD member answers.", {}, metrics.pd_reachable);
  AddPd(out, metrics.pd);
  AddSettings(out, metrics);
  AddProcess(out);
  return out.Text();
}

}  // namespace sidecar
