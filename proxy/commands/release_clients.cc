#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "proxy/commands/admin_client.h"
#include "proxy/commands/command.h"
#include "proxy/commands/table.h"

namespace sidecar {
namespace {

std::string ReleaseText(const Json& release) {
  if (At(release, "released") != true) return "Clients are told the sidecar's addresses again.\n";
  if (At(release, "complete") == true) return "No client is left. The sidecar can be stopped.\n";
  if (At(release, "connections").empty())
    return "No client is connected, but an idle one may yet come back.\n";
  std::vector<Row> rows = {{"FROM", "TO", "CLIENT", "LAST CALL"}};
  for (const Json& each : At(release, "connections")) {
    const uint64_t store = NumberAt(each, "store");
    rows.push_back({TextAt(each, "peer"), store == 0 ? "PD" : "store " + std::to_string(store),
                    TextAt(each, "user_agent"), TextAt(each, "last_path")});
  }
  return TableText(std::move(rows));
}

}  // namespace

absl::Status ReleaseClients(const OperatorCommand& command) {
  for (const Instant end = std::chrono::steady_clock::now() + command.patience;;) {
    const absl::StatusOr<Json> release =
        CallAdmin(command.admins.front(), "/v1/release", "connections",
                  JsonText({{"released", !command.undo}}));
    if (!release.ok()) return release.status();
    const bool done = command.undo || At(*release, "complete") == true;
    if (done || std::chrono::steady_clock::now() >= end) {
      std::cout << (command.json ? JsonText(*release) + "\n" : ReleaseText(*release));
      if (done) return absl::OkStatus();
      return absl::UnavailableError(
          "not every client has left, and those are still served. Run release again, or restart "
          "them with the real PD endpoints");
    }
    std::this_thread::sleep_for(500ms);
  }
}

}  // namespace sidecar
