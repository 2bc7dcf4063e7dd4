// Runs the store monitor and the search for leaders on the control loop: gives them the time and
// the events, carries out their orders, and publishes each store's treatment.
#pragma once

#include "proxy/admin/history.h"
#include "proxy/admin/journal.h"
#include "proxy/admin/metrics.h"
#include "proxy/control/pd_scheduling.h"
#include "proxy/control/prober.h"
#include "proxy/control/store_refresher.h"
#include "proxy/control/witness.h"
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
    Journal& journal;
    Witness& witness;
  };

  explicit Steering(Parts parts);

  void OnStoreListed(StoreId id, const StoreDirectory::Store& store);
  // For an event that is about to be told to either. They act on it at the end of the turn.
  StoreMonitor& TellStores();
  LeaderQuestions& TellLeaders();
  void AddToJournal(const Intervention& intervention);
  // Has PD say how many leaders the ill stores still have, unless it has just done so.
  void CountLeaders();
  // For any thread.
  void ReportDenial(RegionId region, StoreId store) { leaders_.ReportDenial(region, store); }

  const StoreMonitor& stores() const { return stores_; }
  const LeaderFinder& finder() const { return leaders_.finder(); }

 private:
  void Probe(StoreId store, const ProbeOrder& order) override;
  void Ping(StoreId store, StoreId via) override;
  void PingLink(StoreId store, StoreId via) override;
  void ListEvictions() override;
  void OnStoreChanged(StoreId store, const StoreStatus& previous) override;
  void AskPd(RegionId region) override;
  void ScanPd(RegionId region) override;
  void AskReplica(const Route& route) override;
  void MoveLeader(RegionId region, StoreId from, StoreId to) override;
  void Answer(Ticket ticket, const Whereabouts& whereabouts) override;

  void Publish(StoreId store);
  void Wake();
  // Only stores that the monitor was told to watch are named.
  const Address& AddressOf(StoreId store) const {
    return parts_.directory.stores().at(store).address;
  }
  Road RoadTo(StoreId store, StoreId via) const {
    return via == 0 ? Road{AddressOf(store)} : Road{AddressOf(via), AddressOf(store).ToString()};
  }
  Instant Now() const { return parts_.loop.Now(); }

  Parts parts_;
  Prober prober_{parts_.loop, parts_.rpc};
  PdScheduling scheduling_{parts_.loop, parts_.pd};
  Instant next_leader_count_ = kLongAgo;
  StoreMonitor stores_;
  LeaderQuestions leaders_;
  Deferred wake_{parts_.loop, [this] { Wake(); }};
  Timer timer_{parts_.loop, [this] { wake_.Schedule(); }};
};

}  // namespace sidecar
