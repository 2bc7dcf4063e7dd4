#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "proxy/commands/admin_client.h"
#include "proxy/commands/command.h"
#include "proxy/commands/table.h"

namespace sidecar {
namespace {

constexpr Duration kReloadPatience = 30s;

// A wrong file may have led to another sidecar's address.
bool ReadsFile(const Address& admin, const std::string& file) {
  const Json page = CallAdmin(admin, "/v1/settings", "settings").value_or(Json());
  return std::ranges::any_of(At(page, "settings"), [&](const Json& setting) {
    return TextAt(setting, "origin").starts_with(file + ":");
  });
}

}  // namespace

absl::Status ReloadSidecar(const OperatorCommand& command) {
  const Address& admin = command.admins.front();
  // The sidecar is to refuse it too, so that its status and its alert say so.
  if (!command.file_status.ok() && !ReadsFile(admin, command.file)) return command.file_status;
  const absl::StatusOr<Json> asked = CallAdmin(admin, "/v1/reload", "awaited", "{}");
  if (!asked.ok()) return asked.status();
  for (const Instant end = std::chrono::steady_clock::now() + kReloadPatience;
       std::chrono::steady_clock::now() < end; std::this_thread::sleep_for(20ms)) {
    const absl::StatusOr<Json> status = CallAdmin(admin, "/v1/status", "reloads");
    if (!status.ok()) return status.status();
    if (At(*status, "pid") != At(*asked, "pid"))
      return absl::AbortedError("the sidecar restarted meanwhile; reload again");
    const Json& reloads = At(At(*status, "reloads"), "config");
    if (NumberAt(reloads, "ended") < NumberAt(*asked, "awaited")) continue;
    const std::string refusal = TextAt(reloads, "refusal");
    if (command.json) std::cout << JsonText(reloads) << "\n";
    if (!refusal.empty())
      return absl::InvalidArgumentError("reload refused, and nothing changed: " +
                                        Harmless(refusal));
    if (!command.json) std::cout << "Reloaded.\n";
    return absl::OkStatus();
  }
  return absl::DeadlineExceededError("the reload has not ended after 30 s; see the sidecar's log");
}

}  // namespace sidecar
