#include "proxy/pd/leader_call.h"

#include "proxy/pd/pd_messages.h"
#include "proxy/pd/pd_service.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {
namespace {

// client-rust sleeps between attempts only if it cannot reconnect, which here it always can, and it
// reconnects once a second at most. A stream that failed sooner would burn all its attempts at
// once.
constexpr Duration kTsoPause = 1100ms;

}  // namespace

LeaderCall::LeaderCall(CallStart start, PdService& pd, std::optional<RegionAnswer> overhear)
    : PdCall(std::move(start), pd), overhear_(overhear) {
  pd.Register(*this);
}

LeaderCall::~LeaderCall() { pd().Unregister(*this); }

void LeaderCall::Start() {
  if (pd().leader_in_doubt() && PathOf(request_headers()) == kTso && deadline() == kNever) {
    StartIn(kTsoPause);
  } else {
    PdCall::Start();
  }
}

void LeaderCall::OnPdChanged(bool new_route) {
  if (upstream() == nullptr) {
    if (!finished() && !pd().leader_in_doubt()) StartIn(0s);
  } else if (new_route) {
    // Clients take these words for a change of leader, and try again at once.
    Finish(absl::UnavailableError("that PD member is not leader any more"));
  }
}

void LeaderCall::OnRequestData(std::string_view data) {
  const int count = requests_.Pass(data);
  unanswered_ += count;
  if (AwaitedAnswers* awaited = awaited_messages()) awaited->OnAsked(count, loop().Now());
  PdCall::OnRequestData(data);
}

// A follower forwards Tso in the background, and drops the answers that it owes at a half-close.
// Java's client half-closes after each request.
void LeaderCall::OnRequestEnd() {
  end_withheld_ = unanswered_ > 0 && PathOf(request_headers()) == kTso &&
                  request_headers().Find(kPdForwardedHost);
  if (!end_withheld_) PdCall::OnRequestEnd();
}

void LeaderCall::OnResponseData(std::string_view data) {
  PdCall::OnResponseData(data);
  const int count = responses_.Pass(data);
  unanswered_ -= count;
  if (AwaitedAnswers* awaited = awaited_messages()) awaited->OnAnswered(count, loop().Now());
  if (end_withheld_) OnRequestEnd();
  if (!overhear_) return;
  for (Message message; answers_.Next(data, message);) {
    Block scratch;
    const absl::StatusOr<std::string_view> answer = message.Payload(scratch);
    if (answer.ok() && answer->size() <= kMaxOverheardBytes) {
      pd().control().ReportRegions(*overhear_, std::string(*answer));
    }
  }
}

}  // namespace sidecar
