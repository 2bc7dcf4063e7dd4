#include "proxy/relay/side_call.h"

#include "proxy/log.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {

SideCall::SideCall(Upstream& server, const Headers& request, std::string_view payload,
                   OnDone on_done)
    : loop_(server.loop()), stream_(&server.Open(request, *this)), on_done_(std::move(on_done)) {
  stream_->Send(Framed(payload));
  stream_->End();
}

SideCall::~SideCall() {
  if (stream_ != nullptr) stream_->Release();
}

void SideCall::SetTimeout(Duration timeout) {
  timeout_.emplace(loop_, [this] { Finish(absl::DeadlineExceededError("no answer in time")); });
  timeout_->FireIn(timeout);
  deadline_ = loop_.Now() + timeout;
}

void SideCall::OnHeaders(Stream& /*stream*/, Headers headers, bool end) {
  if (!end) return;
  const std::string text = Printable(headers.Find("grpc-message").value_or("none"));
  reply_.trailers = std::move(headers);
  Finish(absl::Status(StatusCodeOf(reply_.trailers), "it answers with an error: " + text));
}

void SideCall::OnData(Stream& /*stream*/, std::string_view data) {
  const auto visit = [this](const Message& /*message*/, std::string_view payload) {
    on_message_(payload);
    return absl::OkStatus();
  };
  const absl::Status status =
      on_message_ ? reply_.reader.ForEach(data, visit) : reply_.AddData(data);
  if (!status.ok()) Finish(status);
}

void SideCall::OnLost(const StreamLoss& loss) {
  stream_ = nullptr;
  Finish(loss.own_shortage ? absl::ResourceExhaustedError(loss.cause)
                           : absl::UnavailableError(loss.cause));
}

void SideCall::Finish(absl::Status status) {
  // The server ends the call at its deadline too, and on a busy loop that can be heard first.
  if ((absl::IsUnavailable(status) || absl::IsCancelled(status)) && loop_.Now() >= deadline_)
    status = absl::DeadlineExceededError("no answer in time");
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->Release();
  if (timeout_) timeout_->Cancel();
  const UnaryReply reply = std::move(reply_);
  OnDone on_done = std::move(on_done_);
  Block scratch;
  const std::optional<std::string_view> payload = on_message_ ? "" : reply.Payload(scratch);
  if (status.ok() && payload) {
    on_done(*payload);
  } else {
    on_done(status.ok() ? absl::InternalError("its answer has no readable message") : status);
  }
}

}  // namespace sidecar
