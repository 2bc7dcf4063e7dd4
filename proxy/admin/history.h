// Each store's state and latency over the last minutes, for the status page.
#pragma once

#include <deque>
#include <optional>

#include "proxy/admin/metrics.h"
#include "proxy/transport/loop.h"

namespace sidecar {

inline constexpr Duration kHistoryWindow = 10min;
inline constexpr size_t kMaxStateChanges = 512;  // For each store; the oldest go first.

struct LatencyCounts {
  std::array<uint64_t, kLatencyBounds.size() + 1> buckets{};
  uint64_t total_ns = 0;
};

class History {
 public:
  struct Sample {
    Instant at;
    uint64_t replies = 0;
    float mean_ms = 0;
    float p99_ms = 0;  // Interpolated within a bucket.
  };

  struct Store {
    std::deque<StoreStatus> states;
    std::deque<Sample> latency;
    LatencyCounts counted;
  };

  History(Loop& loop, const Metrics& metrics);

  // Nothing for a store that has left the cluster.
  void Record(StoreId store, const std::optional<StoreStatus>& status);

  const absl::btree_map<StoreId, Store>& stores() const { return stores_; }

 private:
  void TakeSamples();

  Loop& loop_;
  const Metrics& metrics_;
  absl::btree_map<StoreId, Store> stores_;
  Timer timer_{loop_, [this] { TakeSamples(); }};
};

}  // namespace sidecar
