#include "proxy/relay/side_call.h"

#include "proxy/log.h"

namespace sidecar {

SideCall::SideCall(Upstream& server, const Headers& request, std::string_view payload,
                   OnDone on_done)
    : stream_(&server.Open(request, *this)), on_done_(std::move(on_done)) {
  stream_->Send(Framed(payload));
  stream_->End();
}

SideCall::~SideCall() {
  if (stream_ != nullptr) stream_->Release();
}

void SideCall::OnHeaders(Stream& /*stream*/, Headers headers, bool end) {
  if (!end) return;
  reply_.trailers = std::move(headers);
  Finish();
}

void SideCall::OnData(Stream& /*stream*/, std::string_view data) {
  if (!reply_.AddData(data).ok()) Finish();
}

void SideCall::OnEnd(Stream& /*stream*/) { Finish(); }

void SideCall::OnLost(const StreamLoss& loss) {
  stream_ = nullptr;
  std::exchange(on_done_, nullptr)(absl::UnavailableError(loss.cause));
}

void SideCall::Finish() {
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->Release();
  const UnaryReply reply = std::move(reply_);
  OnDone on_done = std::move(on_done_);
  Block scratch;
  if (const std::optional<std::string_view> payload = reply.Payload(scratch)) {
    on_done(*payload);
  } else {
    on_done(absl::UnknownError("it answers with an error: " +
                               Printable(reply.trailers.Find("grpc-message").value_or("none"))));
  }
}

}  // namespace sidecar
