// Which local port stands for which store.
//
// Clients cache addresses for as long as they run, so a port never leads to another store: not
// after a restart, and not after its store has become a tombstone.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto/address.h"
#include "proto/ids.h"

namespace sidecar {

struct PortRange {
  uint16_t first = 24000;
  uint16_t last = 25999;

  bool contains(uint16_t port) const { return first <= port && port <= last; }
};

struct PortMap {
  struct Entry {
    uint16_t port = 0;
    std::string address;  // The store's real one.
    bool tombstone = false;

    bool operator==(const Entry&) const = default;
  };

  // A port in `range` that no store has ever had, and that `claim` succeeds for.
  //
  // It follows from the ids where it can, so that a fleet's sidecars agree. A sidecar that is
  // stopped cannot defend its ports, so each keeps to every seventh, by its own `listen_port`.
  std::optional<uint16_t> FindPort(StoreId store, PortRange range, uint16_t listen_port,
                                   absl::FunctionRef<bool(uint16_t)> claim) const;

  bool operator==(const PortMap&) const = default;

  ClusterId cluster = 0;  // 0 until PD has been heard.
  absl::btree_map<StoreId, Entry> stores;
  std::vector<uint16_t> former_ports;  // Of stores that had to move to another.
  std::vector<Address> pd_members;     // As last heard, for a start at which `pd` is stale.
};

}  // namespace sidecar
