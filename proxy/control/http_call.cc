#include "proxy/control/http_call.h"

#include <functional>

#include "proxy/log.h"

namespace sidecar {

// In HTTP/1.0, a body is never chunked, and ends with the connection.
HttpCall::HttpCall(Loop& loop, const Address& server, std::string_view path, std::string_view body,
                   OnDone on_done)
    : loop_(loop),
      on_done_(std::move(on_done)),
      dialer_(loop, server, Protocol::kHttp1, 0s, std::bind_front(&HttpCall::OnConnected, this)) {
  request_.Append(
      fmt::format("{} {} HTTP/1.0\r\nHost: {}\r\nX-Caller-ID: tikv-sidecar\r\nContent-Type: "
                  "application/json\r\n"
                  "Content-Length: {}\r\n\r\n{}",
                  body.empty() ? "GET" : "POST", path, server.ToString(), body.size(), body));
  timeout_.FireIn(3s);
}

void HttpCall::OnConnected(absl::StatusOr<std::unique_ptr<Socket>> socket) {
  if (!socket.ok() || !on_done_) {
    Finish(socket.ok() ? absl::CancelledError() : socket.status());
    return;
  }
  socket_ = *std::move(socket);
  socket_->Watch([this] { Read(); }, [this] { Write(); });
  Write();
}

void HttpCall::Write() {
  if (const absl::Status status = socket_->Write(request_); !status.ok()) Finish(status);
}

void HttpCall::Read() {
  const absl::StatusOr<std::string_view> input = socket_->Read();
  if (input.ok()) {
    if (response_.append(*input).size() > kMaxHttpAnswerBytes)
      Finish(absl::ResourceExhaustedError(
          fmt::format("its answer is over the limit of {} bytes", kMaxHttpAnswerBytes)));
    return;
  }
  constexpr std::string_view kEndOfHeaders = "\r\n\r\n";
  const size_t end = response_.find(kEndOfHeaders);
  if (!absl::IsOutOfRange(input.status()) || end == std::string::npos) {
    Finish(absl::UnavailableError(input.status().message()));
    return;
  }
  const std::string code = response_.substr(response_.find(' ') + 1, 3);
  const std::string body = response_.substr(end + kEndOfHeaders.size());
  if (code == "200") {
    Finish(body);
  } else {
    Finish(absl::Status(code == "404" ? absl::StatusCode::kNotFound : absl::StatusCode::kUnknown,
                        Printable(code + " " + body)));
  }
}

void HttpCall::Finish(absl::StatusOr<std::string> result) {
  if (socket_) socket_->Close();
  if (!on_done_) return;
  loop_.Post([on_done = std::exchange(on_done_, nullptr), result = std::move(result)]() mutable {
    on_done(std::move(result));
  });
}

}  // namespace sidecar
