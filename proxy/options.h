#pragma once

#include <filesystem>
#include <vector>

#include "proto/address.h"
#include "routing/mode.h"
#include "routing/port_map.h"

namespace sidecar {

// Validated settings. docs/configuration.md describes each.
struct Options {
  std::vector<Address> pd;
  Address listen{"127.0.0.1", 12379};
  PortRange store_ports;
  Address admin{"127.0.0.1", 12390};
  std::filesystem::path state_dir;
  Mode mode = Mode::kEnforce;
  GhostRule ghost_rule = GhostRule::kRevoke;
  size_t workers = 1;
  bool reset_state = false;
};

}  // namespace sidecar
