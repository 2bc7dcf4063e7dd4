#include "conf/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "conf/values.h"
#include "proxy/log.h"
#include "proxy/units.h"

namespace sidecar {
namespace {

using enum Setting::Form;
using enum Setting::Change;

std::string TextOf(const std::string& text) { return text; }
std::string TextOf(const std::filesystem::path& path) { return path.string(); }
std::string TextOf(bool on) { return on ? "true" : "false"; }
std::string TextOf(size_t number) { return std::to_string(number); }
std::string TextOf(Duration duration) { return DurationText(duration); }
std::string TextOf(Mode mode) { return std::string(NameOf(mode)); }
std::string TextOf(GhostRule rule) { return rule == GhostRule::kWait ? "wait" : "revoke"; }
std::string TextOf(PortRange range) { return fmt::format("{}-{}", range.first, range.last); }
std::string TextOf(const Address& address) { return address.ToString(); }

std::string TextOf(LogOptions::Level level) {
  return std::array{"info", "warning", "error"}.at(static_cast<size_t>(level));
}

Texts ShownAs(const auto& value) { return {TextOf(value)}; }
Texts ShownAs(const AddressMap& map) { return map.Entries(); }

template <typename Item>
Texts ShownAs(const std::vector<Item>& items) {
  Texts texts;
  for (const Item& item : items) texts.push_back(TextOf(item));
  return texts;
}

// `Members` lead from Options to the setting's field.
template <auto Parse, auto... Members>
absl::Status Set(const Texts& texts, Options& options) {
  auto value = [&] {
    if constexpr (std::is_invocable_v<decltype(Parse), const Texts&>) {
      return Parse(texts);
    } else {
      return Parse(texts.front());
    }
  }();
  if (!value.ok()) return value.status();
  (options.*....*Members) = *std::move(value);
  return absl::OkStatus();
}

template <auto... Members>
Texts Show(const Options& options) {
  return ShownAs((options.*....*Members));
}

template <auto Parse, auto... Members>
constexpr Setting Row(std::string_view name, std::string_view value_name, Setting::Form form,
                      Setting::Change change, std::string_view help) {
  return {name, value_name, help, form, change, Set<Parse, Members...>, Show<Members...>};
}

absl::Status SetPd(const Texts& texts, Options& options) {
  options.pd_is_https = std::ranges::any_of(texts, [](const std::string& text) {
    return absl::StrContains(absl::AsciiStrToLower(text), "https://");
  });
  return Set<values::Endpoints, &Options::pd>(texts, options);
}

constexpr auto kTls = &Options::tls;

constexpr auto kSettings = std::to_array<Setting>({
    {"pd", "HOST:PORT,...", "The cluster's PD endpoints (required)", kList, kOnReload, SetPd,
     Show<&Options::pd>},
    Row<values::LocalAddress, &Options::listen>(
        "listen", "IP:PORT", kText, kOnRestart,
        "The PD address to give the client (127.0.0.1:12379)"),
    Row<values::AdvertisedHost, &Options::advertise_host>(
        "advertise-host", "HOST", kText, kOnRestart,
        "The host that clients are told (that of --listen)"),
    Row<values::Ports, &Options::store_ports>("store-ports", "FIRST-LAST", kText, kOnRestart,
                                              "Ports for the stores' listeners (24000-25999)"),
    Row<values::LocalAddress, &Options::admin>(
        "admin", "IP:PORT", kText, kOnRestart,
        "The status page, /metrics and the admin API (127.0.0.1:12390)"),
    Row<values::Directory, &Options::state_dir>(
        "state-dir", "DIR", kPath, kOnRestart,
        "Where the port map is kept (~/.local/state/tikv-sidecar)"),
    Row<values::ModeOf, &Options::mode>("mode", "enforce|observe|passthrough", kText, kOnReload,
                                        "Whether to steer, only record, or only relay (enforce)"),
    Row<values::Switch, &Options::cures, &Cures::hedging>(
        "hedging", "", kSwitch, kOnReload,
        "Take late reads, and those of slow stores, to followers (on; off with =false)"),
    Row<values::Switch, &Options::cures, &Cures::detours>(
        "detours", "", kSwitch, kOnReload,
        "Go through a neighbour when the link to a store is bad (on; off with =false)"),
    Row<values::Switch, &Options::cures, &Cures::move_leaders>(
        "move-leaders", "", kSwitch, kOnReload,
        "Ask PD to move the leaders that clients wait for off a half-dead store"),
    Row<values::Switch, &Options::cures, &Cures::folding>(
        "folding", "", kSwitch, kOnReload,
        "Send concurrent unary point reads in batches (on; off with =false)"),
    Row<values::GhostRuleOf, &Options::ghost_rule>(
        "ghost-captures", "revoke|wait", kText, kOnReload,
        "revoke a dead TiCDC capture's lease, or only wait for it (revoke)"),
    Row<values::Mappings, &Options::address_map>(
        "address-map", "FROM=TO,...", kMap, kOnReload,
        "Where to dial addresses that this host cannot reach"),
    Row<values::Workers, &Options::workers>("workers", "N", kNumber, kOnRestart,
                                            "Threads that carry traffic (one per core, up to 4)"),
    {"max-buffered", "SIZE", "Memory for messages on their way, in all (1GiB)", kText, kOnReload,
     Set<values::BufferLimit, &Options::max_buffered_bytes>,
     [](const Options& options) { return Texts{SizeText(options.max_buffered_bytes)}; }},
    Row<ParseDuration, &Options::drain_timeout>(
        "drain-timeout", "DURATION", kText, kOnReload,
        "How long a stop or an upgrade waits for open calls (15s)"),
    {"log-format", "text|json", "The form of log lines (text)", kText, kOnReload,
     Set<values::IsJsonFormat, &Options::log, &LogOptions::json>,
     [](const Options& options) { return Texts{options.log.json ? "json" : "text"}; }},
    Row<values::LogLevel, &Options::log, &LogOptions::level>(
        "log-level", "info|warning|error", kText, kOnReload, "The least that is logged (info)"),
    Row<values::Path, kTls, &TlsOptions::ca>(
        "ca", "FILE", kPath, kOnReload, "The cluster's authority, for mutual TLS on both hops"),
    Row<values::Path, kTls, &TlsOptions::cert>("cert", "FILE", kPath, kOnReload,
                                               "The sidecar's certificate"),
    Row<values::Path, kTls, &TlsOptions::key>("key", "FILE", kPath, kOnReload, "The key of --cert"),
    Row<values::Path, kTls, &TlsOptions::listen_cert>(
        "listen-cert", "FILE", kPath, kOnReload, "The certificate that clients are shown (--cert)"),
    Row<values::Path, kTls, &TlsOptions::listen_key>("listen-key", "FILE", kPath, kOnReload,
                                                     "The key of --listen-cert"),
    Row<values::Names, kTls, &TlsOptions::allowed_names, &AllowedNames::common>(
        "cert-allowed-cn", "NAME,...", kList, kOnReload,
        "The common names that clients may have (that of --cert)"),
    Row<values::Names, kTls, &TlsOptions::allowed_names, &AllowedNames::alternative>(
        "cert-allowed-san", "NAME,...", kList, kOnReload, "Clients must have one of these SANs"),
    Row<values::Switch, kTls, &TlsOptions::plaintext_clients>(
        "insecure-plaintext-clients", "", kSwitch, kOnRestart,
        "Accept clients without TLS, who then act with --cert"),
    Row<values::Switch, &Options::remote_clients>(
        "insecure-remote-clients", "", kSwitch, kOnRestart,
        "Listen beyond loopback without client certificates"),
    Row<values::Switch, &Options::remote_admin>(
        "insecure-remote-admin", "", kSwitch, kOnReload,
        "Let any user and host switch the mode and pin stores"),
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

}  // namespace

std::span<const Setting> AllSettings() { return kSettings; }

const Setting* FindSetting(std::string_view name) {
  const auto* found = std::ranges::find(kSettings, name, &Setting::name);
  return found == kSettings.end() ? nullptr : found;
}

std::string_view ClosestSetting(std::string_view name) {
  std::string typed = absl::AsciiStrToLower(std::string(name.substr(0, 64)));
  std::ranges::replace(typed, '_', '-');
  // "ca-path" stands for "ca", but "listen-crt" for "listen-cert" and not for "listen".
  const auto distance = [&](const Setting& setting) {
    const auto edits = static_cast<double>(EditDistance(typed, setting.name));
    if (std::ranges::is_permutation(typed, setting.name)) return 1.0;
    const bool overlaps = typed.starts_with(setting.name) || setting.name.ends_with("-" + typed);
    if (overlaps) return std::min(edits, 1.5);
    return edits <= std::max(static_cast<double>(setting.name.size()) / 3, 1.0) ? edits : HUGE_VAL;
  };
  const Setting& closest = *std::ranges::min_element(kSettings, {}, distance);
  return distance(closest) == HUGE_VAL ? "" : closest.name;
}

Texts TextsOf(const Setting& setting, std::string_view text) {
  return setting.is_list() ? values::Items(text, ",") : Texts{values::Trimmed(text)};
}

absl::Status Apply(const Setting& setting, const Texts& value, std::string_view origin,
                   Options& options) {
  absl::Status status = setting.apply(value, options);
  if (status.ok()) return status;
  return absl::InvalidArgumentError(fmt::format(
      "{} \"{}\": {}", origin, Printable(absl::StrJoin(value, ",")), MessageOf(status)));
}

}  // namespace sidecar
