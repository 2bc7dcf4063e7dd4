#include "proxy/control/pd_client.h"

#include <fmt/ranges.h>

#include <random>

#include "proxy/pd/member_answers.h"
#include "proxy/pd/pd_messages.h"

namespace sidecar {
namespace {

constexpr Duration kStoresTimeout = 3s;
constexpr Duration kRegionTimeout = 1s;
constexpr Duration kScanTimeout = 3s;
constexpr Duration kEtcdTimeout = 2s;
constexpr int kRegionsPerPage = 1024;

std::string CauseOf(const absl::Status& status) {
  if (absl::IsUnimplemented(status)) return "it is not a PD: it does not know GetMembers";
  return Printable(MessageOf(status));
}

void LogRoute(const PdView& view) {
  if (!view.problem.empty()) {
    static ThrottledWarning warning;
    warning.Log("no PD member answers: " + view.problem);
  } else if (view.route.forward_to.empty()) {
    spdlog::info("PD: using {}", view.route.address.ToString());
  } else {
    spdlog::warn("PD: using {}, since the leader {} cannot be reached",
                 view.route.address.ToString(), Printable(view.route.forward_to));
  }
}

}  // namespace

PdClient::PdClient(Loop& loop, RpcClient& rpc, std::vector<Address> seeds, const PortMap& saved,
                   Observer& observer)
    : loop_(loop),
      rpc_(rpc),
      observer_(observer),
      locator_(std::move(seeds), std::random_device()()),
      cluster_(saved.cluster) {
  locator_.Remember(saved.pd_members);
  timer_.FireIn(0s);
}

void PdClient::OnTrouble() {
  troubled_ = true;
  locator_.Hurry(loop_.Now());
  Wake();
}

void PdClient::OnOverheard(const MembersAnswer& answer) {
  locator_.OnOverheard(answer, loop_.Now());
  Wake();
}

void PdClient::GetStores(OnAnswer<std::vector<StoreRecord>> on_answer) {
  Call(kGetAllStores, pb::GetAllStoresRequest(), kStoresTimeout,
       [this, on_answer = std::move(on_answer)](const absl::StatusOr<std::string>& answer) mutable {
         pb::GetAllStoresResponse response;
         absl::Status status = answer.ok() ? ParseAnswer(*answer, response) : answer.status();
         if (status.ok()) status = StatusOf(response.header(), cluster_);
         if (!status.ok()) {
           on_answer(status);
           return;
         }
         std::vector<StoreRecord> records;
         for (const pb::Store& store : response.stores()) {
           if (auto record = TikvRecordOf(store)) records.push_back(*std::move(record));
         }
         on_answer(std::move(records));
       });
}

void PdClient::GetRegion(RegionId region, OnAnswer<RegionPage> on_answer) {
  pb::GetRegionByIdRequest request;
  request.set_region_id(region);
  Call(kGetRegionById, request, kRegionTimeout,
       ParsingRegions(RegionAnswer::kOne, std::move(on_answer)));
}

void PdClient::ScanRegions(const std::string& start_key, OnAnswer<RegionPage> on_answer) {
  pb::ScanRegionsRequest request;
  request.set_start_key(start_key);
  request.set_limit(kRegionsPerPage);
  Call(kScanRegions, request, kScanTimeout,
       ParsingRegions(RegionAnswer::kScan, std::move(on_answer)));
}

// Any member serves etcd, even while PD has no leader.
void PdClient::CallEtcd(std::string_view method, std::string request, RpcClient::OnDone on_done) {
  if (view_.route.known()) {
    Rpc rpc{view_.route.address, method, std::move(request), kEtcdTimeout};
    rpc.repeatable = false;  // Some of these change etcd.
    rpc_.Call(std::move(rpc), std::move(on_done));
  } else {
    loop_.Post(
        [on_done = std::move(on_done)]() mutable { on_done(absl::UnavailableError("no PD")); });
  }
}

void PdClient::Wake() {
  if (const std::optional<Address> member = locator_.Wake(loop_.Now())) {
    pb::GetMembersRequest request;
    request.mutable_header();
    rpc_.Call({*member, kGetMembers, request.SerializeAsString(), kMembersTimeout},
              [this, member = *member](const absl::StatusOr<std::string>& answer) {
                OnMembers(member, answer);
                Publish();
                Wake();
              });
  }
  timer_.FireAt(locator_.next_wake());
}

void PdClient::OnMembers(const Address& member, const absl::StatusOr<std::string>& answer) {
  using enum PdLocator::Failure;
  const absl::StatusOr<MembersAnswer> members =
      answer.ok() ? ParseMembers(*answer) : answer.status();
  if (!members.ok()) {
    // A leader that serves may still be slow, limit this call's rate, or fail to list the members.
    const bool may_pass = answer.ok() || absl::IsDeadlineExceeded(answer.status()) ||
                          absl::IsResourceExhausted(answer.status());
    OnMemberFailed(member, may_pass ? kMayPass : kUnreachable, CauseOf(members.status()));
  } else if (cluster_ != 0 && members->cluster != cluster_) {
    // A wrong pd must not go unnoticed behind the members of an earlier run.
    if (locator_.IsSeed(member)) {
      other_cluster_ = members->cluster;
      locator_.Remember({});
    }
    OnMemberFailed(member, kOtherCluster,
                   fmt::format("it belongs to another cluster, {}", members->cluster));
  } else {
    cluster_ = members->cluster;
    if (!std::exchange(ever_answered_, true) && !failures_.empty() && !locator_.IsSeed(member)) {
      spdlog::warn(
          "pd is stale, and only the remembered member {} answers: {}. Set pd to the "
          "cluster's members",
          member.ToString(), fmt::join(failures_, "; "));
    }
    failures_.clear();
    locator_.OnAnswer(*members, loop_.Now());
    observer_.OnPdMembers(cluster_, locator_.members());
  }
}

void PdClient::OnMemberFailed(const Address& member, PdLocator::Failure failure,
                              std::string_view cause) {
  const std::string name = member.ToString() + ": ";
  failures_.push_back((cause.starts_with(name) ? "" : name) + std::string(cause));
  locator_.OnFailure(failure, loop_.Now());
}

void PdClient::Publish() {
  if (locator_.mid_round() && locator_.route() == view_.route) return;
  PdView view{.cluster = cluster_,
              .route = locator_.route(),
              .at_leader = locator_.at_leader(),
              .etcd_reachable = locator_.etcd_reachable(),
              .confirmations = view_.confirmations,
              .asked = true,
              .problem = ""};
  if (view.at_leader && std::exchange(troubled_, false)) ++view.confirmations;
  if (locator_.all_failed() || !view.route.known()) {
    view.problem = fmt::format("{}", fmt::join(std::exchange(failures_, {}), "; "));
    if (!ever_answered_ && other_cluster_ != 0) observer_.OnOtherCluster(other_cluster_);
  }
  if (view == view_) return;
  const bool news = view.route != view_.route || view.problem != view_.problem;
  view_ = std::move(view);
  if (news) LogRoute(view_);
  observer_.OnPdChanged(view_, news);
}

template <typename Request>
void PdClient::Call(std::string_view method, Request request, Duration timeout,
                    RpcClient::OnDone on_done) {
  if (!view_.problem.empty()) {
    loop_.Post([on_done = std::move(on_done), problem = view_.problem]() mutable {
      on_done(absl::UnavailableError(problem));
    });
    return;
  }
  request.mutable_header()->set_cluster_id(cluster_);
  request.mutable_header()->set_caller_id("tikv-sidecar");
  Rpc rpc{view_.route.address, method, request.SerializeAsString(), timeout};
  if (!view_.route.forward_to.empty())
    rpc.metadata = {std::string(kPdForwardedHost), view_.route.forward_to};
  rpc_.Call(rpc, [this, on_done = std::move(on_done)](absl::StatusOr<std::string> answer) mutable {
    if (!answer.ok()) OnTrouble();
    on_done(std::move(answer));
  });
}

RpcClient::OnDone PdClient::ParsingRegions(RegionAnswer kind,
                                           OnAnswer<RegionPage> on_answer) const {
  return [this, kind,
          on_answer = std::move(on_answer)](const absl::StatusOr<std::string>& answer) mutable {
    on_answer(answer.ok() ? ParseRegions(kind, *answer, cluster_) : answer.status());
  };
}

}  // namespace sidecar
