#include "proxy/pd/pd_call.h"

#include "proxy/pd/pd_messages.h"
#include "proxy/pd/pd_service.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {

namespace {

constexpr Duration kRetryPause = 100ms;

// A client that sets `hasleader` wants to know at once, and it repeats its keepalives itself.
bool MayWait(const Headers& request) {
  const std::string_view path = PathOf(request);
  return path.starts_with(kEtcdPrefix) && path != kLeaseKeepAlive &&
         request.Find("hasleader") != "true";
}

// The client's own value could only name the sidecar, and PD accepts none but the leader's URL.
void SetForwarding(Headers& request, const PdRoute& route) {
  request.Remove(kPdForwardedHost);
  const std::string_view path = PathOf(request);
  if (!route.forward_to.empty() && path.starts_with("/pdpb.PD/") && path != kGetMembers) {
    request.Add({kPdForwardedHost, route.forward_to});
  }
}

// Not a watch, a split or a scattering, whose time says nothing of PD.
bool IsQuickCall(std::string_view path) {
  return std::ranges::any_of(
      std::array{"/pdpb.PD/Get", "/pdpb.PD/Scan", "/pdpb.PD/BatchScan", "/pdpb.PD/Update"},
      [&](std::string_view prefix) { return path.starts_with(prefix); });
}

}  // namespace

PdCall::PdCall(CallStart start, PdService& pd)
    : Call(std::move(start)),
      pd_(pd),
      waits_(MayWait(request_headers())),
      streams_(path() == kTso || path() == kQueryRegion),
      keeps_request_(waits_) {
  if (streams_) {
    awaited_.emplace(path() == kTso ? pd.traffic().timestamps : pd.traffic().calls);
  } else if (IsQuickCall(path())) {
    awaited_.emplace(pd.traffic().calls).OnAsked(1, loop().Now());
  }
}

PdCall::~PdCall() {
  StopKeeping();
  if (awaited_) awaited_->OnClientLeft(deadline(), loop().Now());
}

void PdCall::CountOpenRequests() {
  if (awaited_) awaited_->CountOpen(loop().Now());
}

// PD fails a timestamp under UNKNOWN, and under the same code tells other calls what it lacks.
void PdCall::OnFinished(absl::StatusCode code) {
  if (!awaited_) return;
  if (IsFailure(code) || (streams_ && code == absl::StatusCode::kUnknown)) {
    awaited_->OnFailed(loop().Now());
  } else if (!streams_) {
    awaited_->OnAnswered(1, loop().Now());
  }
  awaited_.reset();
}

void PdCall::Start() {
  if (pd_.view().route.known()) {
    SetForwarding(request_headers(), pd_.view().route);
    OpenUpstream();
  } else {
    OnUpstreamLost({.cause = "PD cannot be reached: " + pd_.view().problem,
                    .connection_failed = true,
                    .unprocessed = true});
  }
}

void PdCall::OnRequestData(std::string_view data) {
  if (keeps_request_ && upstream() != nullptr && upstream()->left_host()) StopKeeping();
  if (keeps_request_ && pd_.waiting_bytes() + data.size() > kMaxWaitingPdBytes) {
    StopKeeping();
    if (upstream() == nullptr) {
      Finish(absl::UnavailableError(fmt::format(
          "PD cannot be reached, and the calls that wait for it are at the limit of {} bytes",
          kMaxWaitingPdBytes)));
    }
  }
  if (keeps_request_) {
    unsent_.append(data);
    unsent_claim_.Resize(unsent_.capacity());
    pd_.waiting_bytes() += data.size();
  }
  SendUpstream({data});
}

void PdCall::OnRequestEnd() {
  request_ended_ = true;
  EndUpstream();
}

void PdCall::Retry() {
  PdCall::Start();
  if (!unsent_.empty()) SendUpstream({unsent_});
  if (request_ended_) EndUpstream();
}

void PdCall::StopKeeping() {
  keeps_request_ = false;
  pd_.waiting_bytes() -= std::exchange(unsent_, {}).size();
  unsent_claim_.Resize(0);
}

void PdCall::OnResponseEnd(Headers trailers) {
  ReviewStatus(trailers);
  FinishWithTrailers(std::move(trailers));
}

void PdCall::OnUpstreamLost(const StreamLoss& loss) {
  if (loss.blames_server()) pd_.ReportTrouble();
  if (!waits_ || !keeps_request_ || !loss.unprocessed || loop().Now() >= deadline()) {
    FinishAfterLoss(loss);
    return;
  }
  StartIn(kRetryPause);
}

void PdCall::StartIn(Duration delay) {
  keeps_request_ = true;
  if (!retry_) retry_.emplace(loop(), [this] { Retry(); });
  retry_->FireIn(delay);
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

}  // namespace sidecar
