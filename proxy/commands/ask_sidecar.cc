#include <fmt/chrono.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "proxy/commands/admin_client.h"
#include "proxy/commands/command.h"
#include "proxy/commands/table.h"
#include "proxy/units.h"

namespace sidecar {
namespace {

using Name = OperatorCommand::Name;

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

std::string StoresText(const Json& stores) {
  std::vector<Row> rows = {{"STORE", "ADDRESS", "STATE", "SINCE", "WHY"}};
  for (const Json& store : stores) {
    std::string why = TextAt(store, "reason");
    if (const Json& pin = At(store, "pin"); pin.is_object()) {
      why = fmt::format("pinned as {} for another {}; without that it would be {}",
                        TextAt(pin, "as"), TimeBetweenNowAnd(NumberAt(pin, "until_unix_ms")),
                        TextAt(pin, "judged_state"));
    }
    if (NumberAt(store, "via_store") != 0)
      why += "; the better way is through store " + IdText(store, "via_store");
    if (At(store, "evicted") == true) why += "; PD is evicting its leaders";
    rows.push_back({IdText(store, "id"), TextAt(store, "address"), TextAt(store, "state"),
                    TimeBetweenNowAnd(NumberAt(store, "since_unix_ms")) + " ago", why});
  }
  return TableText(std::move(rows));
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

std::string StatusText(const Json& status) {
  const Json& pd = At(status, "pd");
  const std::string head =
      fmt::format("tikv-sidecar {} in {} mode, up for {}{}. PD: {}", TextAt(status, "version"),
                  TextAt(status, "mode"), TimeBetweenNowAnd(NumberAt(status, "started_unix_ms")),
                  At(status, "draining") == true   ? ", draining"
                  : At(status, "released") == true ? ", releasing its clients"
                                                   : "",
                  At(pd, "reachable") == true ? TextAt(pd, "address")
                                              : "no member answers: " + TextAt(pd, "problem"));
  return TableText({{head}}) + "\n" + StoresText(At(status, "stores")) +
         UnsoundFollowersText(At(status, "stores"));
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

absl::StatusOr<Json> Ask(const OperatorCommand& command, const Address& admin) {
  if (command.name == Name::kExplain) {
    std::string path = fmt::format("/v1/interventions?limit={}", command.limit);
    if (command.store != 0) path += fmt::format("&store={}", command.store);
    if (command.region != 0) path += fmt::format("&region={}", command.region);
    return CallAdmin(admin, path, "interventions");
  }
  if (command.name == Name::kPin) {
    return CallAdmin(
        admin, "/v1/pins", "pin",
        JsonText(
            {{"store", command.store}, {"as", NameOf(command.pin)}, {"for", command.pin_length}}));
  }
  if (command.name == Name::kMode) {
    return CallAdmin(admin, "/v1/mode", "mode", JsonText({{"mode", NameOf(command.mode)}}));
  }
  absl::StatusOr<Json> status = CallAdmin(admin, "/v1/status", "started_unix_ms");
  absl::StatusOr<Json> stores = status.ok() ? CallAdmin(admin, "/v1/stores", "stores") : status;
  if (!stores.ok()) return stores;
  (*status)["stores"] = At(*stores, "stores");
  return status;
}

std::string TextOf(Name name, const Json& answer) {
  if (name == Name::kStatus) return StatusText(answer);
  if (name == Name::kExplain) return InterventionsText(answer);
  if (name == Name::kPin) return StoresText(Json::array({answer}));
  return TableText({{fmt::format("Now in {} mode. A restart goes back to the configured mode.",
                                 TextAt(answer, "mode"))}});
}

}  // namespace

absl::Status AskSidecar(const OperatorCommand& command, const Options& options) {
  const absl::StatusOr<Json> answer = Ask(command, options.admin);
  if (answer.ok())
    std::cout << (command.json ? JsonText(*answer) + "\n" : TextOf(command.name, *answer));
  return answer.status();
}

}  // namespace sidecar
