#include "proxy/kv/unary_call.h"

namespace sidecar {

void UnaryCall::OnRequestData(std::string_view data) {
  const absl::Status status =
      reader_.ForEach(data, [this](const Message& message, std::string_view payload) {
        if (std::exchange(has_request_, true)) return SecondMessageError();
        if (OnRequest(EntryOf(payload), command_, deadline())) Send(message.frame);
        return absl::OkStatus();
      });
  if (!status.ok()) FinishMalformed("a client", status);
}

void UnaryCall::OnRequestEnd() {
  if (!has_request_) FinishMalformed("a client", NoMessageError());
}

void UnaryCall::OnResponseHeaders(Headers&& headers) {
  not_grpc_ = headers.Find(":status") != "200";
  if (not_grpc_) Respond(headers);
  reply_.headers = std::move(headers);
}

void UnaryCall::OnResponseData(std::string_view data) {
  if (not_grpc_) {
    SendToClient({data});
  } else if (const absl::Status status = reply_.AddData(data); !status.ok()) {
    FinishMalformed("a store", status);
  }
}

void UnaryCall::OnResponseEnd(Headers trailers) {
  if (FinishIfCut(reply_.reader, trailers)) return;
  reply_.trailers = std::move(trailers);
  std::string scratch;
  const std::optional<std::string_view> payload = reply_.Payload(scratch);
  if (!payload || OnReply(EntryOf(*payload))) FinishWithGathered(std::move(reply_));
}

void UnaryCall::Forward(const BatchEntry& entry) {
  reply_ = {};
  Send(Framed(entry.encoded));
}

void UnaryCall::PassOn(const BatchEntry& /*entry*/) { FinishWithGathered(std::move(reply_)); }

void UnaryCall::Answer(uint64_t /*id*/, const Command& /*command*/, std::string_view response) {
  FinishWithReply(response);
}

void UnaryCall::Fail(uint64_t /*id*/, const StreamLoss& loss) { FinishAfterLoss(loss); }

void UnaryCall::Send(const Bytes& frame) {
  OpenUpstream();
  SendUpstream(frame);
  EndUpstream();
}

BatchEntry UnaryCall::EntryOf(std::string_view payload) const {
  return {.tag = command_.batch_tag, .body = payload, .encoded = payload};
}

}  // namespace sidecar
