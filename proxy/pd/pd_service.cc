#include "proxy/pd/pd_service.h"

#include "proxy/pd/leader_call.h"
#include "proxy/pd/member_answers.h"

namespace sidecar {
namespace {

constexpr Duration kTroubleReportPeriod = 10ms;
// Unless the control loop has found the leader again sooner.
constexpr Duration kDoubtAfterTrouble = 2s;

}  // namespace

PdService::PdService(Loop& loop, ControlLink& control, Dispatch dispatch, const Options& options,
                     PdTraffic& traffic)
    : Service(loop),
      dispatch_(std::move(dispatch)),
      control_(control),
      traffic_(traffic),
      advertised_(options.advertised()),
      url_(options.advertised_url()) {}

void PdService::Update(const PdView& view) {
  if (view.inspected != view_.inspected) RenewStreams(kPatienceForRenewal);
  const PdRoute old = std::exchange(view_, view).route;
  troubled_at_ = kLongAgo;
  for (LeaderCall* call : leader_calls_) call->OnPdChanged(view.route != old);
  if (view.route.members_abandoned != old.members_abandoned) {
    DisconnectUpstreams("the PD member has stopped answering");
  }
}

void PdService::SetReleased(bool released) {
  released_ = released;
  // A client whose timestamps are interrupted asks for PD's members.
  if (released) RenewStreams(kPatienceForRenewal, kTso);
}

// Its other streams would otherwise stay here for good.
bool PdService::IsFarewell(std::string_view path) const {
  return released_ && view_.problem.empty() && (path == kGetMembers || path == kEtcdMemberList);
}

bool PdService::leader_in_doubt() const {
  return !view_.at_leader || loop().Now() < troubled_at_ + kDoubtAfterTrouble;
}

absl::StatusOr<Address> PdService::HttpServer() const {
  if (view_.route.known()) return view_.route.address;
  return absl::UnavailableError("PD cannot be reached: " + view_.problem);
}

void PdService::ReportTrouble() {
  if (loop().Now() < troubled_at_ + kTroubleReportPeriod) return;
  troubled_at_ = loop().Now();
  control_.ReportPdTrouble();
}

absl::StatusOr<std::string> PdService::OnMembers(std::string_view answer) {
  if (absl::StatusOr<MembersAnswer> members = ParseMembers(answer); members.ok()) {
    if (members->cluster != view_.cluster) {
      ReportTrouble();
      return absl::UnavailableError("PD's address now leads to another cluster");
    }
    control_.ReportMembers(*std::move(members));
  }
  return released_ ? std::string(answer) : RewriteMembers(answer, url_);
}

}  // namespace sidecar
