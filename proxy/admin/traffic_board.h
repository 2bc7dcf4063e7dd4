// The workers' counts of each store's requests, summed.
#pragma once

#include <absl/container/btree_map.h>
#include <prometheus/metric_family.h>

#include <memory>
#include <vector>

#include "proto/ids.h"
#include "proxy/link/traffic.h"

namespace sidecar {

struct LatencyCounts {
  std::array<uint64_t, kLatencyBounds.size() + 1> buckets{};
  uint64_t total_ns = 0;

  void Add(const Traffic::OfKind& traffic);
};

class TrafficBoard {
 public:
  explicit TrafficBoard(size_t workers) : workers_(workers) {}

  // One for each worker.
  const std::shared_ptr<std::vector<Traffic>>& Of(StoreId store);
  void Forget(StoreId store) { stores_.erase(store); }
  bool Has(StoreId store) const { return stores_.contains(store); }
  // Of reads and writes together.
  LatencyCounts LatencyOf(StoreId store);
  void Collect(std::vector<prometheus::MetricFamily>& families) const;

 private:
  size_t workers_;
  absl::btree_map<StoreId, std::shared_ptr<std::vector<Traffic>>> stores_;
};

}  // namespace sidecar
