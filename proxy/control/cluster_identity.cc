#include "proxy/control/cluster_identity.h"

#include "proxy/control/rpc_client.h"
#include "proxy/pd/member_answers.h"
#include "proxy/pd/pd_messages.h"

namespace sidecar {

absl::Status CheckSameCluster(const std::vector<Address>& endpoints, Network network,
                              ClusterId cluster) {
  Loop loop;
  loop.set_network(std::make_shared<Network>(std::move(network)));
  RpcClient rpc(loop);
  pb::GetMembersRequest request;
  request.mutable_header();
  absl::Status verdict;
  size_t unanswered = endpoints.size();
  for (const Address& endpoint : endpoints) {
    rpc.Call({endpoint, kGetMembers, request.SerializeAsString(), kMembersTimeout},
             [&](const absl::StatusOr<std::string>& answer) {
               const auto members = answer.ok() ? ParseMembers(*answer) : answer.status();
               if (members.ok() && members->cluster != cluster) {
                 verdict.Update(absl::FailedPreconditionError(
                     fmt::format("pd {} belongs to cluster {}, and this sidecar serves cluster {}",
                                 endpoint.ToString(), members->cluster, cluster)));
               }
               if (--unanswered == 0) loop.Stop();
             });
  }
  loop.Run();
  return verdict;
}

}  // namespace sidecar
