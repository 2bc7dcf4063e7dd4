// Where to dial a server whose advertised address this host cannot reach.
#pragma once

#include <absl/container/btree_map.h>

#include "proto/address.h"

namespace sidecar {

class AddressMap {
 public:
  // `entry` is FROM=TO. Both sides are HOST:PORT, or both are a HOST alone, which keeps the port.
  absl::Status Add(std::string_view entry);

  // An entry with the port wins over one without.
  Address Apply(const Address& advertised) const;

  std::vector<std::string> Entries() const;

 private:
  absl::btree_map<std::string, Address> targets_;  // Port 0 for a host alone.
};

}  // namespace sidecar
