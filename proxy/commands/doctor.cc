
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "proxy/commands/command.h"
#include "proxy/commands/findings.h"
#include "proxy/commands/table.h"
#include "proxy/json.h"

namespace sidecar {
namespace {

std::string NameOf(Finding::Result result) {
  constexpr std::array kNames = {"ok", "warning", "failed"};
  return kNames.at(static_cast<size_t>(result));
}

std::string JsonOf(const Findings& findings, bool ok) {
  Json checks = Json::array();
  for (const Finding& each : findings) {
    checks.push_back({{"subject", each.subject},
                      {"result", NameOf(each.result)},
                      {"finding", each.finding},
                      {"fix", each.fix}});
  }
  return JsonText({{"ok", ok}, {"checks", std::move(checks)}}) + "\n";
}

std::string TextOf(const Findings& findings) {
  std::vector<Row> rows;
  for (const Finding& each : findings) {
    rows.push_back({NameOf(each.result), each.subject, each.finding});
    if (!each.fix.empty()) rows.push_back({"", "", "Fix: " + each.fix});
  }
  return TableText(std::move(rows));
}

}  // namespace

bool RunDoctor(const OperatorCommand& command, const Options& options) {
  Findings findings;
  std::shared_ptr<const Credentials> credentials = CheckCertificates(options, findings);
  const PortMap saved = CheckState(options, findings);
  CheckPorts(options, saved, findings);
  std::vector<StoreId> stores;
  if (credentials || !options.tls.upstream())
    stores = CheckCluster(options, std::move(credentials), saved, findings);
  CheckPortRange(options.store_ports, saved, stores, findings);

  const bool ok = std::ranges::count(findings, Finding::Result::kFailed, &Finding::result) == 0;
  std::cout << (command.json ? JsonOf(findings, ok) : TextOf(findings));
  return ok;
}

}  // namespace sidecar
