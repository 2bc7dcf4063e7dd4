#include "proxy/transport/stream.h"

#include <nghttp2/nghttp2.h>

#include "proxy/transport/connection.h"

namespace sidecar {

void Stream::Respond(const Headers& headers, bool end) {
  responded_ = true;
  ending_ = end;
  connection_.SubmitResponse(*this, headers, end);
}

void Stream::Send(const Bytes& data) {
  if (ending_) return;
  outgoing_.Append(data);
  backlogged_ |= outgoing_.size() >= kStreamBacklogBytes;
  Wake();
}

void Stream::End(Headers trailers) {
  if (std::exchange(ending_, true)) return;
  trailers_ = std::move(trailers);
  Wake();
}

void Stream::Refuse() { Reset(NGHTTP2_REFUSED_STREAM); }

void Stream::Shed() { Reset(NGHTTP2_ENHANCE_YOUR_CALM); }

void Stream::ResetLike(const StreamLoss& loss) {
  const bool refusal = loss.reset_code == NGHTTP2_REFUSED_STREAM;
  final_reset_ = refusal ? uint32_t{NGHTTP2_INTERNAL_ERROR} : loss.reset_code;
  Wake();
}

void Stream::Nudge() const { connection_.Nudge(); }

bool Stream::LosesPackets() const { return connection_.LosesPackets(); }

void Stream::BreakConnection() {
  connection_.broken_ = true;
  connection_.ScheduleFlush();
}

void Stream::Release() {
  handler_ = nullptr;
  if (!end_sent_ || !end_received_) Reset(NGHTTP2_CANCEL);
}

void Stream::SetPaused(bool paused) {
  paused_ = paused;
  if (paused || ungranted_ == 0) return;
  nghttp2_session_consume_stream(connection_.session(), id_, std::exchange(ungranted_, 0));
  connection_.ScheduleFlush();
}

void Stream::Reset(uint32_t error_code) {
  // An END_STREAM that slipped out ahead of the reset would pass a cut request off as whole.
  outgoing_ = {};
  ending_ = false;
  nghttp2_submit_rst_stream(connection_.session(), NGHTTP2_FLAG_NONE, id_, error_code);
  connection_.ScheduleFlush();
}

void Stream::Wake() {
  if (std::exchange(starved_, false)) nghttp2_session_resume_data(connection_.session(), id_);
  connection_.ScheduleFlush();
}

}  // namespace sidecar
