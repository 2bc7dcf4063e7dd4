#include "proxy/commands/answer_text.h"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "proxy/incident_text.h"
#include "proxy/units.h"

namespace sidecar {
namespace {

constexpr size_t kClientsShown = 10;

// To the second, or to the minute once it is an hour.
std::string TimeBetweenNowAnd(uint64_t unix_ms) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const auto span = std::chrono::abs(std::chrono::milliseconds(unix_ms) - now);
  return DurationText(span < 1h ? std::chrono::round<std::chrono::seconds>(span)
                                : std::chrono::round<std::chrono::minutes>(span));
}

std::string ClockText(uint64_t unix_ms) {
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(unix_ms / 1000)),
                     unix_ms % 1000);
}

std::string IdText(const Json& object, const char* key) {
  return NumberAt(object, key) == 0 ? "-" : std::to_string(NumberAt(object, key));
}

std::string NumberText(const Json& object, const char* key) {
  return At(object, key).is_number() ? std::to_string(NumberAt(object, key)) : "-";
}

std::string OldestText(const Json& requests) {
  return NumberAt(requests, "open") == 0 ? "-" : SpanText(NumberAt(requests, "oldest_ms"));
}

std::string WhyText(const Json& store) {
  std::string why = TextAt(store, "reason");
  if (const Json& pin = At(store, "pin"); pin.is_object()) {
    const std::string left = fmt::format("pinned as {} for another {}", TextAt(pin, "as"),
                                         TimeBetweenNowAnd(NumberAt(pin, "until_unix_ms")));
    why = At(pin, "judged_state") == At(store, "state")
              ? left + "; " + why
              : left + "; without that it would be " + TextAt(pin, "judged_state");
  }
  const std::string cause = TextAt(At(store, "trouble"), "cause");
  if (cause == "unanswered" || cause == "failing" || cause == "throttled") {
    const std::string evidence = TextAt(At(store, "trouble"), "evidence");
    why = At(store, "state") == "healthy" && At(store, "pin").is_null() ? "but " + evidence
                                                                        : why + "; " + evidence;
  }
  if (NumberAt(store, "via_store") != 0)
    why += "; the better way is through store " + IdText(store, "via_store");
  if (At(store, "evicted") == true) why += "; PD is evicting its leaders";
  if (!cause.empty() && At(store, "leaders").is_number())
    why += "; leaders: " + NumberText(store, "leaders");
  return why;
}

std::string UnsoundFollowersText(const Json& stores) {
  std::vector<Row> lines;
  for (const Json& store : stores) {
    if (At(store, "takes_follower_reads") != false) continue;
    const std::string version = TextAt(store, "version");
    lines.push_back({fmt::format(
        "No read is steered to store {} as a follower: {}.", IdText(store, "id"),
        version.empty() ? "its version is unknown" : "version " + version + " may miss a commit")});
  }
  return lines.empty() ? "" : "\n" + TableText(std::move(lines));
}

std::string PdText(const Json& pd) {
  if (At(pd, "reachable") != true) return "no member answers: " + TextAt(pd, "problem");
  const std::string evidence = TextAt(At(pd, "trouble"), "evidence");
  return TextAt(pd, "address") + (evidence.empty() ? "" : ": " + evidence);
}

std::string PdRequestsText(const Json& pd) {
  std::vector<Row> rows = {
      {"PD", "REQUESTS", "MEAN", "OPEN", "OVERDUE", "OLDEST", "FAILED", "ABANDONED"}};
  for (const char* kind : {"timestamps", "calls"}) {
    const Json& requests = At(pd, kind);
    const auto answered = static_cast<double>(NumberAt(requests, "answered"));
    const auto sum_us = static_cast<double>(NumberAt(requests, "latency_sum_us"));
    rows.push_back({kind, NumberText(requests, "total"),
                    answered == 0 ? "-" : fmt::format("{:.2f}ms", sum_us / answered / 1000),
                    NumberText(requests, "open"), NumberText(requests, "overdue"),
                    OldestText(requests), NumberText(requests, "failed"),
                    NumberText(requests, "abandoned")});
  }
  return TableText(std::move(rows));
}

std::string NoticesText(const Json& status) {
  std::vector<Row> lines;
  if (const std::string configured = TextAt(status, "configured_mode");
      !configured.empty() && configured != TextAt(status, "mode")) {
    lines.push_back({"The mode was switched by hand. A restart goes back to " + configured + "."});
  }
  for (const char* what : {"config", "certificates"}) {
    if (const std::string cause = TextAt(At(At(status, "reloads"), what), "refusal");
        !cause.empty())
      lines.push_back({fmt::format("The last reload of its {} was refused: {}", what, cause)});
  }
  return TableText(std::move(lines));
}

