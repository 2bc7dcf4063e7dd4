#include "proxy/transport/tunnel.h"

#include "proxy/log.h"

namespace sidecar {
namespace {

// Closing a socket with unread input would reset it, and destroy the answer on its way. So once the
// server has finished, the client is given this long to close first.
constexpr Duration kLinger = 5s;

// The bytes are not read, so a response is taken to be whole once the server has paused this long.
constexpr Duration kQuiet = 1s;

}  // namespace

Tunnel::Tunnel(Loop& loop, std::unique_ptr<Socket> client, std::string_view first_bytes,
               Task on_closed)
    : loop_(loop), on_closed_(std::move(on_closed)), client_{.socket = std::move(client)} {
  server_.unwritten.Append(first_bytes);
  Watch(client_, server_);
  client_.socket->SetReading(false);
}

void Tunnel::Connect(const Address& server, Apology apology) {
  dialer_.emplace(
      loop_, server, Protocol::kHttp1, 0s,
      [this, server, apology](absl::StatusOr<std::unique_ptr<Socket>> socket) {
        if (!socket.ok()) {
          Refuse(apology(server.ToString() + " cannot be reached: " + MessageOf(socket.status())));
          return;
        }
        server_.socket = *std::move(socket);
        Watch(server_, client_);
        Write(client_, server_);
      });
}

void Tunnel::Refuse(std::string_view last_words) {
  client_.unwritten.Append(last_words);
  server_.read_all = true;
  client_.socket->SetReading(true);
  Write(server_, client_);
}

bool Tunnel::IsQuiet() const { return answered_at_ <= loop_.Now() - kQuiet && client_.written(); }

void Tunnel::CloseWhenQuiet() {
  if (IsQuiet()) {
    Close();
  } else {
    quiet_.FireIn(kQuiet / 4);
  }
}

void Tunnel::Watch(End& end, End& other) {
  end.socket->Watch([this, &end, &other] { Read(end, other); },
                    [this, &end, &other] { Write(other, end); });
}

void Tunnel::Read(End& from, End& to) {
  const absl::StatusOr<std::string_view> input = from.socket->Read();
  if (input.ok()) {
    if (!to.socket) return;  // A refused client is only heard out.
    to.unwritten.Append(*input);
    if (!input->empty()) answered_at_ = &from == &server_ ? loop_.Now() : kNever;
  } else if (absl::IsOutOfRange(input.status()) && to.socket) {
    from.read_all = true;
  } else {
    Close();
    return;
  }
  Write(from, to);
}

void Tunnel::Write(End& from, End& to) {
  if (closed_) return;
  if (!to.socket->Write(to.unwritten).ok()) {
    Close();
    return;
  }
  if (from.socket) from.socket->SetReading(to.written() && !from.read_all);
  if (!from.read_all || !to.written()) return;
  to.socket->ShutDownWriting();
  if (to.read_all && from.written()) {
    Close();
  } else if (&to == &client_) {
    linger_.FireIn(kLinger);
  }
}

void Tunnel::Close() {
  if (std::exchange(closed_, true)) return;
  client_.socket->Close();
  if (server_.socket) server_.socket->Close();
  on_closed_();
}

}  // namespace sidecar
