#include "proxy/worker/worker_pool.h"

#include "proxy/log.h"

namespace sidecar {

WorkerPool::WorkerPool(const Options& options, SharedParts shared)
    : pd_traffic_(std::make_shared<std::vector<PdTraffic>>(options.workers)) {
  for (size_t index = 0; index < options.workers; ++index) {
    workers_.push_back(std::make_unique<Worker>(index, options, shared, pd_traffic_->at(index)));
  }
}

void WorkerPool::Serve(StoreId store, Fd client) {
  if (*connections_ >= kMaxClientConnections) {
    static ThrottledWarning warning;
    warning.Log(fmt::format("refused a connection: at the limit of {}", kMaxClientConnections));
    return;
  }
  ++*connections_;
  std::shared_ptr<void> slot(connections_.get(),
                             [count = connections_](void* /*same*/) { --*count; });
  size_t& turn = turns_.try_emplace(store, turns_.size()).first->second;
  Worker& worker = *workers_[turn++ % workers_.size()];
  worker.loop().Post(
      [&worker, store, client = std::move(client), slot = std::move(slot)]() mutable {
        Service* service = &worker.pd();
        if (store != 0) service = worker.kv().FindStore(store);
        if (service != nullptr) service->Accept(std::move(client), std::move(slot));
      });
}

double WorkerPool::follower_reads_left() const {
  double least = 1;
  for (const auto& worker : workers_) least = std::min(least, worker->follower_reads_left().load());
  return least;
}

void WorkerPool::CountOpenRequests() {
  if (!census_.expired()) return;
  const auto token = std::make_shared<bool>();
  census_ = token;
  Tell([token](Worker& worker) {
    worker.ForEachCall([](Call& call) { call.CountOpenRequests(); });
    worker.kv().PublishBacklogs();
    for (Experience* kind : worker.pd().traffic().kinds()) kind->PublishBacklog();
  });
}

bool WorkerPool::AnsweredLastPing() {
  if (!ping_.expired()) return false;
  const auto token = std::make_shared<bool>();
  ping_ = token;
  Tell([token](Worker& worker) {
    worker.follower_reads_left() = worker.kv().context().point_hedges.share_left();
    if (BuffersAreTight()) worker.ForEachCall([](Call& call) { call.ShedIfStalled(); });
  });
  return true;
}

}  // namespace sidecar
