// The sidecar's own conversation with PD: finding the leader, and asking it about stores and
// regions.
#pragma once

#include <vector>

#include "proxy/control/rpc_client.h"
#include "proxy/link/store_records.h"
#include "proxy/link/views.h"
#include "proxy/pd/region_answers.h"
#include "routing/pd/pd_locator.h"
#include "routing/pd/port_map.h"

namespace sidecar {

class PdClient {
 public:
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void OnPdChanged(const PdView& view, bool new_route) = 0;
    virtual void OnPdMembers(ClusterId cluster, const std::vector<Address>& members) = 0;
    // Since the start, only PDs of another cluster than the saved one have answered.
    virtual void OnOtherCluster(ClusterId other) = 0;
  };

  template <typename Answer>
  using OnAnswer = absl::AnyInvocable<void(absl::StatusOr<Answer>)>;

  // Without a saved cluster, the first to answer is adopted.
  PdClient(Loop& loop, RpcClient& rpc, std::vector<Address> seeds, const PortMap& saved,
           Observer& observer);

  void SetSeeds(std::vector<Address> seeds) { locator_.SetSeeds(std::move(seeds)); }
  void AskFirst(const Address& member) { locator_.AskFirst(member); }
  void OnTrouble();
  void OnOverheard(const MembersAnswer& answer);

  // Each calls back once, on the loop, and never from here.
  void GetStores(OnAnswer<std::vector<StoreRecord>> on_answer);
  void GetRegion(RegionId region, OnAnswer<RegionPage> on_answer);
  void ScanRegions(const std::string& start_key, OnAnswer<RegionPage> on_answer);
  void CallEtcd(std::string_view method, std::string request, RpcClient::OnDone on_done);

  const PdView& view() const { return view_; }

 private:
  void Wake();
  void OnMembers(const Address& member, const absl::StatusOr<std::string>& answer);
  void OnMemberFailed(const Address& member, PdLocator::Failure failure, std::string_view cause);
  void Publish();
  template <typename Request>
  void Call(std::string_view method, Request request, Duration timeout, RpcClient::OnDone on_done);
  RpcClient::OnDone ParsingRegions(RegionAnswer kind, OnAnswer<RegionPage> on_answer) const;

  Loop& loop_;
  RpcClient& rpc_;
  Observer& observer_;
  PdLocator locator_;
  ClusterId cluster_;
  ClusterId other_cluster_ = 0;
  bool troubled_ = false;
  bool ever_answered_ = false;
  std::vector<std::string> failures_;  // Since a member last answered, or a round last failed.
  PdView view_;
  Timer timer_{loop_, [this] { Wake(); }};
};

}  // namespace sidecar
