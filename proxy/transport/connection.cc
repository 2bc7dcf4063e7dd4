#include "proxy/transport/connection.h"

#include <array>

#include "proxy/log.h"
#include "proxy/transport/connection_callbacks.h"

namespace sidecar {
namespace {

constexpr int32_t kConnectionWindowBytes = 1 << 30;
constexpr uint32_t kUsualStreamLimit = 1024;  // TiKV's default.
constexpr Duration kServerHandshakeTimeout = 5s;
constexpr Duration kClientHandshakeTimeout = 20s;

// client-go's own keepalive, so a sent write is given as long as it would be given directly. PD
// allows no pings more often than every 5 s, and none without an open stream.
constexpr Duration kPingAfter = 10s;
constexpr Duration kPingAnswerTimeout = 3s;

constexpr Duration kNudgePause = 50ms;
constexpr Duration kLossMemory = 30s;

// For each of the client's two turns in a drain.
constexpr Duration kFarewellPatience = 1s;

// A batched request fails without a text, so only the log can give the cause.
void WarnOfShortage(std::string_view server, const absl::Status& failure) {
  static ThrottledWarning warning;
  warning.Log(fmt::format("{}: {}", server, MessageOf(failure)));
}

}  // namespace

Connection::Connection(Loop& loop, Owner& owner, std::unique_ptr<Socket> accepted)
    : loop_(loop), owner_(owner) {
  StartSession(kStreamWindowBytes);
  Attach(std::move(accepted));
}

Connection::Connection(Loop& loop, Owner& owner, const Address& server, Duration delay,
                       uint32_t stream_window)
    : loop_(loop), owner_(owner), authority_(server.ToString()) {
  StartSession(stream_window);
  dialer_.emplace(loop, server, Protocol::kHttp2, delay,
                  [this](absl::StatusOr<std::unique_ptr<Socket>> socket) {
                    if (closed_) return;
                    if (socket.ok()) {
                      Attach(*std::move(socket));
                    } else {
                      own_shortage_ = absl::IsResourceExhausted(socket.status());
                      if (own_shortage_) WarnOfShortage(authority_, socket.status());
                      Close(MessageOf(socket.status()));
                    }
                  });
}

Stream* Connection::Open(const Headers& request, StreamHandler& handler) {
  if (!TakesStreams()) return nullptr;
  // Streams that are cancelled while they queue for the server's limit stay until their turn.
  if (streams_.size() >= size_t{2} * kMaxStreamsPerConnection) return nullptr;
  auto stream = std::make_unique<Stream>(*this, 0);
  const auto headers =
      Callbacks::ListOf(request, authority_, loop_.network()->credentials ? "https" : "http");
  const nghttp2_data_provider body = Callbacks::BodyOf(*stream);
  const int32_t id =
      nghttp2_submit_request(session(), nullptr, headers.data(), headers.size(), &body, nullptr);
  if (id < 0) return nullptr;
  stream->id_ = id;
  stream->handler_ = &handler;
  ScheduleFlush();
  return streams_.emplace(id, std::move(stream)).first->second.get();
}

bool Connection::IsFull() {
  const uint32_t limit = established_ ? nghttp2_session_get_remote_settings(
                                            session(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS)
                                      : kUsualStreamLimit;
  return !streams_.empty() && streams_.size() >= limit;
}

uint32_t Connection::PeerWindow() {
  return nghttp2_session_get_remote_settings(session(), NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE);
}

// The first GOAWAY refuses nothing. Once the ping behind it is answered, no stream is on its way.
void Connection::Drain() {
  if (farewell_ != Farewell::kNotBegun) return;
  farewell_ = Farewell::kAnnounced;
  nghttp2_submit_shutdown_notice(session());
  liveness_.FireIn(kFarewellPatience);
  ScheduleFlush();
}

void Connection::ForEachHandler(absl::FunctionRef<void(StreamHandler&)> visit) {
  for (const auto& [id, stream] : streams_) {
    if (stream->handler_ != nullptr) visit(*stream->handler_);
  }
}

void Connection::RefuseNewStreams() {
  farewell_ = Farewell::kFinal;
  nghttp2_submit_goaway(session(), NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(session()), NGHTTP2_NO_ERROR,
                        nullptr, 0);
  ScheduleFlush();
}

// Closing a socket with unread input would reset it, and could destroy the last replies.
void Connection::Linger() {
  farewell_ = Farewell::kLingering;
  socket_->ShutDownWriting();
  liveness_.FireIn(kFarewellPatience);
}

bool Connection::LosesPackets() {
  const Instant now = loop_.Now();
  if (!closed_ && established_ && now >= counted_at_ + kNudgePause) {
    counted_at_ = now;
    const uint32_t retransmissions = socket_->Retransmissions();
    if (std::exchange(retransmissions_, retransmissions) != retransmissions)
      lossy_until_ = now + kLossMemory;
  }
  return now < lossy_until_;
}

void Connection::Nudge() {
  const Instant now = loop_.Now();
  if (closed_ || now < std::max(last_heard_, nudged_at_) + kNudgePause || !LosesPackets()) return;
  nudged_at_ = now;
  nghttp2_submit_ping(session(), NGHTTP2_FLAG_NONE, nullptr);
  ScheduleFlush();
}

void Connection::CloseWhenIdle() {
  close_when_idle_ = true;
  ScheduleFlush();
}

void Connection::Close(std::string_view cause) {
  if (std::exchange(closed_, true)) return;
  if (socket_) socket_->Close();
  liveness_.Cancel();
  // A handler that hears of its own loss may release other streams here, so all outlive the news.
  const auto streams = std::exchange(streams_, {});
  if (dialled()) {
    for (const auto& [id, stream] : streams) {
      if (StreamHandler* handler = std::exchange(stream->handler_, nullptr)) {
        handler->OnLost({.cause = fmt::format("{}: {}", authority_, cause),
                         .connection_failed = true,
                         .unprocessed = !stream->left_host_,
                         .own_shortage = own_shortage_});
      }
    }
  }
  owner_.OnClosed(*this);
}

void Connection::StartSession(uint32_t stream_window) {
  nghttp2_session* session = nullptr;
  const auto create = dialled() ? nghttp2_session_client_new2 : nghttp2_session_server_new2;
  if (create(&session, Callbacks::Table(), this, Callbacks::Options()) != 0) throw std::bad_alloc();
  session_.reset(session);

  const std::array<nghttp2_settings_entry, 2> settings = {{
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, stream_window},
      dialled() ? nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}
                : nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
                                         kMaxStreamsPerConnection},
  }};
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, kConnectionWindowBytes);
  Serialize();
}

