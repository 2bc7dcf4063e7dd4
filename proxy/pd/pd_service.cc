#include "proxy/pd/pd_service.h"

#include "proxy/pd/member_answers.h"
#include "proxy/pd/pd_messages.h"
#include "proxy/pd/stores_call.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {
namespace {

constexpr Duration kReportPeriod = 10ms;

}  // namespace

PdService::PdService(Loop& loop, ControlLink& control, Mode mode, Address listen)
    : Service(loop),
      control_(control),
      mode_(mode),
      listen_(std::move(listen)),
      url_("http://" + listen_.ToString()),
      door_(*this, view_) {}

void PdService::Update(const PdView& view) {
  const PdRoute old = std::exchange(view_, view).route;
  if (view.route == old) return;
  // Clients take these words for a change of leader, and try again at once.
  for (Call* call : leader_calls_)
    call->Finish(absl::UnavailableError("that PD member is not leader any more"));
  if (view.route.members_abandoned != old.members_abandoned) {
    DisconnectUpstreams("the PD member has stopped answering");
    door_.CloseTunnels();
  }
}

void PdService::Shutdown() {
  door_.CloseAll();
  DisconnectClients();
}

void PdService::ReportTrouble() {
  if (loop().Now() < next_report_) return;
  next_report_ = loop().Now() + kReportPeriod;
  control_.ReportPdTrouble();
}

std::unique_ptr<Call> PdService::NewCall(CallStart start) {
  if (!view_.route.known()) {
    return RefusedCall(std::move(start),
                       absl::UnavailableError("PD cannot be reached: " + view_.problem));
  }
  const std::string path(PathOf(start.request));
  // The client's own value could only name the sidecar, and PD accepts none but the leader's URL.
  start.request.Remove(kPdForwardedHost);
  if (!view_.route.forward_to.empty() && path.starts_with("/pdpb.PD/") && path != kGetMembers) {
    start.request.Add({kPdForwardedHost, view_.route.forward_to});
  }

  if (std::unique_ptr<Call> call = NewRewritingCall(start, path)) return call;
  if (const auto regions = RegionAnswerOf(path); regions || path == "/pdpb.PD/Tso") {
    return std::make_unique<LeaderCall>(std::move(start), *this,
                                        mode_ == Mode::kPassthrough ? std::nullopt : regions);
  }
  return std::make_unique<PdCall>(std::move(start), *this);
}

// Null, with `start` untouched, if the method's answers hold no address.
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