std::string ClientsText(const Json& clients) {
  if (clients.is_null()) return "";
  if (clients.empty()) return "\nNo client is connected.\n";
  std::vector<Row> rows = {{"CLIENT", "FROM", "CONNECTIONS"}};
  for (const Json& client : clients) {
    const std::string name = TextAt(client, "user_agent");
    if (rows.size() <= kClientsShown)
      rows.push_back(
          {name.empty() ? "-" : name, TextAt(client, "host"), NumberText(client, "connections")});
  }
  if (clients.size() > kClientsShown)
    rows.push_back({fmt::format("and {} more", clients.size() - kClientsShown)});
  return "\n" + TableText(std::move(rows));
}

}  // namespace

std::string StoresText(const Json& stores) {
  std::vector<Row> rows = {
      {"STORE", "ADDRESS", "STATE", "SINCE", "OPEN", "OVERDUE", "OLDEST", "ABANDONED", "WHY"}};
  for (const Json& store : stores) {
    const Json& requests = At(store, "requests");
    rows.push_back({IdText(store, "id"), TextAt(store, "address"), TextAt(store, "state"),
                    TimeBetweenNowAnd(NumberAt(store, "since_unix_ms")) + " ago",
                    NumberText(requests, "open"), NumberText(requests, "overdue"),
                    OldestText(requests), NumberText(requests, "abandoned"), WhyText(store)});
  }
  return TableText(std::move(rows));
}

std::string StatusText(const Json& status) {
  const std::string head =
      fmt::format("tikv-sidecar {} in {} mode, up for {}{}. PD: {}", TextAt(status, "version"),
                  TextAt(status, "mode"), TimeBetweenNowAnd(NumberAt(status, "started_unix_ms")),
                  At(status, "draining") == true   ? ", draining"
                  : At(status, "released") == true ? ", releasing its clients"
                                                   : "",
                  PdText(At(status, "pd")));
  return TableText({{head}}) + NoticesText(status) + "\n" + StoresText(At(status, "stores")) +
         UnsoundFollowersText(At(status, "stores")) + "\n" + PdRequestsText(At(status, "pd")) +
         ClientsText(At(status, "clients"));
}

std::string InterventionsText(const Json& page) {
  const Json& interventions = At(page, "interventions");
  if (interventions.empty()) return "No interventions are on record for that.\n";
  std::vector<Row> rows = {{"TIME", "STORE", "REGION", "COMMAND", "ACTION", "WHY"}};
  for (const Json& entry : interventions) {
    std::string action = (At(entry, "enforced") == true ? "" : "would: ") + TextAt(entry, "action");
    if (NumberAt(entry, "to_store") != 0)
      action += (At(entry, "action") == "detour" ? " through store " : " to store ") +
                IdText(entry, "to_store");
    std::string why = TextAt(entry, "reason");
    if (NumberAt(entry, "store") != 0) {
      why +=
          fmt::format("; the store was {}: {}", TextAt(entry, "state"), TextAt(entry, "evidence"));
    }
    rows.push_back({ClockText(NumberAt(entry, "unix_ms")), IdText(entry, "store"),
                    IdText(entry, "region"), TextAt(entry, "command"), action, why});
  }
  return TableText(std::move(rows));
}

std::string SettingsText(const Json& page) {
  std::vector<Row> rows = {{"SETTING", "FROM", "VALUE"}};
  for (const Json& setting : At(page, "settings")) {
    std::string value = TextAt(setting, "value");
    std::erase(value, '\n');  // A long list has a line for each item.
    rows.push_back({TextAt(setting, "name"), TextAt(setting, "origin"), value});
  }
  return TableText(std::move(rows));
}

std::vector<Incident> IncidentsIn(const Json& page) {
  std::vector<Incident> incidents;
  for (const Json& entry : At(page, "incidents")) {
    if (std::optional<Incident> incident = IncidentOf(entry))
      incidents.push_back(*std::move(incident));
  }
  return incidents;
}

std::string IncidentsText(const std::vector<Incident>& incidents,
                          const std::vector<std::string>& seen_by) {
  if (incidents.empty()) return "No incidents are on record for that.\n";
  std::string text;
  for (size_t i = 0; i < incidents.size(); ++i) {
    const Incident& incident = incidents[i];
    const std::string length = SpanText(incident.last_ms - incident.start_ms);
    std::vector<Row> rows;
    if (!seen_by.empty()) rows.push_back({"", "Seen by", seen_by.at(i)});
    rows.push_back({"", "Evidence", incident.evidence});
    rows.push_back({"", "Ended",
                    incident.open ? "not yet, after " + length
                                  : ClockText(incident.last_ms) + ", after " + length});
    if (incident.leaders_moved_ms >= incident.start_ms) {
      rows.push_back({"", "Leaders moved",
                      "after " + SpanText(incident.leaders_moved_ms - incident.start_ms)});
    }
    rows.push_back({"", "Requests", RequestsText(incident)});
    rows.push_back({"", "Longest wait", SpanText(incident.longest_wait_ms)});
    text += (i == 0 ? "" : "\n") +
            TableText({{ClockText(incident.start_ms), SubjectText(incident.store), incident.address,
                        std::string(NameOf(incident.cause))}}) +
            TableText(std::move(rows));
  }
  return text;
}

}  // namespace sidecar
