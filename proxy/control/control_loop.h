// The control loop owns what spans connections, and starts the workers that carry the traffic.
#pragma once

#include <optional>

#include "proxy/cdc/shared_feeds.h"
#include "proxy/control/capture_keeper.h"
#include "proxy/control/release.h"
#include "proxy/control/steering.h"

namespace sidecar {

class ControlLoop final : ControlLink, PdClient::Observer, StoreDirectory::Observer {
 public:
  // Nothing is accepted, saved or dialled until `loop` runs. `on_change` hears of all that the next
  // server must inherit, and of readiness.
  ControlLoop(Loop& loop, const Options& options, const StateDir& state, const PortMap& saved,
              Fd pd_listening, Task on_change);

  void Restore(InheritedSockets& inherited);
  void PreferPdMember(const Address& member) { pd_.AskFirst(member); }
  // Why it has stopped the loop, if it has.
  const absl::Status& outcome() const { return outcome_; }

  // The settings that can change while it runs, other than the mode.
  void Apply(const Options& options);
  void SetNetwork(std::shared_ptr<const Network> network);
  void SetMode(Mode mode);
  void PinStore(StoreId store, Pin::As as, Duration length);
  absl::Status SetReleased(bool released);

  // While another process is reading the state, it must not change.
  void Freeze(Task on_frozen);
  void Thaw() { directory_.Thaw(); }
  // Closes the listeners, and has the clients leave.
  void Drain(Duration patience);
  std::vector<int> ListeningSockets() const;

  absl::Status Readiness() const;
  Metrics ReadMetrics();
  const std::vector<Incident>& ReadIncidents();
  void CountLeaders() { steering_.CountLeaders(); }
  bool frozen() const { return directory_.frozen(); }
  bool draining() const { return draining_; }

  Loop& loop() const { return loop_; }
  const Address& listen() const { return listen_; }
  const PdView& pd_view() const { return pd_.view(); }
  const StoreDirectory& directory() const { return directory_; }
  const StoreMonitor& stores() const { return steering_.stores(); }
  const Release& release() const { return release_; }
  const Journal& journal() const { return journal_; }
  const History& history() const { return history_; }
  Witness& witness() { return witness_; }
  Metrics& metrics() { return metrics_; }
  WorkerPool& workers() { return workers_; }
  SharedCaptures& captures() { return captures_; }
  SharedFeeds& feeds() { return feeds_; }

 private:
  // From the workers' threads.
  bool Ask(Ticket ticket, const Question& question) override;
  void Record(const Intervention& intervention) override;
  void Report(StoreId store, const Evidence& evidence) override;
  void ReportLatency(StoreId store, const LatencySample& sample) override;
  void ReportSlowScore(StoreId store, uint64_t score) override;
  void ReportLeaderLeft() override;
  void ReportDenial(RegionId region, StoreId store) override {
    steering_.ReportDenial(region, store);
  }
  void ReportRegions(RegionAnswer kind, std::string answer) override;
  void ReportMembers(MembersAnswer answer) override;
  void ReportPdTrouble() override;
  bool AdmitStores(std::vector<StoreRecord> stores, OnAdmitted on_admitted) override;

  void OnPdChanged(const PdView& view, bool new_route) override;
  void OnPdMembers(ClusterId cluster, const std::vector<Address>& members) override;
  void OnOtherCluster(ClusterId other) override;
  void OnStoreListed(StoreId id, const StoreDirectory::Store& store) override {
    steering_.OnStoreListed(id, store);
  }
  void OnStoreConnection(StoreId id, Fd client) override { workers_.Serve(id, std::move(client)); }
  void OnStateSaved() override { on_change_(); }

  void ApplyMode(Mode mode);
  void PublishPd();

  Loop& loop_;
  const StateDir& state_;
  Address listen_;
  Task on_change_;
  absl::Status outcome_;
  std::atomic<size_t> overheard_bytes_{0};  // Posted, and not yet read.
  Metrics metrics_;
  Journal journal_;
  History history_{loop_, metrics_};
  RpcClient rpc_{loop_};
  PdClient pd_;
  StoreDirectory directory_;
  StoreRefresher refresher_{loop_, pd_, directory_, [this] { on_change_(); }};
  CaptureKeeper captures_;
  SharedFeeds feeds_;
  Steering steering_;  // It outlives the workers, which report denials straight to it.
  WorkerPool workers_;
  Witness witness_{{loop_, metrics_, workers_, pd_.view(), directory_.writer()}};
  Release release_;
  Fd pd_listening_;
  std::optional<Listener> pd_listener_;
  bool draining_ = false;
};

}  // namespace sidecar
