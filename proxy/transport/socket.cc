#include "proxy/transport/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>

#include "proto/address.h"

namespace sidecar {
namespace {

constexpr size_t kMaxVectors = 128;

void SetOption(const Fd& fd, int level, int option, int value) {
  setsockopt(fd.get(), level, option, &value, sizeof value);
}

bool ShouldRetry(int error) { return error == EAGAIN || error == EINTR; }

}  // namespace

Socket::Socket(Loop& loop, Fd fd)
    : loop_(loop),
      fd_(std::move(fd)),
      read_event_(event_new(
          loop.base(), fd_.get(), EV_READ | EV_PERSIST,
          [](evutil_socket_t, int16_t, void* self) {
            (*static_cast<Socket*>(self)->on_readable_)();
          },
          this)),
      write_event_(event_new(
          loop.base(), fd_.get(), EV_WRITE,
          [](evutil_socket_t, int16_t, void* self) {
            auto& socket = *static_cast<Socket*>(self);
            socket.blocked_ = false;
            socket.on_writable_();
          },
          this)) {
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
  const std::span<char> buffer = loop_.read_buffer();
  const ssize_t count = recv(fd_.get(), buffer.data(), buffer.size(), 0);
  if (count > 0) return std::string_view(buffer.data(), static_cast<size_t>(count));
  if (count == 0) return absl::OutOfRangeError("the connection was closed");
  if (ShouldRetry(errno)) return std::string_view();
  return absl::UnavailableError(ErrorText(errno));
}

absl::Status Socket::Write(ByteQueue& queue) {
  while (!queue.empty() && !blocked_) {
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
    } else {
      return absl::UnavailableError(ErrorText(errno));
    }
  }
  return absl::OkStatus();
}

void Socket::SetReading(bool reading) {
  if (reading && fd_.valid()) {
    event_add(read_event_.get(), nullptr);
  } else {
    event_del(read_event_.get());
  }
}

void Socket::ShutDownWriting() { shutdown(fd_.get(), SHUT_WR); }

void Socket::Close() {
  event_del(read_event_.get());
  event_del(write_event_.get());
  fd_ = Fd();
}

std::string Socket::PeerName() const {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getpeername(fd_.get(), address, &size) != 0 ||
      getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return "a peer that has left";
  }
  return Address{host.data(), ParsePort(port.data()).value_or(0)}.ToString();
}

}  // namespace sidecar
