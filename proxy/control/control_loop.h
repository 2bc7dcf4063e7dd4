// The whole sidecar, put together: the control loop owns what spans connections, and starts the
// workers that carry the traffic.
#pragma once

#include <optional>

#include "proxy/admin/admin_server.h"
#include "proxy/cdc/feed_board.h"
#include "proxy/control/steering.h"
#include "proxy/etcd/capture_desk.h"

namespace sidecar {

// Runs until SIGTERM or SIGINT. An error says why it could not start, or had to stop.
absl::Status RunSidecar(const Options& options);

class ControlLoop final : ControlLink, PdClient::Observer, StoreDirectory::Observer {
 public:
  ControlLoop(const Options& options, StateDir state, ClusterId cluster);

  absl::Status Run(PortMap saved, Fd pd_listening, Fd admin_listening);

 private:
  // From the workers' threads.
  void Ask(Ticket ticket, const Question& question) override;
  void Withdraw(Ticket ticket) override;
  void Report(StoreId store, const Evidence& evidence) override;
  void ReportNotLeader(RegionId region, StoreId store) override;
  void ReportRegions(RegionAnswer kind, std::string answer) override;
  void ReportMembers(MembersAnswer answer) override;
  void ReportPdTrouble() override;
  void AdmitStores(std::vector<StoreRecord> stores, OnAdmitted on_admitted) override;
  CaptureDesk& captures() override { return captures_; }
  FeedBoard& feeds() override { return feeds_; }

  void OnPdChanged(const PdView& view, bool new_route) override;
  void OnOtherCluster(ClusterId other) override;
  void OnStoreListed(StoreId id, const StoreDirectory::Store& store) override;
  void OnStoreConnection(StoreId id, Fd client) override;

  template <typename Event>
  void PostToRouter(Event event);
  AdminServer::Routes AdminRoutes();
  Page Readiness() const;

  Loop loop_;
  absl::Status outcome_;
  std::atomic<size_t> overheard_bytes_{0};  // Posted, and not yet read.
  Metrics metrics_;
  Journal journal_;
  RpcClient rpc_{loop_};
  PdClient pd_;
  StoreDirectory directory_;
  StoreRefresher refresher_{loop_, pd_, directory_};
  CaptureDesk captures_;
  FeedBoard feeds_;
  WorkerPool workers_;
  Steering steering_;
  Fd pd_listening_;
  std::optional<Listener> pd_listener_;
};

}  // namespace sidecar
