#include "proxy/transport/connection_callbacks.h"

#include <dlfcn.h>

#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr size_t kFrameHeaderBytes = 9;

Connection& Self(void* self) { return *static_cast<Connection*>(self); }

uint8_t* AsOctets(std::string_view text) {
  return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));  // nghttp2 copies it.
}

bool Carries(const nghttp2_frame& frame, nghttp2_flag flag) { return (frame.hd.flags & flag) != 0; }

bool EndsStream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         Carries(frame, NGHTTP2_FLAG_END_STREAM);
}

// nghttp2 gains limits from release to release, each with a function to set it. The library that
// runs may be newer than the one that was built against, so they are looked up here.
template <typename... Values>
void RaiseLimit(nghttp2_option* options, const char* setter, Values... values) {
  if (void* found = dlsym(RTLD_DEFAULT, setter)) {
    reinterpret_cast<void (*)(nghttp2_option*, Values...)>(found)(options, values...);
  }
}

}  // namespace

const nghttp2_session_callbacks* Connection::Callbacks::Table() {
  static const nghttp2_session_callbacks* const kTable = [] {
    nghttp2_session_callbacks* table = nullptr;
    nghttp2_session_callbacks_new(&table);
    nghttp2_session_callbacks_set_on_begin_headers_callback(table, OnBeginHeaders);
    nghttp2_session_callbacks_set_on_header_callback(table, OnHeader);
    nghttp2_session_callbacks_set_on_frame_recv_callback(table, OnFrameReceived);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(table, OnInvalidFrame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, OnData);
    nghttp2_session_callbacks_set_on_frame_send_callback(table, OnFrameSent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(table, OnFrameNotSent);
    nghttp2_session_callbacks_set_on_stream_close_callback(table, OnStreamClosed);
    nghttp2_session_callbacks_set_send_data_callback(table, SendBody);
    return table;
  }();
  return kTable;
}

const nghttp2_option* Connection::Callbacks::Options() {
  static const nghttp2_option* const kOptions = [] {
    nghttp2_option* options = nullptr;
    nghttp2_option_new(&options);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    // A status message may end in a space, and must still pass.
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, 2 * kMaxHeaderBytes);
    RaiseLimit(options, "nghttp2_option_set_max_continuations", 2 * kMaxHeaderBytes / 16'384);
    // A client that cancels tens of thousands of calls at once is normal here. Each frame of a
    // reply that crosses its cancellation counts as a glitch.
    constexpr uint64_t kPlenty = 1'000'000;
    RaiseLimit(options, "nghttp2_option_set_stream_reset_rate_limit", kPlenty, kPlenty);
    RaiseLimit(options, "nghttp2_option_set_glitch_rate_limit", kPlenty, kPlenty);
    RaiseLimit(options, "nghttp2_option_set_max_outbound_queue_size", 2 * kMaxUnsentFrames);
    return options;
  }();
  return kOptions;
}

nghttp2_data_provider Connection::Callbacks::BodyOf(Stream& stream) {
  return {.source = {.ptr = &stream}, .read_callback = MeasureBody};
}

Connection::Callbacks::HeaderList Connection::Callbacks::ListOf(const Headers& headers,
                                                                std::string_view authority,
                                                                std::string_view scheme) {
  HeaderList list;
  for (Header header : headers) {
    if (!authority.empty() && header.name == ":authority") header.value = authority;
    if (!scheme.empty() && header.name == ":scheme") header.value = scheme;
    // Timeouts never repeat, and would push the headers that do out of HPACK's table.
    const bool unindexed = header.sensitive || header.name == "grpc-timeout";
    list.push_back({AsOctets(header.name), AsOctets(header.value), header.name.size(),
                    header.value.size(),
                    static_cast<uint8_t>(unindexed ? NGHTTP2_NV_FLAG_NO_INDEX : 0)});
  }
  return list;
}

int Connection::Callbacks::OnBeginHeaders(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                                          void* self) {
  Connection& connection = Self(self);
  connection.incoming_headers_ = {};
  if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
    const int32_t id = frame->hd.stream_id;
    connection.streams_.emplace(id, std::make_unique<Stream>(connection, id));
  }
  return 0;
}

int Connection::Callbacks::OnHeader(nghttp2_session* session, const nghttp2_frame* frame,
                                    const uint8_t* name, size_t name_size, const uint8_t* value,
                                    size_t value_size, uint8_t flags, void* self) {
  Connection& connection = Self(self);
  connection.incoming_headers_.Add({AsText(name, name_size), AsText(value, value_size),
                                    (flags & NGHTTP2_NV_FLAG_NO_INDEX) != 0});
  if (connection.incoming_headers_.bytes() <= kMaxHeaderBytes) return 0;
  connection.WarnMalformed(fmt::format("headers over the limit of {} bytes", kMaxHeaderBytes));
  nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                            NGHTTP2_ENHANCE_YOUR_CALM);
  return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

int Connection::Callbacks::OnFrameReceived(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                                           void* self) {
  Connection& connection = Self(self);
  if (frame->hd.type <= NGHTTP2_HEADERS) connection.last_request_at_ = connection.loop_.Now();
  if (frame->hd.type == NGHTTP2_SETTINGS) connection.established_ = true;
  if (frame->hd.type == NGHTTP2_GOAWAY && connection.dialled()) connection.FailQueuedStreams();
  if (frame->hd.type == NGHTTP2_PING && Carries(*frame, NGHTTP2_FLAG_ACK) &&
      connection.farewell_ == Farewell::kAnnounced) {
    connection.RefuseNewStreams();
  }
  if (frame->hd.type != NGHTTP2_HEADERS && !EndsStream(*frame)) return 0;

  Stream* stream = connection.Find(frame->hd.stream_id);
  if (stream == nullptr) return 0;
  stream->end_received_ = EndsStream(*frame);
  if (frame->hd.type == NGHTTP2_HEADERS) {
    connection.OnHeadersReceived(*stream, *frame);
  } else if (stream->handler_ != nullptr) {
    stream->handler_->OnEnd(*stream);
  }
  return 0;
}

