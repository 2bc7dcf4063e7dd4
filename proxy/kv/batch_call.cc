#include "proxy/kv/batch_call.h"

#include <functional>

#include "proxy/relay/grpc_headers.h"

namespace sidecar {

void BatchCall::Start() {
  UseWay(store().treatment().path());
  if (!store().is_avoided()) OpenWay();
}

void BatchCall::OnRequestData(std::string_view data) {
  const absl::Status status =
      requests_.ForEach(data, std::bind_front(&BatchCall::OnRequestBatch, this));
  if (!status.ok()) FinishMalformed("a client", status);
}

absl::Status BatchCall::OnRequestBatch(const Message& message, std::string_view batch) {
  if (absl::Status status = ParseBatch(batch, entries_); !status.ok()) return status;

  size_t forwarded = 0;
  for (const BatchEntry& entry : entries_) {
    // An answer meant for one of the two could be taken for the other's.
    if (IsOpen(entry.id)) return absl::InternalError("malformed batch: a request id is in use");
    if (OnRequest(entry, CommandForTag(entry.tag), kNever)) entries_[forwarded++] = entry;
  }
  if (forwarded == entries_.size()) {
    if (forwarded > 0 || !store().is_avoided()) SendBatch(message.frame);
  } else if (forwarded > 0) {
    SendBatch(Framed(BuildBatch(std::span(entries_).first(forwarded), batch)));
  }
  return absl::OkStatus();
}

void BatchCall::OnRequestEnd() {
  if (FinishIfCut(requests_)) return;
  client_ended_ = true;
  OnRequestMoved();
}

void BatchCall::OnResponseHeaders(Headers&& headers) {
  const std::string_view encoding = headers.Find("grpc-encoding").value_or("");
  if (!client().responded()) client_encoding_ = encoding;
  encoding_agreed_ = encoding == client_encoding_;
  Respond(headers);
}

void BatchCall::OnResponseData(std::string_view data) {
  const std::shared_ptr<MessageReader> reader = replies_;
  ReadReplies(*reader, way(), data);
}

void BatchCall::ReadReplies(MessageReader& reader, Way way, std::string_view data) {
  const absl::Status status =
      reader.ForEach(data, std::bind_front(&BatchCall::OnReplyBatch, this, way));
  if (!status.ok()) FinishMalformed("a store", status);
}

absl::Status BatchCall::OnReplyBatch(Way way, const Message& message, std::string_view batch) {
  uint64_t slow_score = 0;
  if (absl::Status status = ParseBatch(batch, entries_, &slow_score); !status.ok()) return status;
  if (slow_score != 0) store().context().NoteSlowScore(slow_score, loop().Now());
  const bool readable =
      !message.compressed() || (encoding_agreed_ && way.number == this->way().number);

  size_t passed = 0;
  for (const BatchEntry& entry : entries_) {
    if (OnReply(entry, way)) entries_[passed++] = entry;
  }
  if (passed == entries_.size() && readable) {
    SendToClient(message.frame);
    return absl::OkStatus();
  }
  // Even with no reply left, the envelope may carry the store's health feedback.
  const std::string rest = BuildBatch(std::span(entries_).first(passed), batch);
  if (!rest.empty()) SendToClient(Framed(rest));
  return absl::OkStatus();
}

void BatchCall::OnResponseEnd(Headers trailers) {
  if (IsLossOfServer(trailers)) {
    OnUpstreamLost({.cause = "the store ended the stream", .connection_failed = true});
  } else if (!FinishIfCut(*replies_, trailers)) {
    FinishWithTrailers(std::move(trailers));
  }
}

bool BatchCall::MustPauseClient() const {
  // Answers made here have no upstream to pause. And a down store's backlog must not stop the
  // client, since one blocked send stalls all its connections to that store.
  return client().backlogged() || (KvCall::MustPauseClient() && !store().is_avoided());
}

void BatchCall::UpdateFlowControl() {
  KvCall::UpdateFlowControl();
  for (const auto& [way, stream] : former_) stream->SetPaused(client().backlogged());
}

void BatchCall::LeaveUpstream() {
  former_.emplace_back(way(), std::make_unique<FormerStream>(
                                  TakeUpstream(),
                                  [this, left = way(), reader = replies_](std::string_view data) {
                                    if (!finished()) ReadReplies(*reader, left, data);
                                  },
                                  std::bind_front(&BatchCall::OnWayLost, this, way())));
  SweepBy(loop().Now());
}

Instant BatchCall::Sweep(bool all) {
  if (finished()) return kNever;
  UseWay(store().treatment().path());
  // One that has not left waits for a connection that may never come.
  for (size_t i = 0; i < former_.size(); ++i) {
    const auto& [way, stream] = former_[i];
    if (!stream->left_host() || !AwaitsReplyBy(way) || i + kMaxFormerStreams < former_.size())
      stream->Abandon();
  }
  std::erase_if(former_, [](const auto& each) { return !each.second->open(); });
  const Instant due = KvCall::Sweep(all);
  return former_.empty() ? due : std::min(due, loop().Now() + 100ms);
}

void BatchCall::Forward(const BatchEntry& entry) { SendBatch(Framed(BuildBatch({&entry, 1}))); }

void BatchCall::PassOn(const BatchEntry& entry) { SendToClient(Framed(BuildBatch({&entry, 1}))); }

void BatchCall::Answer(uint64_t id, const Command& command, std::string_view response) {
  PassOn({.id = id, .encoded = EncodeBatchEntry(command.batch_tag, response)});
}

void BatchCall::Fail(uint64_t id, const StreamLoss& /*loss*/) { PassOn({.id = id}); }

// The client's half-close is passed on once nothing more can have to go upstream.
void BatchCall::OnRequestMoved() {
  if (!client_ended_ || AnyKeptBack() || !former_.empty()) return;
  StopResending();
  if (upstream() != nullptr) {
    EndUpstream();
  } else {
    Finish(absl::UnavailableError("the store cannot be reached"));
  }
}

void BatchCall::SendBatch(const Bytes& frame) {
  if (upstream() == nullptr) {
    replies_ = std::make_shared<MessageReader>();
    OpenWay();
  }
  SendUpstream(frame);
}

}  // namespace sidecar
