// One thread of the data path. It owns its connections from accept to close, and shares nothing
// with other workers.
#pragma once

#include <thread>

#include "proxy/kv/kv_adapter.h"
#include "proxy/worker/dispatch.h"

namespace sidecar {

// Other threads only post to its loop.
class Worker {
 public:
  Worker(size_t index, const Options& options, SharedParts shared, PdTraffic& pd_traffic)
      : kv_(loop_, shared.control, std::bind_front(NewStoreCall, shared), index),
        pd_(loop_, shared.control, std::bind_front(NewPdCall, shared), options, pd_traffic) {
    pthread_setname_np(thread_.native_handle(), ("worker-" + std::to_string(index)).c_str());
  }

  ~Worker() {
    loop_.Post([this] { ForEachService([](Service& service) { service.DisconnectClients(); }); });
    loop_.Stop();
  }

  void ForEachService(absl::FunctionRef<void(Service&)> visit) {
    visit(pd_);
    kv_.ForEachStore(visit);
  }

  void ForEachCall(absl::FunctionRef<void(Call&)> visit) {
    ForEachService([&](Service& service) { service.ForEachCall(visit); });
  }

  Loop& loop() { return loop_; }
  KvAdapter& kv() { return kv_; }
  PdService& pd() { return pd_; }
  // As of the last ping, from 0 to 1. For any thread.
  std::atomic<double>& follower_reads_left() { return follower_reads_left_; }

 private:
  Loop loop_;
  KvAdapter kv_;
  PdService pd_;
  std::atomic<double> follower_reads_left_{1};
  std::jthread thread_{[this] { loop_.Run(); }};
};

}  // namespace sidecar
