// Runs the router on the control loop: gives it the time and the events, and carries out its
// orders.
#pragma once

#include "proxy/admin/history.h"
#include "proxy/admin/journal.h"
#include "proxy/admin/metrics.h"
#include "proxy/control/pd_client.h"
#include "proxy/control/prober.h"
#include "proxy/control/store_refresher.h"
#include "proxy/worker/worker_pool.h"
#include "routing/router.h"

namespace sidecar {

class Steering final : Effects {
 public:
  // All of these must outlive the loop's run.
  struct Parts {
    Loop& loop;
    RpcClient& rpc;
    PdClient& pd;
    const StoreDirectory& directory;
    StoreRefresher& refresher;
    WorkerPool& workers;
    Metrics& metrics;
    Journal& journal;
    History& history;
  };

  Steering(Mode mode, Parts parts);

  void OnStoreListed(StoreId id, const StoreDirectory::Store& store);

  // Passthrough forgets what was known of the stores, pins included.
  void SetMode(Mode mode);
  Mode mode() const { return mode_; }

  // As in ControlLink.
  void Observe(Question question);
  void Record(const Question& question, const Verdict& verdict);

  // Calls `event(router, now)`, and has the router act on it at the end of the turn.
  template <typename Event>
  void Feed(Event event) {
    event(router_, parts_.loop.Now());
    wake_.Schedule();
  }

  StoreStatus StatusOf(StoreId store) const;
  const Router& router() const { return router_; }

 private:
  void Probe(StoreId store, const ProbeOrder& order) override;
  void Ping(StoreId store) override;
  void ProbeThrough(StoreId neighbour, StoreId store) override;
  void AskPd(RegionId region) override;
  void ScanPd(RegionId region) override;
  void AskReplica(const Route& route) override;
  void Tell(Ticket ticket, const Question& question, const Verdict& verdict) override;
  void StoreChanged(StoreId store, StoreState previous) override;

  void Publish(StoreId store);
  void Wake();
  // The router only names stores that it was told to watch.
  const Address& AddressOf(StoreId store) const {
    return parts_.directory.stores().at(store).address;
  }

  Mode mode_;
  Parts parts_;
  Prober prober_{parts_.loop, parts_.rpc};
  Router router_;
  Ticket last_observed_ticket_ = Ticket{1} << 63U;
  Deferred wake_{parts_.loop, [this] { Wake(); }};
  Timer timer_{parts_.loop, [this] { wake_.Schedule(); }};
};

}  // namespace sidecar
