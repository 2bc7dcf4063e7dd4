#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "proxy/options.h"
#include "proxy/worker/worker.h"

namespace sidecar {

// Each takes two descriptors. go-ycsb opens 128 to each store, and TiDB 4.
inline constexpr size_t kMaxClientConnections = 16'384;

// The workers, as the control loop sees them. It deals connections out in turn, because the
// kernel's own balancing would often put a client's four on one worker.
class WorkerPool {
 public:
  WorkerPool(const Options& options, SharedParts shared);

  // `store` is 0 for PD. Past the limit, the connection is closed and the log says why.
  void Serve(StoreId store, Fd client);

  // Has each worker run `task(worker)` on its own thread.
  void Tell(const auto& task) {
    for (const auto& worker : workers_)
      worker->loop().Post([task, &worker = *worker] { task(worker); });
  }

  // Has each worker publish its backlogs, soon.
  void CountOpenRequests();
  const std::shared_ptr<std::vector<PdTraffic>>& pd_traffic() const { return pd_traffic_; }
  double follower_reads_left() const;
  size_t size() const { return workers_.size(); }
  // Whether every worker has run since the last call that returned true.
  bool AnsweredLastPing();

  Worker& OwnerOf(Ticket ticket) { return *workers_.at(ticket % kMaxWorkers); }
  size_t connections() const { return *connections_; }

 private:
  std::shared_ptr<std::atomic<size_t>> connections_ = std::make_shared<std::atomic<size_t>>(0);
  std::shared_ptr<std::vector<PdTraffic>> pd_traffic_;
  std::weak_ptr<void> ping_;
  std::weak_ptr<void> census_;
  absl::flat_hash_map<StoreId, size_t> turns_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace sidecar
