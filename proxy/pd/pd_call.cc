#include "proxy/pd/pd_call.h"

#include "proxy/pd/pd_messages.h"
#include "proxy/pd/pd_service.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {

void PdCall::OnResponseEnd(Headers trailers) {
  ReviewStatus(trailers);
  FinishWithTrailers(std::move(trailers));
}

void PdCall::OnUpstreamLost(const StreamLoss& loss) {
  if (loss.connection_failed) pd_.ReportTrouble();
  FinishAfterLoss(loss);
}

void PdCall::ReviewStatus(Headers& trailers) {
  // The leader that the sidecar named is one no more. Java's client would not retry on this code.
  if (StatusCodeOf(trailers) == absl::StatusCode::kInvalidArgument &&
      request_headers().Find(kPdForwardedHost) &&
      trailers.Find("grpc-message").value_or("").find("forwarded host") != std::string_view::npos) {
    trailers =
        WithStatus(ResponseHeaders(), absl::UnavailableError("that PD member is not leader"));
  }
  // A former leader's Tso says so under UNKNOWN.
  const std::string_view text = trailers.Find("grpc-message").value_or("");
  const bool not_leader = text.find("not leader") != std::string_view::npos;
  if (not_leader) SuspectWrongServer();
  if (not_leader || StatusCodeOf(trailers) == absl::StatusCode::kUnavailable) pd_.ReportTrouble();
}

LeaderCall::LeaderCall(CallStart start, PdService& pd, std::optional<RegionAnswer> overhear)
    : PdCall(std::move(start), pd), overhear_(overhear) {
  pd.Register(*this);
}

LeaderCall::~LeaderCall() { pd().Unregister(*this); }

void LeaderCall::OnResponseData(std::string_view data) {
  PdCall::OnResponseData(data);
  if (!overhear_) return;
  for (Message message; answers_.Next(data, message);) {
    std::string scratch;
    const absl::StatusOr<std::string_view> answer = message.Payload(scratch);
    if (answer.ok() && answer->size() <= kMaxOverheardBytes) {
      pd().control().ReportRegions(*overhear_, std::string(*answer));
    }
  }
}

}  // namespace sidecar
