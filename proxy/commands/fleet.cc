#include "proxy/commands/fleet.h"

#include <fmt/ranges.h>

#include <map>
#include <set>

#include "proxy/commands/answer_text.h"
#include "proxy/incident_text.h"
#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr size_t kHostsNamed = 5;
// Another host's times could overflow a Duration.
constexpr uint64_t kLongestIncidentMs = 365 * 24h / 1ms;

using Hosts = std::set<std::string>;

std::string HostsText(const Hosts& hosts) {
  const size_t named = std::min(hosts.size(), kHostsNamed);
  return fmt::format(
      "{}{}", fmt::join(hosts.begin(), std::next(hosts.begin(), static_cast<int>(named)), ", "),
      named < hosts.size() ? fmt::format(" and {} more", hosts.size() - named) : "");
}

std::string ShareText(const Hosts& some, size_t all) {
  if (some.size() == all) return all == 1 ? "the 1 host" : fmt::format("all {} hosts", all);
  return fmt::format("{} of {} hosts: {}", some.size(), all, HostsText(some));
}

// With the hosts' own answers, and a line for each that gave none.
FleetReport Begin(const std::vector<HostAnswer>& hosts) {
  FleetReport report{{{"hosts", Json::array()}}, ""};
  for (const auto& [admin, answer] : hosts) {
    Json host = {{"admin", admin},
                 {"error", answer.ok() ? Json() : Json(MessageOf(answer.status()))}};
    if (answer.ok()) host.update(*answer);
    report.json["hosts"].push_back(std::move(host));
    if (!answer.ok()) report.text += TableText({{admin + ": " + MessageOf(answer.status())}});
  }
  if (!report.text.empty()) report.text += "\n";
  return report;
}

// How the hosts see a store, or PD.
struct Views {
  void Add(const std::string& host, const std::string& word) {
    by_word[word].insert(host);
    if (word == "not-judged") return;
    ++judged_by;
    if (word != "healthy" && word != "probation" && word != "suspect" && word != "throttled" &&
        word != "pinned")
      ill_for.insert(host);
  }

  std::string Verdict() const {
    if (judged_by == 0) return "not judged";
    return ill_for.empty() ? "well" : "ill for " + ShareText(ill_for, judged_by);
  }

  std::string address;
  std::map<std::string, Hosts> by_word;
  Hosts ill_for;
  size_t judged_by = 0;
  uint64_t overdue = 0;
};

// The state without the pin, or what the clients suffer from a store that has no diagnosis.
std::string WordFor(const Json& store) {
  const Json& pin = At(store, "pin");
  const std::string state = pin.is_object() ? TextAt(pin, "judged_state") : TextAt(store, "state");
  const std::string cause = TextAt(At(store, "trouble"), "cause");
  if (state == "slow" || state == "down") return cause.ends_with("_link") ? cause : state;
  const bool is_symptom =
      cause == "unanswered" || cause == "failing" || cause == "throttled" || cause == "pinned";
  return state != "half-dead" && is_symptom ? cause : state;
}

std::string WordForPd(const Json& pd) {
  if (At(pd, "reachable") != true) return "unreachable";
  return At(pd, "trouble").is_object() ? TextAt(At(pd, "trouble"), "cause") : "healthy";
}

// Store ids mean nothing across clusters.
using Subject = std::pair<std::string, StoreId>;

std::string ModesText(const std::vector<HostAnswer>& hosts) {
  std::map<std::string, Hosts> modes;
  std::vector<Row> lines;
  Hosts refused;
  size_t answered = 0;
  for (const auto& [admin, status] : hosts) {
    if (!status.ok()) continue;
    ++answered;
    modes[TextAt(*status, "mode")].insert(admin);
    for (const Json& reloads : At(*status, "reloads")) {
      if (!TextAt(reloads, "refusal").empty()) refused.insert(admin);
    }
  }
  lines.reserve(modes.size() + 1);
  for (const auto& [mode, in_it] : modes)
    lines.push_back({fmt::format("Mode {} on {}.", mode, ShareText(in_it, answered))});
  if (!refused.empty())
    lines.push_back({"A reload was refused on " + ShareText(refused, answered) + "."});
  return TableText(std::move(lines));
}

// Incidents of one subject that overlap, on any hosts.
struct Episode {
  void Add(const std::string& host, const Incident& incident) {
    const Duration lasted =
        std::min(incident.last_ms - incident.start_ms, kLongestIncidentMs) * 1ms;
    Duration& longest = longest_by_cause[incident.cause];
    longest = std::max(longest, lasted);
    if (hosts.empty()) {
      sum = incident;
    } else {
      if (Outweighs({incident.cause, lasted}, {sum.cause, longest_by_cause.at(sum.cause)}))
        std::tie(sum.cause, sum.evidence) = std::tie(incident.cause, incident.evidence);
      sum.last_ms = std::max(sum.last_ms, incident.last_ms);
      sum.open |= incident.open;
      if (sum.leaders_moved_ms == 0 ||
          (incident.leaders_moved_ms != 0 && incident.leaders_moved_ms < sum.leaders_moved_ms))
        sum.leaders_moved_ms = incident.leaders_moved_ms;
      sum.requests += incident.requests;
      sum.would += incident.would;
      sum.longest_wait_ms = std::max(sum.longest_wait_ms, incident.longest_wait_ms);
    }
    hosts.insert(host);
  }

