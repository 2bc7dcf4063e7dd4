// The doctor's checks, and what each of them finds.
#pragma once

#include <string>
#include <vector>

#include "proxy/options.h"
#include "proxy/transport/network.h"

namespace sidecar {

struct Finding {
  enum class Result : uint8_t { kOk, kWarning, kFailed };

  std::string subject;
  Result result = Result::kOk;
  std::string finding;
  std::string fix;
};

using Findings = std::vector<Finding>;

// Null without TLS, and if the certificates cannot be used.
std::shared_ptr<const Credentials> CheckCertificates(const Options& options, Findings& findings);
// Empty if there is none to be had.
PortMap CheckState(const Options& options, Findings& findings);
void CheckPorts(const Options& options, const PortMap& saved, Findings& findings);
// `stores` are those that PD lists.
void CheckPortRange(PortRange range, const PortMap& saved, const std::vector<StoreId>& stores,
                    Findings& findings);

// Asks every PD member, and reads from every store as a probe does. Returns the stores.
std::vector<StoreId> CheckCluster(const Options& options,
                                  std::shared_ptr<const Credentials> credentials,
                                  const PortMap& saved, Findings& findings);

}  // namespace sidecar
