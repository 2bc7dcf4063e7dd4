#include "conf/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <arpa/inet.h>
#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <numeric>

#include "proxy/log.h"
#include "proxy/worker/control_link.h"

namespace sidecar {
namespace {

constexpr size_t kMaxDefaultWorkers = 4;

std::string Trimmed(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace(std::string(text)));
}

absl::Status SetPd(std::string_view value, Options& options) {
  options.pd.clear();
  const std::vector<std::string> endpoints =
      absl::StrSplit(std::string(value), absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty());
  for (const std::string& endpoint : endpoints) {
    const absl::StatusOr<Address> address = ParseAddress(endpoint);
    if (!address.ok()) return address.status();
    if (std::ranges::find(options.pd, *address) == options.pd.end()) options.pd.push_back(*address);
  }
  if (options.pd.empty()) return absl::InvalidArgumentError("it names no endpoint");
  if (options.pd.size() > kMaxPdMembers) {
    return absl::InvalidArgumentError(
        fmt::format("it is over the limit of {} endpoints", kMaxPdMembers));
  }
  return absl::OkStatus();
}

std::string ShowPd(const Options& options) {
  std::string list;
  for (const Address& endpoint : options.pd)
    list += (list.empty() ? "" : ",") + endpoint.ToString();
  return list;
}

// Also brings an IP address into its usual spelling.
absl::Status SetLocal(std::string_view value, Address& local) {
  absl::StatusOr<Address> address = ParseAddress(value);
  if (!address.ok()) return address.status();
  if (address->host == "localhost") address->host = "127.0.0.1";
  for (const int family : {AF_INET, AF_INET6}) {
    in6_addr binary{};
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (inet_pton(family, address->host.c_str(), &binary) != 1) continue;
    local = {inet_ntop(family, &binary, text.data(), text.size()), address->port};
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("the host must be an IP address of this machine, or localhost");
}

absl::Status SetListen(std::string_view value, Options& options) {
  if (absl::Status status = SetLocal(value, options.listen); !status.ok()) return status;
  if (options.listen.host == "0.0.0.0" || options.listen.host == "::") {
    return absl::InvalidArgumentError(
        "clients are told this address, so it must be one that they can dial, such as 127.0.0.1");
  }
  return absl::OkStatus();
}

absl::Status SetAdmin(std::string_view value, Options& options) {
  return SetLocal(value, options.admin);
}

absl::Status SetStorePorts(std::string_view value, Options& options) {
  const size_t dash = value.find('-');
  if (dash == std::string_view::npos)
    return absl::InvalidArgumentError("write a range, as in 24000-25999");
  const absl::StatusOr<uint16_t> first = ParsePort(Trimmed(value.substr(0, dash)));
  const absl::StatusOr<uint16_t> last = ParsePort(Trimmed(value.substr(dash + 1)));
  if (!first.ok()) return first.status();
  if (!last.ok()) return last.status();
  if (*first > *last) return absl::InvalidArgumentError("the lower port must come first");
  options.store_ports = {*first, *last};
  return absl::OkStatus();
}

std::string_view Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::Status SetStateDir(std::string_view value, Options& options) {
  if (value.empty()) return absl::InvalidArgumentError("the path is empty");
  if (value.find('\0') != std::string_view::npos)
    return absl::InvalidArgumentError("the path has a NUL in it");
  options.state_dir = value;
  // No shell has expanded a path in the file.
  if (value.starts_with("~/")) {
    if (Environment("HOME").empty())
      return absl::InvalidArgumentError("~ has no meaning without $HOME");
    options.state_dir = std::filesystem::path(Environment("HOME")) / value.substr(2);
  }
  return absl::OkStatus();
}

absl::Status SetMode(std::string_view value, Options& options) {
  const std::string lower = absl::AsciiStrToLower(std::string(value));
  const auto* mode = std::ranges::find_if(kModes, [&](Mode each) { return NameOf(each) == lower; });
  if (mode == kModes.end())
    return absl::InvalidArgumentError("it must be enforce, observe or passthrough");
  options.mode = *mode;
  return absl::OkStatus();
}

absl::Status SetGhostRule(std::string_view value, Options& options) {
  const std::string lower = absl::AsciiStrToLower(std::string(value));
  if (lower != "revoke" && lower != "wait")
    return absl::InvalidArgumentError("it must be revoke or wait");
  options.ghost_rule = lower == "wait" ? GhostRule::kWait : GhostRule::kRevoke;
  return absl::OkStatus();
}

absl::Status SetWorkers(std::string_view value, Options& options) {
  const auto [end, error] = std::from_chars(value.begin(), value.end(), options.workers);
  if (error == std::errc{} && end == value.end() && options.workers >= 1 &&
      options.workers <= kMaxWorkers) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(fmt::format("it must be a number from 1 to {}", kMaxWorkers));
}

// Running in the clear when TLS was asked for would be worse than not running.
absl::Status RefuseTls(std::string_view value, Options& /*options*/) {
  return value.empty() ? absl::OkStatus()
                       : absl::InvalidArgumentError("this version does not support TLS");
}

constexpr auto kSettings = std::to_array<Setting>({
    {"pd", "HOST:PORT,...", "The cluster's PD endpoints (required)", SetPd, ShowPd, true},
    {"listen", "IP:PORT", "The PD address to give the client (127.0.0.1:12379)", SetListen,
     [](const Options& options) { return options.listen.ToString(); }},
    {"store-ports", "FIRST-LAST", "Ports for the stores' listeners (24000-25999)", SetStorePorts,
     [](const Options& options) {
       return fmt::format("{}-{}", options.store_ports.first, options.store_ports.last);
     }},
    {"admin", "IP:PORT", "Where /metrics and the admin API are served (127.0.0.1:12390)", SetAdmin,
     [](const Options& options) { return options.admin.ToString(); }},
    {"state-dir", "DIR", "Where the port map is kept (~/.local/state/tikv-sidecar)", SetStateDir,
     [](const Options& options) { return options.state_dir.string(); }},
    {"mode", "MODE", "enforce, observe or passthrough (enforce)", SetMode,
     [](const Options& options) { return std::string(NameOf(options.mode)); }},
    {"ghost-captures", "RULE", "revoke a dead TiCDC capture's lease, or only wait for it (revoke)",
     SetGhostRule,
     [](const Options& options) {
       return std::string(options.ghost_rule == GhostRule::kWait ? "wait" : "revoke");
     }},
    {"workers", "N", "Threads that carry traffic (one per core, up to 4)", SetWorkers,
     [](const Options& options) { return std::to_string(options.workers); }},
    {"ca", "FILE", "Reserved for TLS, and refused", RefuseTls},
    {"cert", "FILE", "Reserved for TLS, and refused", RefuseTls},
    {"key", "FILE", "Reserved for TLS, and refused", RefuseTls},
});

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= to.size(); ++j) {
      const size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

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

}  // namespace

std::span<const Setting> AllSettings() { return kSettings; }

const Setting* FindSetting(std::string_view name) {
  const auto* found = std::ranges::find(kSettings, name, &Setting::name);
  return found == kSettings.end() ? nullptr : found;
}

std::string_view ClosestSetting(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(std::string(name.substr(0, 64)));
  const auto distance = [&](const Setting& setting) {
    return lower.starts_with(setting.name) ? 1 : EditDistance(lower, setting.name);
  };
  const Setting& closest = *std::ranges::min_element(kSettings, {}, distance);
  return distance(closest) <= std::max<size_t>(closest.name.size() / 3, 1) ? closest.name : "";
}

absl::Status Apply(const Setting& setting, std::string_view value, std::string_view origin,
                   Options& options) {
  absl::Status status = setting.apply(Trimmed(value), options);
  if (status.ok()) return status;
  return absl::InvalidArgumentError(
      fmt::format("{} \"{}\": {}", origin, Printable(value), MessageOf(status)));
}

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
    if (endpoint == options.listen) {
      return absl::InvalidArgumentError(fmt::format(
          "--pd {} is the sidecar's own --listen address; name the real PD", endpoint.ToString()));
    }
  }
  return absl::OkStatus();
}

}  // namespace sidecar
