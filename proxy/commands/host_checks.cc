#include <fstream>
#include <nlohmann/json.hpp>

#include "proxy/commands/admin_client.h"
#include "proxy/commands/findings.h"
#include "proxy/control/state_dir.h"
#include "proxy/log.h"
#include "proxy/tls/credentials.h"
#include "proxy/transport/listener.h"

namespace sidecar {
namespace {

using enum Finding::Result;

constexpr auto kExpiresSoon = 14 * 24h;
constexpr int kFewPorts = 8;

bool CanBeWritten(std::filesystem::path directory) {
  std::error_code error;
  directory = std::filesystem::absolute(directory, error);
  while (!exists(directory, error) && directory.has_relative_path())
    directory = directory.parent_path();
  return is_directory(directory, error) && access(directory.c_str(), W_OK | X_OK) == 0;
}

Finding CheckPort(const Address& address, bool sidecar_runs, std::string_view fix) {
  const std::string subject = "port " + address.ToString();
  const absl::Status status = Listen(address).status();
  if (status.ok()) return {subject, kOk, "it is free"};
  if (!absl::IsAlreadyExists(status)) {
    return {subject, kFailed, MessageOf(status),
            "choose an address of this host that this user may listen on"};
  }
  if (sidecar_runs) return {subject, kOk, "it is in use, and the sidecar is running"};
  return {subject, kFailed, "it is in use by another program", std::string(fix)};
}

}  // namespace

std::shared_ptr<const Credentials> CheckCertificates(const Options& options, Findings& findings) {
  const absl::StatusOr<Credentials::Shared> credentials = Credentials::Load(options);
  if (!credentials.ok()) {
    findings.push_back({"certificates", kFailed, MessageOf(credentials.status()),
                        "correct that file; PD and the stores cannot be checked without it"});
    return nullptr;
  }
  if (*credentials == nullptr) {
    findings.push_back({"certificates", kOk, "TLS is off"});
    return nullptr;
  }
  const auto& [setting, expiry] = *std::ranges::min_element(
      (*credentials)->expiries(), {}, [](const auto& entry) { return entry.second; });
  const bool soon =
      expiry <
      std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()) + kExpiresSoon;
  findings.push_back({"certificates", soon ? kWarning : kOk,
                      fmt::format("{} expires first, at {}", setting, DateText(expiry)),
                      soon ? "renew it; a running sidecar takes up the new files by itself" : ""});
  return *credentials;
}

PortMap CheckState(const Options& options, Findings& findings) {
  const std::string directory = options.state_dir.string();
  absl::StatusOr<PortMap> saved = LoadPortMap(options.state_dir);
  if (!saved.ok()) {
    findings.push_back({"state", kFailed, MessageOf(saved.status()),
                        "run as the sidecar's user; restore a damaged file, or use --reset-state"});
    return {};
  }
  if (CanBeWritten(options.state_dir)) {
    findings.push_back({"state", kOk,
                        fmt::format("{} can be written, and {} stores have a saved port", directory,
                                    saved->stores.size())});
  } else {
    findings.push_back({"state", kFailed, directory + " cannot be written by this user",
                        "run as the sidecar's user, or choose another state-dir"});
  }
  return *std::move(saved);
}

void CheckPorts(const Options& options, const PortMap& saved, Findings& findings) {
  // Another sidecar may have the admin port, and is then just another program.
  const absl::StatusOr<Json> status = CallAdmin(options.admin, "/v1/status", "listen");
  const bool runs = status.ok() && TextAt(*status, "listen") == options.listen.ToString();
  findings.push_back(
      CheckPort(options.listen, runs, "stop that program, or choose another listen address"));
  findings.push_back(
      CheckPort(options.admin, runs, "stop that program, or choose another admin address"));
  for (const auto& [id, entry] : saved.stores) {
    if (runs || entry.tombstone) continue;
    Finding finding =
        CheckPort({options.listen.host, entry.port}, false,
                  fmt::format("stop that program: clients know store {} by this port", id));
    if (finding.result != kOk) findings.push_back(std::move(finding));
  }
}

void CheckPortRange(PortRange range, const PortMap& saved, const std::vector<StoreId>& stores,
                    Findings& findings) {
  int unused = range.last - range.first + 1;
  for (const auto& [id, entry] : saved.stores) unused -= range.contains(entry.port) ? 1 : 0;
  for (const uint16_t port : saved.former_ports) unused -= range.contains(port) ? 1 : 0;
  for (const StoreId store : stores) unused -= saved.stores.contains(store) ? 0 : 1;
  PortRange ephemeral{0, 0};
  std::ifstream("/proc/sys/net/ipv4/ip_local_port_range") >> ephemeral.first >> ephemeral.last;

  Finding& finding = findings.emplace_back(
      Finding{"store-ports", kOk, fmt::format("{} ports are left for new stores", unused)});
  if (unused < kFewPorts) {
    finding.result = unused < 0 ? kFailed : kWarning;
    if (unused < 0)
      finding.finding = fmt::format("there is no port for {} of PD's stores", -unused);
    finding.fix = "widen store-ports; a port is never given to a second store";
  } else if (range.first <= ephemeral.last && ephemeral.first <= range.last) {
    finding.result = kWarning;
    finding.finding = fmt::format(
        "they overlap the ephemeral ports {}-{}, so an outgoing connection may take "
        "a store's port during a restart",
        ephemeral.first, ephemeral.last);
    finding.fix = fmt::format("choose store-ports below {}", ephemeral.first);
  }
}

}  // namespace sidecar