  std::string cluster;
  Incident sum;
  std::map<Cause, Duration> longest_by_cause;
  Hosts hosts;
};

std::vector<Episode> EpisodesOf(const std::vector<HostAnswer>& hosts) {
  std::multimap<uint64_t, std::pair<const HostAnswer*, Incident>> by_start;
  for (const HostAnswer& host : hosts) {
    for (const Incident& incident : IncidentsIn(host.answer.value_or(Json())))
      by_start.emplace(incident.start_ms, std::pair(&host, incident));
  }
  std::vector<Episode> episodes;
  std::map<Subject, size_t> latest;
  for (const auto& [start_ms, seen] : by_start) {
    const auto& [host, incident] = seen;
    const std::string cluster = TextAt(*host->answer, "cluster_id");
    const auto [place, is_first] = latest.try_emplace({cluster, incident.store});
    if (is_first || start_ms > episodes[place->second].sum.last_ms + kCalmToEndIncident / 1ms) {
      place->second = episodes.size();
      episodes.push_back({cluster});
    }
    episodes[place->second].Add(host->admin, incident);
  }
  return episodes;
}

}  // namespace

FleetReport FleetStatus(const std::vector<HostAnswer>& hosts) {
  std::map<Subject, Views> subjects;
  for (const auto& [admin, status] : hosts) {
    if (!status.ok()) continue;
    const std::string cluster = TextAt(*status, "cluster_id");
    const Json& pd = At(*status, "pd");
    Views& of_pd = subjects[{cluster, 0}];
    of_pd.Add(admin, WordForPd(pd));
    of_pd.address = std::max(of_pd.address, TextAt(pd, "address"));
    of_pd.overdue +=
        NumberAt(At(pd, "timestamps"), "overdue") + NumberAt(At(pd, "calls"), "overdue");
    for (const Json& store : At(*status, "stores")) {
      Views& views = subjects[{cluster, NumberAt(store, "id")}];
      views.Add(admin, WordFor(store));
      views.address = TextAt(store, "address");
      views.overdue += NumberAt(At(store, "requests"), "overdue");
    }
  }

  FleetReport report = Begin(hosts);
  report.json["subjects"] = Json::array();
  std::vector<Row> rows = {{"SUBJECT", "ADDRESS", "HOSTS SAY", "OVERDUE", "VERDICT"}};
  for (const auto& [subject, views] : subjects) {
    const auto& [cluster, store] = subject;
    if (store == 0 && subjects.begin()->first.first != subjects.rbegin()->first.first)
      rows.push_back({"cluster", cluster});
    std::vector<std::string> words;
    words.reserve(views.by_word.size());
    for (const auto& [word, saying] : views.by_word)
      words.push_back(fmt::format("{} {}", saying.size(), word));
    rows.push_back({SubjectText(store), views.address, fmt::format("{}", fmt::join(words, ", ")),
                    std::to_string(views.overdue), views.Verdict()});
    report.json["subjects"].push_back({{"cluster_id", cluster},
                                       {"store", store == 0 ? Json() : Json(store)},
                                       {"address", views.address},
                                       {"judged_by", views.judged_by},
                                       {"ill_for", views.ill_for},
                                       {"views", views.by_word}});
  }
  if (!subjects.empty()) report.text += ModesText(hosts) + "\n" + TableText(std::move(rows));
  return report;
}

FleetReport FleetIncidents(const std::vector<HostAnswer>& hosts) {
  std::map<std::string, size_t> hosts_of_cluster;
  for (const HostAnswer& host : hosts) {
    if (host.answer.ok()) ++hosts_of_cluster[TextAt(*host.answer, "cluster_id")];
  }
  FleetReport report = Begin(hosts);
  report.json["incidents"] = Json::array();
  std::vector<Incident> sums;
  std::vector<std::string> seen_by;
  for (const Episode& episode : EpisodesOf(hosts)) {
    sums.push_back(episode.sum);
    seen_by.push_back(ShareText(episode.hosts, hosts_of_cluster[episode.cluster]));
    Json json = JsonOf(episode.sum);
    json.erase("id");
    json.erase("mode");
    json.update({{"cluster_id", episode.cluster}, {"seen_by", episode.hosts}});
    report.json["incidents"].push_back(std::move(json));
  }
  if (!hosts_of_cluster.empty()) report.text += IncidentsText(sums, seen_by);
  return report;
}

}  // namespace sidecar
