#include "routing/port_map.h"

#include <absl/container/flat_hash_set.h>

namespace sidecar {

std::optional<uint16_t> PortMap::FindPort(PortRange range,
                                          absl::FunctionRef<bool(uint16_t)> claim) const {
  absl::flat_hash_set<uint16_t> taken;
  for (const auto& [store, entry] : stores) taken.insert(entry.port);
  for (uint32_t candidate = range.first; candidate <= range.last; ++candidate) {
    const auto port = static_cast<uint16_t>(candidate);
    if (!taken.contains(port) && claim(port)) return port;
  }
  return std::nullopt;
}

}  // namespace sidecar
