#include "routing/pd/port_map.h"

#include <absl/container/flat_hash_set.h>

namespace sidecar {

std::optional<uint16_t> PortMap::FindPort(StoreId store, PortRange range, uint16_t listen_port,
                                          absl::FunctionRef<bool(uint16_t)> claim) const {
  // Ports that people choose differ by 1, 10 or 10,000, and seldom by a multiple of this.
  constexpr uint32_t kLanes = 7;
  absl::flat_hash_set<uint16_t> taken(former_ports.begin(), former_ports.end());
  for (const auto& [id, entry] : stores) taken.insert(entry.port);
  const uint32_t first_row = range.first / kLanes;
  const uint32_t rows = range.last / kLanes - first_row + 1;
  for (uint32_t lane = listen_port; lane < listen_port + kLanes; ++lane) {
    for (uint32_t step = 0; step < rows; ++step) {
      const uint64_t row = first_row + (cluster % rows + store % rows + step) % rows;
      const uint64_t candidate = row * kLanes + lane % kLanes;
      const auto port = static_cast<uint16_t>(candidate);
      if (port == candidate && range.contains(port) && !taken.contains(port) && claim(port))
        return port;
    }
  }
  return std::nullopt;
}

}  // namespace sidecar
