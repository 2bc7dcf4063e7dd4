#include "proxy/relay/call.h"

#include "proxy/log.h"
#include "proxy/relay/grpc_headers.h"

namespace sidecar {
namespace {

constexpr uint32_t kInternalErrorReset = 2;  // HTTP/2's INTERNAL_ERROR.

// Less than this is a request that waits for a connection.
constexpr size_t kStalledRequestBytes = size_t{64} * 1024;

constexpr size_t kTrustedBlockBytes = size_t{16} * 1024;

// Their clients all resume after UNAVAILABLE.
bool NeverEnds(std::string_view path) {
  const std::string_view method = path.substr(path.rfind('/') + 1);
  return method == "BatchCommands" || method == "Tso" || method == "QueryRegion" ||
         method == "LeaseKeepAlive" || method == "AcquireTokenBuckets" ||
         method.starts_with("EventFeed") || method.starts_with("Watch");
}

}  // namespace

Call::Call(CallStart start)
    : client_(start.client),
      request_(std::move(start.request)),
      server_(start.upstream),
      started_at_(loop().Now()) {}

Call::~Call() {
  if (upstream_ != nullptr) upstream_->Release();
}

void Call::Finish(const absl::Status& status) {
  if (!IsGrpc(request_)) {
    FailAsHttp(status);
    return;
  }
  if (relayed_.mid_message() && !finished_) {
    // After half a message, gRPC reports any status as INTERNAL, which clients do not retry.
    // They only see UNAVAILABLE if the connection breaks, as it would have directly.
    Abort();
    client_.BreakConnection();
  }
  FinishWithTrailers(WithStatus(client_.responded() ? Headers() : ResponseHeaders(), status));
}

void Call::Abort() {
  finished_ = true;
  DropUpstream();
  OnFinished(absl::StatusCode::kUnavailable);
}

// Such a client reads no gRPC status, and would take the 200 before it for success.
void Call::FailAsHttp(const absl::Status& status) {
  if (std::exchange(finished_, true)) return;
  DropUpstream();
  if (client_.responded()) {
    client_.ResetLike({.reset_code = kInternalErrorReset});
    return;
  }
  client_.Respond({{":status", "503"}, {"content-type", "text/plain"}}, false);
  client_.Send({fmt::format("tikv-sidecar: {}\n", MessageOf(status))});
  client_.End();
}

void Call::FinishWithReply(std::string_view payload) {
  std::array<char, kPrefixBytes> prefix{};
  WritePrefix(prefix.data(), payload.size());
  SendToClient({{prefix.data(), prefix.size()}});
  SendToClient({payload});
  FinishWithTrailers({{"grpc-status", "0"}});
}

void Call::Renew(Duration patience) {
  if (finished_ || !NeverEnds(PathOf(request_))) return;
  if (wind_down_) wind_down_->OpenGate();
  wind_down_ = std::make_unique<WindDown>(loop(), static_cast<WindDown::Subject&>(*this), patience);
}

bool Call::IsAwaited() const {
  return !finished_ && (!path().ends_with("/BatchCommands") || OwesAnswer(false));
}

void Call::EndQuietly() {
  Finish(absl::UnavailableError("restarting or changing its mode; open the stream again"));
}

void Call::OnGateOpened(std::string_view withheld) {
  if (!finished_ && !withheld.empty()) OnRequestData(withheld);
  UpdateFlowControl();
}

bool Call::Queue(Stream& stream, const Bytes& data) {
  const BufferAccount::Scope scope(client_.account());
  // A block has been counted already, so only a little more is asked for.
  const size_t more =
      data.block ? std::min(data.view.size(), kTrustedBlockBytes) : data.view.size();
  if (BuffersAreFull(more)) {
    Shed(stream);
    return false;
  }
  stream.Send(data);
  return true;
}

void Call::ShedIfStalled() {
  if (!BuffersAreTight()) return;
  if (client_.CheckStalled()) {
    Shed(client_);
  } else if (upstream_ != nullptr && upstream_->CheckStalled() &&
             upstream_->queued_bytes() >= kStalledRequestBytes) {
    Shed(*upstream_);
  }
}

void Call::Shed(const Stream& stream) {
  static ThrottledWarning warning;
  warning.Log(fmt::format("ended {}, whose {} does not keep up: {}", Printable(path()),
                          &stream == &client_ ? "client" : "server", BuffersAreFullText()));
  if (&stream == &client_ || relayed_.mid_message()) {
    Abort();
    client_.Shed();  // A status would queue behind what the client is not reading.
  } else {
    Finish(absl::ResourceExhaustedError(BuffersAreFullText()));
  }
}

void Call::OnResponseData(std::string_view data) {
  relayed_.Pass(data);
  SendToClient({data});
}

void Call::OpenUpstream(Upstream& server, const Headers& request) {
  if (finished_) return;
  DropUpstream();
  upstream_ = &server.Open(request, *this);
  UpdateFlowControl();
}

void Call::SendUpstream(const Bytes& data) {
  if (upstream_ == nullptr || !Queue(*upstream_, data)) return;
  if (upstream_->backlogged()) UpdateFlowControl();
}

void Call::EndUpstream() {
  if (upstream_ != nullptr) upstream_->End();
}

void Call::DropUpstream() {
  if (upstream_ == nullptr) return;
  std::exchange(upstream_, nullptr)->Release();
  UpdateFlowControl();
}

void Call::Respond(const Headers& headers) {
  if (!finished_ && !client_.responded()) client_.Respond(headers, false);
}

void Call::SendToClient(const Bytes& data) {
  if (finished_) return;
  if (!client_.responded()) Respond(ResponseHeaders());
  if (Queue(client_, data) && client_.backlogged()) UpdateFlowControl();
}

void Call::FinishWithTrailers(Headers trailers) {
  if (std::exchange(finished_, true)) return;
  DropUpstream();
  OnFinished(StatusCodeOf(trailers));
  // Whether these are a whole response or only its end need not match what the client has had.
  const bool whole = !trailers.empty() && (*trailers.begin()).name == ":status";
  if (whole && !client_.responded()) {
    client_.Respond(trailers, true);
    return;
  }
  if (whole) {
    trailers.Remove(":status");
    trailers.Remove("content-type");
  } else if (!client_.responded()) {
    client_.Respond(ResponseHeaders(), false);
  }
  client_.End(std::move(trailers));
}

void Call::FinishWithGathered(UnaryReply reply) {
  if (!reply.headers.empty()) Respond(reply.headers);
  if (reply.message) SendToClient(reply.message->frame);
  FinishWithTrailers(std::move(reply.trailers));
}

void Call::FinishAfterLoss(const StreamLoss& loss) {
  if (finished_) return;
  if (loss.unprocessed && !loss.connection_failed && !client_.responded()) {
    Abort();
    client_.Refuse();
  } else if (relayed_.mid_message() && !loss.connection_failed) {
    Abort();
    client_.ResetLike(loss);  // As it would have been directly, and the other calls go on.
  } else if (loop().Now() >= deadline()) {
    Finish(absl::DeadlineExceededError(loss.cause));
  } else {
    Finish(absl::UnavailableError(loss.cause +
                                  (loss.unprocessed ? "" : "; the call's outcome is unknown")));
  }
}

void Call::FinishMalformed(std::string_view sender, const absl::Status& status) {
  if (finished_) return;
  static ThrottledWarning warning;
  warning.Log(
      fmt::format("{} from {} in {}", MessageOf(status), sender, Printable(PathOf(request_))));
  Finish(status);
}

bool Call::FinishIfCut(const MessageReader& requests) {
  if (!requests.mid_message()) return false;
  FinishMalformed("a client", CutMessageError());
  return true;
}

bool Call::FinishIfCut(const MessageReader& responses, const Headers& trailers) {
  if (!responses.mid_message() || StatusCodeOf(trailers) != absl::StatusCode::kOk) return false;
  FinishMalformed("a server", CutMessageError());
  return true;
}

void Call::UpdateFlowControl() {
  client_.SetPaused(!finished_ && (gate_closed() || MustPauseClient()));
  if (upstream_ != nullptr) upstream_->SetPaused(client_.backlogged());
}

Instant Call::deadline() const { return DeadlineOf(request_, started_at_); }

void Call::OnHeaders(Stream& /*stream*/, Headers headers, bool end) {
  if (end) {
    DropUpstream();
    OnResponseEnd(std::move(headers));
  } else {
    OnResponseHeaders(std::move(headers));
  }
}

void Call::OnData(Stream& stream, std::string_view data) {
  if (finished_) return;
  if (&stream != &client_) {
    OnResponseData(data);
    if (wind_down_) wind_down_->OnAnswer();
  } else if (gate_closed()) {
    wind_down_->Withhold(data);
    UpdateFlowControl();
  } else {
    OnRequestData(data);
  }
}

void Call::OnEnd(Stream& stream) {
  if (finished_) return;
  if (&stream == &client_) {
    if (wind_down_) wind_down_->OpenGate();
    if (!finished_) OnRequestEnd();
  } else {
    OnHeaders(stream, {}, true);
  }
}

void Call::OnDrained(Stream& /*stream*/) { UpdateFlowControl(); }

void Call::OnLost(const StreamLoss& loss) {
  upstream_ = nullptr;
  UpdateFlowControl();
  OnUpstreamLost(loss);
}

}  // namespace sidecar
