#include "proxy/worker/worker_pool.h"

#include "proxy/log.h"

namespace sidecar {

WorkerPool::WorkerPool(const Options& options, ControlLink& control) {
  for (size_t index = 0; index < options.workers; ++index) {
    workers_.push_back(std::make_unique<Worker>(index, options, control));
  }
}

void WorkerPool::ServePd(Fd client) {
  if (auto lease = NewLease()) Next(pd_turn_).ServePd(std::move(client), std::move(lease));
}

void WorkerPool::ServeStore(StoreId store, Fd client) {
  size_t& turn = store_turns_.try_emplace(store, store_turns_.size()).first->second;
  if (auto lease = NewLease()) Next(turn).ServeStore(store, std::move(client), std::move(lease));
}

void WorkerPool::Drain(Duration patience) {
  for (const auto& worker : workers_) worker->Drain(patience);
}

void WorkerPool::SetReleased(bool released) {
  for (const auto& worker : workers_) worker->SetReleased(released);
}

void WorkerPool::Survey(const Worker::OnSurveyed& on_surveyed) {
  for (const auto& worker : workers_) worker->Survey(on_surveyed);
}

bool WorkerPool::AnsweredLastPing() {
  if (!ping_.expired()) return false;
  const auto token = std::make_shared<bool>();
  ping_ = token;
  for (const auto& worker : workers_) worker->Ping(token);
  return true;
}

std::shared_ptr<void> WorkerPool::NewLease() {
  if (*connections_ >= kMaxClientConnections) {
    static ThrottledWarning warning;
    warning.Log(fmt::format("refused a connection: at the limit of {}", kMaxClientConnections));
    return nullptr;
  }
  ++*connections_;
  return {connections_.get(), [count = connections_](void* /*same*/) { --*count; }};
}

}  // namespace sidecar
