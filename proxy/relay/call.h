// One call of a client. As it stands it relays any gRPC method byte for byte; the adapters override
// the events that they care about.
//
// The client's stream owns the call, and outlives its upstream: a call may have none, or several in
// turn. The call is destroyed when the client's stream closes, which cancels the upstream.
#pragma once

#include <absl/status/status.h>

#include "proxy/relay/grpc_headers.h"
#include "proxy/relay/unary_reply.h"
#include "proxy/relay/upstream.h"
#include "proxy/relay/wind_down.h"

namespace sidecar {

struct CallStart {
  Stream& client;
  Headers request;
  Upstream& upstream;
};

class Call : public StreamHandler, WindDown::Subject {
 public:
  explicit Call(CallStart start);
  Call(Call&&) = delete;
  ~Call() override;

  virtual void Start() { OpenUpstream(); }

  // Ends the call with a status of the sidecar's own. Like all that follows, it does nothing once
  // the call has ended.
  void Finish(const absl::Status& status);
  // Ends it with one message of the sidecar's own, and OK.
  void FinishWithReply(std::string_view payload);
  // Has the client open the call anew, if it is of a kind that never ends by itself.
  void Renew(Duration patience);
  // Whether the client expects anything more of it, without asking again.
  bool IsAwaited() const;
  // Call once a second while buffers are tight. Ends it if nothing was taken of its backlog since.
  void ShedIfStalled();
  // Counts the requests that its client is waiting for.
  virtual void CountOpenRequests() {}
  std::string_view path() const { return PathOf(request_); }

 protected:
  virtual void OnRequestData(std::string_view data) { SendUpstream({data}); }
  virtual void OnRequestEnd() { EndUpstream(); }
  virtual void OnResponseHeaders(Headers&& headers) { Respond(headers); }
  virtual void OnResponseData(std::string_view data);
  // The upstream is gone by the time of these two.
  virtual void OnResponseEnd(Headers trailers) { FinishWithTrailers(std::move(trailers)); }
  virtual void OnUpstreamLost(const StreamLoss& loss) { FinishAfterLoss(loss); }
  // The client is getting this status. A call that its client has left gets none.
  virtual void OnFinished(absl::StatusCode /*code*/) {}
  // Whether the client has to wait before it sends more.
  virtual bool MustPauseClient() const { return upstream_ != nullptr && upstream_->backlogged(); }
  // Whether a request may have reached the server, and has had no answer.
  virtual bool OwesAnswer(bool /*urgent*/) const { return false; }

  void OpenUpstream() { OpenUpstream(server_, request_); }
  void OpenUpstream(Upstream& server, const Headers& request);
  // The stream goes on without the call, for the caller to hand over.
  Stream& TakeUpstream() { return *std::exchange(upstream_, nullptr); }
  void SendUpstream(const Bytes& data);
  void EndUpstream();
  void DropUpstream();
  void SuspectWrongServer() { server_.Redial(); }

  void Respond(const Headers& headers);
  // Responds first, if nothing has.
  void SendToClient(const Bytes& data);
  void FinishWithTrailers(Headers trailers);
  void FinishWithGathered(UnaryReply reply);
  // UNAVAILABLE, and never CANCELLED, which clients take for their own doing and do not retry.
  void FinishAfterLoss(const StreamLoss& loss);
  // Also logs it, naming `sender`.
  void FinishMalformed(std::string_view sender, const absl::Status& status);

  // FinishMalformed, and true, if the client has ended inside a message.
  bool FinishIfCut(const MessageReader& requests);
  // The same for a server, unless its own status is an error already.
  bool FinishIfCut(const MessageReader& responses, const Headers& trailers);
  virtual void UpdateFlowControl();

  const Stream& client() const { return client_; }
  const Stream* upstream() const { return upstream_; }
  const Headers& request_headers() const { return request_; }
  Headers& request_headers() { return request_; }
  Instant deadline() const;
  bool finished() const { return finished_; }
  Upstream& server() const { return server_; }
  Loop& loop() const { return server_.loop(); }

 private:
  void OnHeaders(Stream& stream, Headers headers, bool end) final;
  void OnData(Stream& stream, std::string_view data) final;
  void OnEnd(Stream& stream) final;
  void OnDrained(Stream& stream) final;
  void OnLost(const StreamLoss& loss) final;

  bool IsQuiet(bool urgent) const final { return !relayed_.mid_message() && !OwesAnswer(urgent); }
  void EndQuietly() final;
  void OnGateOpened(std::string_view withheld) final;
  // Ends it without a status.
  void Abort();
  bool gate_closed() const { return wind_down_ && wind_down_->gate_closed(); }
  void FailAsHttp(const absl::Status& status);
  // False, with the call ended, if there is no room.
  bool Queue(Stream& stream, const Bytes& data);
  // For what `stream` has not taken.
  void Shed(const Stream& stream);

  Stream& client_;
  Headers request_;
  Upstream& server_;
  Instant started_at_;
  Stream* upstream_ = nullptr;
  MessageBoundary relayed_;
  std::unique_ptr<WindDown> wind_down_;
  bool finished_ = false;
};

}  // namespace sidecar
