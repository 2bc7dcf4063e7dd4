#include "proxy/pd/rewriting_call.h"

#include "proxy/relay/grpc_headers.h"

namespace sidecar {

void RewritingCall::Deliver(const absl::StatusOr<std::string>& rewritten) {
  if (rewritten.ok()) {
    reply_.message = Message{Framed(*rewritten)};
    FinishWithGathered(std::move(reply_));
  } else if (absl::IsInternal(rewritten.status())) {
    FinishMalformed("PD", rewritten.status());
  } else {
    Finish(rewritten.status());
  }
}

void RewritingCall::OnResponseData(std::string_view data) {
  if (const absl::Status status = reply_.AddData(data); !status.ok()) FinishMalformed("PD", status);
}

void RewritingCall::OnResponseEnd(Headers trailers) {
  ReviewStatus(trailers);
  reply_.trailers = std::move(trailers);
  Block scratch;
  if (const std::optional<std::string_view> answer = reply_.Payload(scratch)) {
    Rewrite(*answer);
  } else if (StatusCodeOf(reply_.trailers) == absl::StatusCode::kOk) {
    Deliver(absl::InternalError("malformed response: it has no readable message"));
  } else {
    reply_.message.reset();
    FinishWithGathered(std::move(reply_));
  }
}

}  // namespace sidecar
