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
  WorkerPool(const Options& options, ControlLink& control);

  // Past the limit, the connection is closed and the log says why.
  void ServePd(Fd client);
  void ServeStore(StoreId store, Fd client);

  template <typename View>
  void Update(const View& view) {
    for (const auto& worker : workers_) worker->Update(view);
  }

  void Drain(Duration patience);
  void SetReleased(bool released);
  // Each worker calls `on_surveyed` once, on its own thread.
  void Survey(const Worker::OnSurveyed& on_surveyed);
  size_t size() const { return workers_.size(); }
  // Whether every worker has run since the last call that returned true.
  bool AnsweredLastPing();

  Worker& OwnerOf(Ticket ticket) { return *workers_.at(ticket % kMaxWorkers); }
  size_t connections() const { return *connections_; }

 private:
  std::shared_ptr<void> NewLease();
  Worker& Next(size_t& turn) { return *workers_[turn++ % workers_.size()]; }

  std::shared_ptr<std::atomic<size_t>> connections_ = std::make_shared<std::atomic<size_t>>(0);
  std::weak_ptr<void> ping_;
  size_t pd_turn_ = 0;
  absl::flat_hash_map<StoreId, size_t> store_turns_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace sidecar
