// One thread of the data path. It owns its connections from accept to close, and shares nothing
// with other workers.
#pragma once

#include <memory>
#include <thread>

#include "proxy/kv/kv_adapter.h"
#include "proxy/link/control_link.h"
#include "proxy/link/views.h"
#include "proxy/pd/pd_service.h"

namespace sidecar {

// Every method is for other threads: it posts the work, and returns at once.
class Worker {
 public:
  using OnSurveyed = std::function<void(std::vector<ClientConnection>)>;

  Worker(size_t index, const Options& options, ControlLink& control);
  // Closes all connections and joins the thread.
  ~Worker();

  // `lease` is dropped when the connection closes.
  void ServePd(Fd client, std::shared_ptr<void> lease);
  void ServeStore(StoreId store, Fd client, std::shared_ptr<void> lease);

  void Update(StoreView view);
  void Update(PdView view);
  void Update(Mode mode);
  void Update(std::shared_ptr<const Network> network);
  void Tell(Ticket ticket, const Verdict& verdict);
  void Drain(Duration patience);
  void SetReleased(bool released);
  void Survey(OnSurveyed on_surveyed);
  // Call once a second. Drops `token` once the worker gets round to it.
  void Ping(std::shared_ptr<void> token);

 private:
  void ForEachService(absl::FunctionRef<void(Service&)> visit);

  Loop loop_;
  KvAdapter kv_;
  PdService pd_;
  std::thread thread_;
};

}  // namespace sidecar