void Connection::Attach(std::unique_ptr<Socket> socket) {
  socket_ = std::move(socket);
  socket_->Watch([this] { OnReadable(); }, [this] { ScheduleFlush(); });
  liveness_.FireIn(dialled() ? kServerHandshakeTimeout : kClientHandshakeTimeout);
  ScheduleFlush();
}

void Connection::OnReadable() {
  if (!socket_) return;
  const absl::StatusOr<std::string_view> input = socket_->Read();
  if (!input.ok()) {
    Close(MessageOf(input.status()));
    return;
  }
  if (dialled()) {
    last_heard_ = loop_.Now();
    pinged_ = false;
  }
  if (farewell_ != Farewell::kLingering) Receive(*input);
}

void Connection::Receive(std::string_view input) {
  const BufferAccount::Scope scope(claim_.account());
  const ssize_t result = nghttp2_session_mem_recv(
      session(), reinterpret_cast<const uint8_t*>(input.data()), input.size());
  if (result < 0) {
    WarnMalformed(nghttp2_strerror(static_cast<int>(result)));
    Close(nghttp2_strerror(static_cast<int>(result)));
  } else if (nghttp2_session_get_outbound_queue_size(session()) > kMaxUnsentFrames) {
    // The headers of a cancelled call stay queued, so the limit on streams does not bound them.
    const std::string cause = fmt::format("over the limit of {} unread frames", kMaxUnsentFrames);
    WarnMalformed(cause);
    Close(cause);
  } else {
    ScheduleFlush();
  }
}

void Connection::Flush() {
  if (closed_ || farewell_ == Farewell::kLingering) return;
  const BufferAccount::Scope scope(claim_.account());
  for (bool more = true; more && socket_ && !socket_->blocked();) {
    // Requests wait for the server's SETTINGS, so that those which a mute server was meant to get
    // are known not to have been sent.
    const bool must_wait = dialled() && !established_ && nghttp2_session_want_read(session()) != 0;
    more = !must_wait && Serialize();
    if (const absl::Status written = socket_->Write(outgoing_); !written.ok()) {
      // The peer's last words, such as a reply or a GOAWAY, may still be unread.
      OnReadable();
      Close(MessageOf(written));
      return;
    }
  }
  const bool over = nghttp2_session_want_read(session()) == 0 &&
                    nghttp2_session_want_write(session()) == 0 && outgoing_.empty() &&
                    !(socket_ && socket_->blocked());
  if (!protocol_error_.empty()) {
    Close("malformed HTTP/2: " + protocol_error_);
  } else if (over && farewell_ == Farewell::kFinal) {
    Linger();
  } else if (broken_ || over || (close_when_idle_ && streams_.empty())) {
    Close("the connection was shut down");
  }
}

