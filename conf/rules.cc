#include "conf/rules.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>

#include "conf/settings.h"
#include "conf/values.h"
#include "proxy/transport/socket_address.h"

namespace sidecar {
namespace {

using values::Environment;

constexpr size_t kMaxDefaultWorkers = 4;

std::filesystem::path DefaultStateDir() {
  // systemd lists a service's state directories with colons between them.
  if (const auto service = Environment("STATE_DIRECTORY"); !service.empty())
    return service.substr(0, service.find(':'));
  if (const auto xdg = Environment("XDG_STATE_HOME"); xdg.starts_with('/'))
    return std::filesystem::path(xdg) / "tikv-sidecar";
  if (const auto home = Environment("HOME"); !home.empty())
    return std::filesystem::path(home) / ".local/state/tikv-sidecar";
  return "/var/lib/tikv-sidecar";
}

size_t UsableCores() {
  cpu_set_t cores{};
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<size_t>(CPU_COUNT(&cores))
                                                         : kMaxDefaultWorkers;
}

// What is wrong with them, or null.
const char* FaultOfTls(const Options& options) {
  const TlsOptions& tls = options.tls;
  if (tls.cert.empty() == tls.upstream() || tls.key.empty() == tls.upstream()) {
    return "TLS needs all three of --ca, --cert and --key";
  }
  if (tls.listen_cert.empty() != tls.listen_key.empty())
    return "--listen-cert and --listen-key go together";
  if (options.pd_is_https && !tls.upstream())
    return "--pd says https, which needs TLS: set --ca, --cert and --key";
  if (tls.for_clients() || (tls.listen_cert.empty() && tls.allowed_names.empty())) return nullptr;
  return tls.upstream()
             ? "--listen-cert, --cert-allowed-cn and --cert-allowed-san would do nothing with "
               "--insecure-plaintext-clients"
             : "--listen-cert, --cert-allowed-cn and --cert-allowed-san need TLS: set --ca, --cert "
               "and --key";
}

const char* FaultOfListening(const Options& options) {
  if (IsWildcard(options.advertised().host)) {
    return "clients are told the host of --listen, so it must be one that they can dial, such as "
           "127.0.0.1; or name that one with --advertise-host";
  }
  if (!IsLoopback(options.listen.host) && !options.tls.for_clients() && !options.remote_clients) {
    return "--listen is beyond loopback and clients need no certificate, so any host could use the "
           "cluster through it. Use mutual TLS, or allow that with --insecure-remote-clients";
  }
  return nullptr;
}

}  // namespace

Options DefaultOptions() {
  return {.state_dir = DefaultStateDir(),
          .workers = std::clamp<size_t>(UsableCores(), 1, kMaxDefaultWorkers)};
}

absl::Status Validate(const Options& options) {
  if (options.pd.empty())
    return absl::InvalidArgumentError("--pd is required, as a flag or as `pd` in the config file");
  if (options.listen == options.admin) {
    return absl::InvalidArgumentError("--listen and --admin are both " + options.listen.ToString());
  }
  for (Address endpoint : options.pd) {
    if (endpoint.host == "localhost") endpoint.host = "127.0.0.1";
    if (endpoint == options.listen || endpoint == options.advertised()) {
      return absl::InvalidArgumentError(fmt::format(
          "--pd {} is the sidecar's own --listen address; name the real PD", endpoint.ToString()));
    }
  }
  for (const char* fault : {FaultOfTls(options), FaultOfListening(options)}) {
    if (fault != nullptr) return absl::InvalidArgumentError(fault);
  }
  if (options.take_over && options.reset_state) {
    return absl::InvalidArgumentError(
        "--take-over keeps the clients' ports, and --reset-state would lose them");
  }
  return absl::OkStatus();
}

absl::Status ValidateReload(const Options& in_force, const Options& wanted) {
  for (const Setting& setting : AllSettings()) {
    if (setting.change == Setting::Change::kOnRestart &&
        setting.show(in_force) != setting.show(wanted)) {
      return absl::InvalidArgumentError(
          fmt::format("{} cannot change without a restart", setting.name));
    }
  }
  if (in_force.tls.upstream() != wanted.tls.upstream()) {
    return absl::InvalidArgumentError(
        "TLS (ca, cert and key) cannot be turned on or off without a restart");
  }
  return absl::OkStatus();
}

}  // namespace sidecar
