// The control loop owns what spans connections, and starts the workers that carry the traffic.
#pragma once

#include <optional>

#include "proxy/cdc/feed_board.h"
#include "proxy/control/release.h"
#include "proxy/control/steering.h"
#include "proxy/etcd/capture_desk.h"

namespace sidecar {

class ControlLoop final : ControlLink, PdClient::Observer, StoreDirectory::Observer {
 public:
  // Nothing is accepted, saved or dialled until `loop` runs. `on_change` hears of all that the next
  // server must inherit, and of readiness.
  ControlLoop(Loop& loop, const Options& options, const StateDir& state, const PortMap& saved,
              Fd pd_listening, Task on_change);

  void Restore(InheritedSockets& inherited) { directory_.Restore(inherited); }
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
  void Freeze(Task on_frozen) { directory_.Freeze(std::move(on_frozen)); }
  void Thaw() { directory_.Thaw(); }
  // Closes the listeners, and has the clients leave.
  void Drain(Duration patience);
  std::vector<int> ListeningSockets() const;

  absl::Status Readiness() const;
  std::string RenderMetrics();
  bool frozen() const { return directory_.frozen(); }
  bool draining() const { return draining_; }

  Loop& loop() const { return loop_; }
  const Address& listen() const { return listen_; }
  const PdView& pd_view() const { return pd_.view(); }
  const StoreDirectory& directory() const { return directory_; }
  const Steering& steering() const { return steering_; }
  const Release& release() const { return release_; }
  const Journal& journal() const { return journal_; }
  const History& history() const { return history_; }
  Metrics& metrics() { return metrics_; }
  WorkerPool& workers() { return workers_; }
  CaptureDesk& captures() override { return captures_; }
  FeedBoard& feeds() override { return feeds_; }

 private:
  // From the workers' threads.
  void Ask(Ticket ticket, const Question& question) override;
  void Withdraw(Ticket ticket) override;
  void Observe(const Question& question) override;
  void ReportVerdict(const Question& question, const Verdict& verdict) override;
  void Report(StoreId store, const Evidence& evidence) override;
  void ReportNotLeader(RegionId region, StoreId store) override;
  void ReportRegions(RegionAnswer kind, std::string answer) override;
  void ReportMembers(MembersAnswer answer) override;
  void ReportPdTrouble() override;
  void AdmitStores(std::vector<StoreRecord> stores, OnAdmitted on_admitted) override;

  void OnPdChanged(const PdView& view, bool new_route) override;
  void OnPdMembers(ClusterId cluster, const std::vector<Address>& members) override;
  void OnOtherCluster(ClusterId other) override;
  void OnStoreListed(StoreId id, const StoreDirectory::Store& store) override;
  void OnStoreConnection(StoreId id, Fd client) override;
  void OnStateSaved() override { on_change_(); }

  template <typename Event>
  void PostToRouter(Event event);

  Loop& loop_;
  const StateDir& state_;
  Address listen_;
  Task on_change_;
  absl::Status outcome_;
  std::atomic<size_t> overheard_bytes_{0};  // Posted, and not yet read.
  Metrics metrics_;
  Journal journal_;
  History history_{loop_, metrics_.traffic()};
  RpcClient rpc_{loop_};
  PdClient pd_;
  StoreDirectory directory_;
  StoreRefresher refresher_{loop_, pd_, directory_, [this] { on_change_(); }};
  CaptureDesk captures_;
  FeedBoard feeds_;
  WorkerPool workers_;
  Steering steering_;
  Release release_;
  Fd pd_listening_;
  std::optional<Listener> pd_listener_;
  bool draining_ = false;
};

}  // namespace sidecar
