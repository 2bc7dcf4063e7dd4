#include "proxy/pd/pd_service.h"

#include "proxy/cdc/scan_answers.h"
#include "proxy/etcd/lease_calls.h"
#include "proxy/pd/leader_call.h"
#include "proxy/pd/member_answers.h"
#include "proxy/pd/pd_messages.h"
#include "proxy/pd/stores_call.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {
namespace {

constexpr Duration kReportPeriod = 10ms;
// Unless the control loop has found the leader again sooner.
constexpr Duration kDoubtAfterTrouble = 2s;

}  // namespace

PdService::PdService(Loop& loop, ControlLink& control, const Options& options)
    : Service(loop),
      control_(control),
      mode_(options.mode),
      advertised_(options.advertised()),
      url_(options.advertised_url()),
      door_(*this, view_) {}

void PdService::Update(const PdView& view) {
  const PdRoute old = std::exchange(view_, view).route;
  troubled_at_ = kLongAgo;
  for (LeaderCall* call : leader_calls_) call->OnPdChanged(view.route != old);
  if (view.route.members_abandoned != old.members_abandoned) {
    DisconnectUpstreams("the PD member has stopped answering");
    door_.CloseTunnels();
  }
}

bool PdService::leader_in_doubt() const {
  return !view_.at_leader || loop().Now() < troubled_at_ + kDoubtAfterTrouble;
}

void PdService::Shutdown() {
  door_.CloseAll();
  DisconnectClients();
}

void PdService::ReportTrouble() {
  if (loop().Now() < troubled_at_ + kReportPeriod) return;
  troubled_at_ = loop().Now();
  control_.ReportPdTrouble();
}

std::unique_ptr<Call> PdService::NewCall(CallStart start) {
  const std::string_view path = PathOf(start.request);
  if (std::unique_ptr<Call> call = NewRewritingCall(start, path)) return call;
  if (mode_ != Mode::kPassthrough) {
    if (std::unique_ptr<Call> call = NewLeaseCall(start, path, *this)) return call;
  }
  if (const auto regions = RegionAnswerOf(path); regions || path == kTso) {
    return std::make_unique<LeaderCall>(std::move(start), *this,
                                        mode_ == Mode::kPassthrough ? std::nullopt : regions);
  }
  return std::make_unique<PdCall>(std::move(start), *this);
}

// Null, with `start` untouched, if the answer is to pass as it is.
std::unique_ptr<Call> PdService::NewRewritingCall(CallStart& start, std::string_view path) {
  if (path == kGetAllStores || path == "/pdpb.PD/GetStore") {
    return std::make_unique<StoresCall>(std::move(start), *this);
  }
  InstantRewritingCall::Rewriter rewriter;
  if (path == kGetMembers) {
    rewriter = [this](std::string_view answer) { return OnMembers(answer); };
  } else if (path == "/etcdserverpb.Cluster/MemberList") {
    rewriter = [this](std::string_view answer) { return RewriteEtcdMembers(answer, url_); };
  } else if (path == "/meta_storagepb.MetaStorage/Get") {
    rewriter = HideRouters;
  } else if (const auto kind = RegionAnswerOf(path);
             (kind == RegionAnswer::kScan || kind == RegionAnswer::kBatchScan) &&
             control_.feeds().any_moves()) {
    rewriter = [this, kind = *kind](std::string_view answer) {
      control_.ReportRegions(kind, std::string(answer));
      return AgreeWithMoves(kind, answer, control_.feeds());
    };
  } else {
    return nullptr;
  }
  return std::make_unique<InstantRewritingCall>(std::move(start), *this, std::move(rewriter));
}

absl::StatusOr<std::string> PdService::OnMembers(std::string_view answer) {
  if (absl::StatusOr<MembersAnswer> members = ParseMembers(answer); members.ok()) {
    if (members->cluster != view_.cluster) {
      ReportTrouble();
      return absl::UnavailableError("PD's address now leads to another cluster");
    }
    control_.ReportMembers(*std::move(members));
  }
  return RewriteMembers(answer, url_);
}

}  // namespace sidecar