int Connection::Callbacks::OnInvalidFrame(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                                          int error, void* self) {
  // A grpc-go client that closes names one of its own streams in its GOAWAY, and means no harm.
  if (frame->hd.type == NGHTTP2_GOAWAY) Self(self).peer_leaving_ = true;
  // These two are races that a correct peer can lose.
  if (error != NGHTTP2_ERR_STREAM_CLOSED && error != NGHTTP2_ERR_REFUSED_STREAM) {
    Self(self).WarnMalformed(nghttp2_strerror(error));
  }
  return 0;
}

int Connection::Callbacks::OnData(nghttp2_session* session, uint8_t /*flags*/, int32_t id,
                                  const uint8_t* data, size_t size, void* self) {
  Stream* stream = Self(self).Find(id);
  if (stream != nullptr && stream->handler_ != nullptr) {
    stream->handler_->OnData(*stream, AsText(data, size));
  }
  if (stream != nullptr && stream->paused_) {
    stream->ungranted_ += size;
    nghttp2_session_consume_connection(session, size);
  } else {
    nghttp2_session_consume(session, id, size);
  }
  return 0;
}

int Connection::Callbacks::OnFrameSent(nghttp2_session* session, const nghttp2_frame* frame,
                                       void* self) {
  Connection& connection = Self(self);
  // Submitted any sooner, the ping would overtake the GOAWAY.
  if (frame->hd.type == NGHTTP2_GOAWAY && connection.farewell_ == Farewell::kAnnounced) {
    nghttp2_submit_ping(session, NGHTTP2_FLAG_NONE, nullptr);
  }
  if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR) {
    connection.protocol_error_ =
        fmt::format("{} {}", nghttp2_http2_strerror(frame->goaway.error_code),
                    Printable(AsText(frame->goaway.opaque_data, frame->goaway.opaque_data_len)));
    connection.WarnMalformed(connection.protocol_error_);
  }
  if (frame->hd.type != NGHTTP2_HEADERS && !EndsStream(*frame)) return 0;

  Stream* stream = connection.Find(frame->hd.stream_id);
  if (stream == nullptr) return 0;
  stream->left_host_ = true;
  stream->end_sent_ = EndsStream(*frame);
  // A call ends with its response, whatever the client still had to say.
  if (stream->end_sent_ && !stream->end_received_ && !connection.dialled()) {
    nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, stream->id_, NGHTTP2_NO_ERROR);
  }
  return 0;
}

int Connection::Callbacks::OnFrameNotSent(nghttp2_session* session, const nghttp2_frame* frame,
                                          int error, void* self) {
  // nghttp2 closes the stream of a request that it cannot send, but would leave a client waiting.
  if (frame->hd.type == NGHTTP2_HEADERS && error == NGHTTP2_ERR_FRAME_SIZE_ERROR &&
      !Self(self).dialled()) {
    nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                              NGHTTP2_INTERNAL_ERROR);
  }
  return 0;
}

int Connection::Callbacks::OnStreamClosed(nghttp2_session* /*session*/, int32_t id,
                                          uint32_t error_code, void* self) {
  Self(self).OnStreamClosed(id, error_code);
  return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is nghttp2's.
ssize_t Connection::Callbacks::MeasureBody(nghttp2_session* session, int32_t id, uint8_t* /*copy*/,
                                           size_t room, uint32_t* flags,
                                           nghttp2_data_source* source, void* /*self*/) {
  Stream& stream = *static_cast<Stream*>(source->ptr);
  const size_t size = std::min(room, stream.outgoing_.size());
  if (size == 0 && !stream.ending_) {
    if (const std::optional<uint32_t> code = std::exchange(stream.final_reset_, std::nullopt)) {
      nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, *code);
    }
    stream.starved_ = true;
    return NGHTTP2_ERR_DEFERRED;
  }
  *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (stream.ending_ && size == stream.outgoing_.size()) {
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!stream.trailers_.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const HeaderList trailers = ListOf(stream.trailers_);
      nghttp2_submit_trailer(session, id, trailers.data(), trailers.size());
    }
  }
  return static_cast<ssize_t>(size);
}

int Connection::Callbacks::SendBody(nghttp2_session* /*session*/, nghttp2_frame* /*frame*/,
                                    const uint8_t* frame_header, size_t size,
                                    nghttp2_data_source* source, void* self) {
  ByteQueue& outgoing = Self(self).outgoing_;
  Stream& stream = *static_cast<Stream*>(source->ptr);
  outgoing.Append(AsText(frame_header, kFrameHeaderBytes));
  stream.outgoing_.MoveTo(outgoing, size);
  stream.stalled_ = false;
  if (stream.backlogged_ && stream.outgoing_.size() <= kStreamBacklogBytes / 2) {
    stream.backlogged_ = false;
    if (stream.handler_ != nullptr) stream.handler_->OnDrained(stream);
  }
  return outgoing.size() >= kWriteBatchBytes ? NGHTTP2_ERR_PAUSE : 0;
}

}  // namespace sidecar
