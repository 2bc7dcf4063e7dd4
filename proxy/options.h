#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "health/mode.h"
#include "health/time.h"
#include "proto/address_map.h"
#include "routing/pd/port_map.h"

namespace sidecar {

// A client must pass each list that is set. With neither, it must have the sidecar's own name.
struct AllowedNames {
  std::vector<std::string> common;
  std::vector<std::string> alternative;

  bool empty() const { return common.empty() && alternative.empty(); }
};

struct TlsOptions {
  std::filesystem::path ca;
  std::filesystem::path cert;
  std::filesystem::path key;
  std::filesystem::path listen_cert;
  std::filesystem::path listen_key;
  AllowedNames allowed_names;
  bool plaintext_clients = false;

  bool upstream() const { return !ca.empty(); }
  bool for_clients() const { return upstream() && !plaintext_clients; }
};

struct LogOptions {
  enum class Level : uint8_t { kInfo, kWarning, kError };

  bool json = false;
  Level level = Level::kInfo;
};

struct ShownSetting {
  std::string name;
  std::string value;   // In TOML.
  std::string origin;  // "default", "flag", or the file and the line.
};

// Validated settings. docs/operators/configuration.md describes each.
struct Options {
  std::vector<Address> pd;
  bool pd_is_https = false;
  Address listen{"127.0.0.1", 12379};
  std::string advertise_host;
  PortRange store_ports;
  Address admin{"127.0.0.1", 12390};
  std::filesystem::path state_dir;
  Mode mode = Mode::kEnforce;
  Cures cures;
  GhostRule ghost_rule = GhostRule::kRevoke;
  size_t workers = 1;
  TlsOptions tls;
  bool remote_clients = false;
  bool remote_admin = false;
  AddressMap address_map;
  Duration drain_timeout = 15s;
  uint64_t max_buffered_bytes = uint64_t{1} << 30U;
  LogOptions log;
  bool reset_state = false;
  bool take_over = false;
  std::vector<ShownSetting> shown;  // All that a config file can hold.

  std::string ConfigText() const {
    std::string text;
    for (const ShownSetting& setting : shown) text += setting.name + " = " + setting.value + "\n";
    return text;
  }

  // The PD address that clients are told.
  Address advertised() const {
    return {advertise_host.empty() ? listen.host : advertise_host, listen.port};
  }
  std::string advertised_url() const {
    return (tls.for_clients() ? "https://" : "http://") + advertised().ToString();
  }
};

}  // namespace sidecar