// True if it stopped only because a batch is full.
bool Connection::Serialize() {
  while (outgoing_.size() < kWriteBatchBytes) {
    const uint8_t* data = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session(), &data);
    if (size < 0) protocol_error_ = nghttp2_strerror(static_cast<int>(size));
    if (size <= 0) break;
    outgoing_.Append(AsText(data, static_cast<size_t>(size)));
  }
  return protocol_error_.empty() && outgoing_.size() >= kWriteBatchBytes;
}

void Connection::CheckLiveness() {
  if (farewell_ == Farewell::kLingering) {
    Close("the connection was shut down");
  } else if (!established_) {
    Close("no HTTP/2 handshake in time");
  } else if (farewell_ == Farewell::kAnnounced) {
    RefuseNewStreams();
  } else if (pinged_) {
    Close("no answer to a ping");
  } else if (dialled() && streams_.empty()) {
    liveness_.FireIn(kPingAfter);
  } else if (dialled() && loop_.Now() < last_heard_ + kPingAfter) {
    liveness_.FireAt(last_heard_ + kPingAfter);
  } else if (dialled()) {
    pinged_ = true;
    nghttp2_submit_ping(session(), NGHTTP2_FLAG_NONE, nullptr);
    ScheduleFlush();
    liveness_.FireIn(kPingAnswerTimeout);
  }
}

void Connection::WarnMalformed(std::string_view detail) const {
  if (peer_leaving_) return;
  static ThrottledWarning warning;
  warning.Log(fmt::format("malformed HTTP/2 from {}: {}", PeerName(), detail));
}

Stream* Connection::Find(int32_t id) {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second.get();
}

void Connection::OnHeadersReceived(Stream& stream, const nghttp2_frame& frame) {
  Headers headers = std::exchange(incoming_headers_, {});
  if (dialled()) {
    const bool interim = !headers.empty() && (*headers.begin()).name == ":status" &&
                         (*headers.begin()).value.starts_with('1');
    stream.responded_ = true;
    if (stream.handler_ != nullptr && !interim) {
      stream.handler_->OnHeaders(stream, std::move(headers), stream.end_received_);
    }
    return;
  }
  if (frame.headers.cat == NGHTTP2_HCAT_REQUEST) {
    // nghttp2 takes new streams until the GOAWAY has left, which will say that it did not.
    if (farewell_ >= Farewell::kFinal) {
      stream.Refuse();
      return;
    }
    if (BuffersAreFull(kIdleCallBytes + headers.bytes())) {
      static ThrottledWarning warning;
      warning.Log(fmt::format("refused a call from {}: {}", PeerName(), BuffersAreFullText()));
      stream.Shed();
      return;
    }
    stream.claim_.Resize(kIdleCallBytes + headers.bytes());
    stream.owned_handler_ = owner_.OnRequest(stream, std::move(headers));
    stream.handler_ = stream.owned_handler_.get();
  }
  if (stream.end_received_ && stream.handler_ != nullptr) stream.handler_->OnEnd(stream);
}

void Connection::OnStreamClosed(int32_t id, uint32_t error_code) {
  const auto node = streams_.extract(id);
  if (!node || !dialled()) return;
  const Stream& stream = *node.mapped();
  if (stream.handler_ == nullptr) return;
  stream.handler_->OnLost({
      .cause = fmt::format("{}: the stream was reset with {}", authority_,
                           nghttp2_http2_strerror(error_code)),
      .unprocessed =
          !stream.left_host_ || (error_code == NGHTTP2_REFUSED_STREAM && !stream.responded_),
      .reset_code = error_code,
  });
}

// nghttp2 would fail them only when the server's limit has room, which endless streams never leave.
void Connection::FailQueuedStreams() {
  for (const auto& [id, stream] : streams_) {
    if (stream->handler_ == nullptr || stream->left_host_ ||
        nghttp2_session_find_stream(session(), id) != nullptr) {
      continue;
    }
    stream->outgoing_ = {};
    std::exchange(stream->handler_, nullptr)
        ->OnLost({.cause = authority_ + ": the server is going away", .unprocessed = true});
  }
}

void Connection::SubmitResponse(Stream& stream, const Headers& headers, bool end) {
  const auto list = Callbacks::ListOf(headers);
  const nghttp2_data_provider body = Callbacks::BodyOf(stream);
  nghttp2_submit_response(session(), stream.id_, list.data(), list.size(), end ? nullptr : &body);
  ScheduleFlush();
}

}  // namespace sidecar
