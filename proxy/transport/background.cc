#include "proxy/transport/background.h"

namespace sidecar {

Background::~Background() {
  Post([this] { stopping_ = true; });
  thread_.join();
}

void Background::Post(Task task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  changed_.notify_one();
}

void Background::RunTasks() {
  while (!stopping_) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !tasks_.empty(); });
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace sidecar
