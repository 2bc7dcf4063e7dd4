#include "proxy/kv/unary_call.h"

namespace sidecar {

void UnaryCall::OnRequestData(std::string_view data) {
  for (Message message; !finished() && reader_.Next(data, message);) {
    Block scratch;
    const absl::StatusOr<Message::Head> head =
        std::exchange(has_request_, true) ? SecondMessageError() : message.Beginning(scratch);
    if (!head.ok()) {
      FinishMalformed("a client", head.status());
    } else if (OnRequest(EntryOf(*head), command_, deadline())) {
      if (message.compressed() || !Fold(head->fields)) Send(message.frame);
    }
  }
  if (!reader_.status().ok()) FinishMalformed("a client", reader_.status());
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
  // This is how a neighbour says that it has lost the store. Clients do not retry CANCELLED.
  if (way().via != 0 && IsLossOfServer(trailers)) {
    OnUpstreamLost({.cause = "the detour to the store broke", .connection_failed = true});
    return;
  }
  if (FinishIfCut(reply_.reader, trailers)) return;
  reply_.trailers = std::move(trailers);
  Block scratch;
  const absl::StatusOr<Message::Head> head =
      reply_.succeeded() ? reply_.message->Beginning(scratch) : NoMessageError();
  if (!head.ok() || OnReply(EntryOf(*head), way())) FinishWithGathered(std::move(reply_));
}

void UnaryCall::Forward(const BatchEntry& entry) {
  reply_ = {};
  seat_.Leave();
  Send(Framed(entry.encoded));
}

void UnaryCall::PassOn(const BatchEntry& entry) {
  reply_.message ? FinishWithGathered(std::move(reply_)) : FinishWithReply(entry.encoded);
}

void UnaryCall::Answer(uint64_t /*id*/, const Command& /*command*/, std::string_view response) {
  FinishWithReply(response);
}

void UnaryCall::Fail(uint64_t /*id*/, const StreamLoss& loss) { FinishAfterLoss(loss); }

// Its copy is what lets it go as a call after all.
bool UnaryCall::Fold(std::string_view request) {
  return way().via == 0 && !CopyOf(0).empty() &&
         seat_.Take(store(), server(), request_headers(), command_, request, *this);
}

void UnaryCall::OnFoldedReply(std::string_view response) {
  if (OnReply(EntryOf({response}), way())) FinishWithReply(response);
}

void UnaryCall::OnFinished(absl::StatusCode code) {
  seat_.Leave();
  KvCall::OnFinished(code);
}

// The store does not know a folded read's deadline.
Instant UnaryCall::Sweep(bool all) {
  const Instant due = KvCall::Sweep(all);
  if (seat_.stream() == nullptr) return due;
  if (loop().Now() < deadline()) return std::min(due, deadline());
  Finish(absl::DeadlineExceededError("the store has not answered in time"));
  return kNever;
}

void UnaryCall::Send(const Bytes& frame) {
  OpenWay();
  SendUpstream(frame);
  EndUpstream();
}

BatchEntry UnaryCall::EntryOf(const Message::Head& head) const {
  return {.tag = command_.batch_tag, .body = head.fields, .encoded = head.whole ? head.fields : ""};
}

}  // namespace sidecar
