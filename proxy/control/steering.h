// Runs the store monitor and the search for leaders on the control loop: gives them the time and
// the events, carries out their orders, and publishes each store's treatment.
#pragma once

#include "proxy/admin/history.h"
#include "proxy/admin/journal.h"
#include "proxy/admin/metrics.h"
#include "proxy/control/pd_client.h"
#include "proxy/control/prober.h"
#include "proxy/control/store_refresher.h"
#include "proxy/worker/worker_pool.h"
#include "routing/leaders/leader_questions.h"

namespace sidecar {

class Steering final : StoreChecks, LeaderLookups {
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
    History& history;
  };

  explicit Steering(Parts parts);

  void OnStoreListed(StoreId id, const StoreDirectory::Store& store);
  // For an event that is about to be told to either. They act on it at the end of the turn.
  StoreMonitor& TellStores();
  LeaderQuestions& TellLeaders();
  // For any thread.
  void ReportDenial(RegionId region, StoreId store) { leaders_.ReportDenial(region, store); }

  const StoreMonitor& stores() const { return stores_; }
  const LeaderFinder& finder() const { return leaders_.finder(); }

 private:
  void Probe(StoreId store, const ProbeOrder& order) override;
  void Ping(StoreId store) override;
  void ProbeThrough(StoreId neighbour, StoreId store) override;
  void OnStoreChanged(StoreId store, const StoreStatus& previous) override;
  void AskPd(RegionId region) override;
  void ScanPd(RegionId region) override;
  void AskReplica(const Route& route) override;
  void Answer(Ticket ticket, const Whereabouts& whereabouts) override;

  void Publish(StoreId store);
  void Wake();
  // Only stores that the monitor was told to watch are named.
  const Address& AddressOf(StoreId store) const {
    return parts_.directory.stores().at(store).address;
  }
  Instant Now() const { return parts_.loop.Now(); }

  Parts parts_;
  Prober prober_{parts_.loop, parts_.rpc};
  StoreMonitor stores_;
  LeaderQuestions leaders_;
  Deferred wake_{parts_.loop, [this] { Wake(); }};
  Timer timer_{parts_.loop, [this] { wake_.Schedule(); }};
};

}  // namespace sidecar
