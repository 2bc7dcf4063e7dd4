#include "proxy/transport/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>

#include "proxy/log.h"
#include "proxy/tls/tls_session.h"
#include "proxy/transport/socket_address.h"
#include "proxy/transport/tallies.h"

namespace sidecar {
namespace {

constexpr size_t kMaxVectors = 128;

// client-go drops a connection whose data has gone unacknowledged for so long. Its own now ends at
// the sidecar, where that never happens.
constexpr int kUnacknowledgedLimitMs = 3000;

void SetOption(const Fd& fd, int level, int option, int value) {
  setsockopt(fd.get(), level, option, &value, sizeof value);
}

bool ShouldRetry(int error) { return error == EAGAIN || error == EINTR; }

}  // namespace

Socket::Socket(Loop& loop, Fd accepted) : loop_(loop), fd_(std::move(accepted)) {
  SetUp();
  const Credentials::Shared& credentials = loop.network()->credentials;
  if (credentials && credentials->for_listening() != nullptr) {
    tls_ = std::make_unique<TlsSession>(credentials);
    blocked_ = true;
  }
}

Socket::Socket(Loop& loop, Fd dialled, const std::string& host, Protocol protocol)
    : loop_(loop), fd_(std::move(dialled)), dialled_(true) {
  SetUp();
  if (protocol == Protocol::kHttp2)
    SetOption(fd_, IPPROTO_TCP, TCP_USER_TIMEOUT, kUnacknowledgedLimitMs);
  // With few packets on their way, a loss is no sign of congestion, so the wait need not double.
  SetOption(fd_, IPPROTO_TCP, TCP_THIN_LINEAR_TIMEOUTS, 1);
  ++tallies.upstream_connections;
  if (const Credentials::Shared& credentials = loop.network()->credentials) {
    tls_ = std::make_unique<TlsSession>(credentials, host, protocol == Protocol::kHttp2);
    blocked_ = true;
    Send(tls_->output()).IgnoreError();  // The first read will show it.
  }
}

Socket::~Socket() {
  if (dialled_) --tallies.upstream_connections;
}

void Socket::SetUp() {
  read_event_.reset(event_new(
      loop_.base(), fd_.get(), EV_READ | EV_PERSIST,
      [](evutil_socket_t, int16_t, void* self) { (*static_cast<Socket*>(self)->on_readable_)(); },
      this));
  write_event_.reset(event_new(
      loop_.base(), fd_.get(), EV_WRITE,
      [](evutil_socket_t, int16_t, void* self) { static_cast<Socket*>(self)->OnWritable(); },
      this));
  SetOption(fd_, IPPROTO_TCP, TCP_NODELAY, 1);
  // Frees idle connections to vanished peers, which HTTP/2 pings may not be used for.
  SetOption(fd_, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(fd_, IPPROTO_TCP, TCP_KEEPIDLE, 15);
  SetOption(fd_, IPPROTO_TCP, TCP_KEEPINTVL, 5);
  SetOption(fd_, IPPROTO_TCP, TCP_KEEPCNT, 3);
}

void Socket::Watch(Task on_readable, Task on_writable) {
  // The caller may be running inside the old callback.
  if (on_readable_) loop_.Retire(std::move(on_readable_));
  on_readable_ = std::make_shared<Task>(std::move(on_readable));
  on_writable_ = std::move(on_writable);
  SetReading(true);
}

absl::StatusOr<std::string_view> Socket::Read() {
  return tls_ ? ReadTls() : Receive(loop_.read_buffer());
}

absl::Status Socket::Write(ByteQueue& queue) {
  if (blocked_) return absl::OkStatus();
  return tls_ ? WriteTls(queue) : Send(queue);
}

absl::StatusOr<std::string_view> Socket::Receive(std::span<char> buffer) {
  const ssize_t count = recv(fd_.get(), buffer.data(), buffer.size(), 0);
  if (count > 0) return std::string_view(buffer.data(), static_cast<size_t>(count));
  if (count == 0) return absl::OutOfRangeError("the connection was closed");
  if (ShouldRetry(errno)) return std::string_view();
  return absl::UnavailableError(ErrorText(errno));
}

absl::Status Socket::Send(ByteQueue& queue) {
  while (!queue.empty()) {
    std::array<iovec, kMaxVectors> vectors;  // Filled by Peek.
    msghdr message{};
    message.msg_iov = vectors.data();
    message.msg_iovlen = queue.Peek(vectors);
    const ssize_t count = message.msg_iovlen == 1 ? send(fd_.get(), vectors[0].iov_base,
                                                         vectors[0].iov_len, MSG_NOSIGNAL)
                                                  : sendmsg(fd_.get(), &message, MSG_NOSIGNAL);
    if (count >= 0) {
      queue.Drop(static_cast<size_t>(count));
    } else if (ShouldRetry(errno)) {
      blocked_ = true;
      event_add(write_event_.get(), nullptr);
      break;
    } else {
      return absl::UnavailableError(ErrorText(errno));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> Socket::ReadTls() {
  if (!tls_->status().ok()) return tls_->status();
  absl::StatusOr<std::string_view> input = Receive(loop_.cipher_buffer());
  if (!input.ok()) return input;
  const bool was_established = tls_->established();
  const std::string_view plain = tls_->Decrypt(*input, loop_.read_buffer());
  Send(tls_->output()).IgnoreError();  // The next read will show it.

  if (!was_established && tls_->established()) event_active(write_event_.get(), EV_WRITE, 0);
  if (tls_->status().ok()) return plain;
  if (!absl::IsOutOfRange(tls_->status())) {
    static ThrottledWarning warning;
    warning.Log(fmt::format("{} {}: {}", dialled_ ? "server" : "client", PeerName(),
                            MessageOf(tls_->status())));
  }
  if (plain.empty()) return tls_->status();
  SetReading(true);
  return plain;
}

absl::Status Socket::WriteTls(ByteQueue& queue) {
  do {
    tls_->Encrypt(queue);
    // A peer that has said goodbye may still be listening.
    if (!tls_->status().ok() && !absl::IsOutOfRange(tls_->status())) return tls_->status();
    if (absl::Status status = Send(tls_->output()); !status.ok()) return status;
  } while (!queue.empty() && !blocked_);
  return absl::OkStatus();
}

void Socket::OnWritable() {
  blocked_ = tls_ && !tls_->established();
  if (tls_) Send(tls_->output()).IgnoreError();  // The next write will show it.
  if (!blocked_) on_writable_();
}

void Socket::SetReading(bool reading) {
  if (reading && fd_.valid()) {
    event_add(read_event_.get(), nullptr);
    // The end came with the last data, and the kernel may have nothing more to announce.
    if (tls_ && !tls_->status().ok()) event_active(read_event_.get(), EV_READ, 0);
  } else {
    event_del(read_event_.get());
  }
}

void Socket::ShutDownWriting() {
  if (tls_) {
    tls_->SayGoodbye();
    Send(tls_->output()).IgnoreError();
  }
  shutdown(fd_.get(), SHUT_WR);
}

void Socket::Close() {
  event_del(read_event_.get());
  event_del(write_event_.get());
  fd_ = Fd();
}

uint32_t Socket::Retransmissions() const {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(fd_.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return info.tcpi_total_retrans;
}

std::string Socket::PeerName() const {
  const std::optional<Address> peer = PeerAddressOf(fd_.get());
  return peer ? peer->ToString() : "a peer that has left";
}

}  // namespace sidecar
