#include <fmt/format.h>

#include <atomic>
#include <iostream>
#include <set>
#include <thread>

#include "proxy/commands/admin_client.h"
#include "proxy/commands/answer_text.h"
#include "proxy/commands/command.h"
#include "proxy/commands/fleet.h"

namespace sidecar {
namespace {

using Name = OperatorCommand::Name;

constexpr size_t kHostsAskedAtOnce = 64;

absl::StatusOr<Json> AskStatus(const Address& admin, bool in_detail) {
  absl::StatusOr<Json> status = CallAdmin(admin, "/v1/status", "started_unix_ms");
  absl::StatusOr<Json> stores = status.ok() ? CallAdmin(admin, "/v1/stores", "stores") : status;
  const auto lacks_leaders = [](const Json& store) {
    return At(store, "trouble").is_object() && At(store, "leaders").is_null();
  };
  // The first question has had the sidecar ask PD.
  if (in_detail && stores.ok() && std::ranges::any_of(At(*stores, "stores"), lacks_leaders)) {
    std::this_thread::sleep_for(200ms);
    stores = CallAdmin(admin, "/v1/stores", "stores");
  }
  if (!stores.ok()) return stores;
  status->update(*stores);
  if (in_detail)
    status->update(CallAdmin(admin, "/v1/clients", "clients").value_or(Json::object()));
  return status;
}

absl::StatusOr<Json> Ask(const OperatorCommand& command, const Address& admin) {
  std::string query;
  for (const auto& [key, value] : {std::pair{"store", command.store},
                                   {"region", command.region},
                                   {"since_unix_ms", command.since_unix_ms},
                                   {"limit", command.name == Name::kExplain ? command.limit : 0}}) {
    if (value != 0) query += fmt::format("{}{}={}", query.empty() ? '?' : '&', key, value);
  }
  switch (command.name) {
    case Name::kExplain:
      return CallAdmin(admin, "/v1/interventions" + query, "interventions");
    case Name::kIncidents:
      return CallAdmin(admin, "/v1/incidents" + query, "incidents");
    case Name::kSettings:
      return CallAdmin(admin, "/v1/settings", "settings");
    case Name::kPin:
      return CallAdmin(admin, "/v1/pins", "pin",
                       JsonText({{"store", command.store},
                                 {"as", NameOf(command.pin)},
                                 {"for", command.pin_length}}));
    case Name::kMode:
      return CallAdmin(admin, "/v1/mode", "mode", JsonText({{"mode", NameOf(command.mode)}}));
    default:
      return AskStatus(admin, command.admins.size() == 1);
  }
}

std::string TextOf(Name name, const Json& answer) {
  if (name == Name::kStatus) return StatusText(answer);
  if (name == Name::kIncidents) return IncidentsText(IncidentsIn(answer));
  if (name == Name::kExplain) return InterventionsText(answer);
  if (name == Name::kSettings) return SettingsText(answer);
  if (name == Name::kPin) return StoresText(Json::array({answer}));
  return TableText({{fmt::format("Now in {} mode. A restart goes back to the configured mode.",
                                 TextAt(answer, "mode"))}});
}

std::vector<HostAnswer> AskAll(const OperatorCommand& command) {
  std::vector<HostAnswer> hosts(command.admins.size());
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> askers(std::min(hosts.size(), kHostsAskedAtOnce));
  for (std::jthread& asker : askers) {
    asker = std::jthread([&] {
      for (size_t i = next++; i < hosts.size(); i = next++)
        hosts[i] = {command.admins[i].ToString(), Ask(command, command.admins[i])};
    });
  }
  askers.clear();
  return hosts;
}

// An earlier version names no cluster, and nor does a sidecar that has never reached PD.
void AssumeOneCluster(std::vector<HostAnswer>& hosts) {
  std::set<std::string> clusters;
  for (const auto& [admin, answer] : hosts) {
    if (answer.ok()) clusters.insert(TextAt(*answer, "cluster_id"));
  }
  std::erase_if(clusters, [](const std::string& id) { return id.empty() || id == "0"; });
  for (auto& [admin, answer] : hosts) {
    if (answer.ok() && clusters.size() <= 1)
      (*answer)["cluster_id"] = clusters.empty() ? "0" : *clusters.begin();
  }
}

}  // namespace

absl::Status AskSidecars(const OperatorCommand& command) {
  if (command.admins.size() == 1) {
    const absl::StatusOr<Json> answer = Ask(command, command.admins.front());
    if (answer.ok())
      std::cout << (command.json ? JsonText(*answer) + "\n" : TextOf(command.name, *answer));
    return answer.status();
  }
  std::vector<HostAnswer> hosts = AskAll(command);
  AssumeOneCluster(hosts);
  const FleetReport report =
      command.name == Name::kStatus ? FleetStatus(hosts) : FleetIncidents(hosts);
  std::cout << (command.json ? JsonText(report.json) + "\n" : report.text);
  const auto silent =
      std::ranges::count_if(hosts, [](const auto& host) { return !host.answer.ok(); });
  if (silent == 0) return absl::OkStatus();
  return absl::UnavailableError(fmt::format("{} of {} hosts gave no answer", silent, hosts.size()));
}

}  // namespace sidecar
