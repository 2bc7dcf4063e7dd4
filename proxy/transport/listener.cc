#include "proxy/transport/listener.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>

#include "proxy/log.h"
#include "proxy/transport/socket_address.h"

namespace sidecar {
namespace {

constexpr int kAcceptsPerTurn = 64;
constexpr Duration kPauseAfterError = 100ms;

bool IsListening(const Fd& socket) {
  int listening = 0;
  socklen_t size = sizeof listening;
  return getsockopt(socket.get(), SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) == 0 &&
         listening != 0;
}

// Some are kept for the connections that are open, for probes and for the admin address. The
// kernel hands out the lowest free number.
bool HasDescriptorsToSpare(const Fd& any) {
  const Fd lowest(fcntl(any.get(), F_DUPFD_CLOEXEC, 0));
  const int64_t limit = DescriptorLimit();
  return lowest.valid() && lowest.get() < limit - std::min<int64_t>(limit / 4, 1024);
}

}  // namespace

absl::StatusOr<Fd> Listen(const Address& address) {
  const std::string failure = "cannot listen on " + address.ToString() + ": ";
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV | AI_PASSIVE;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found) !=
      0) {
    return absl::InvalidArgumentError(failure + "the host is not an IP address");
  }
  const std::unique_ptr<addrinfo, FreeWith<freeaddrinfo>> local(found);

  Fd fd(socket(local->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (fd.valid() && setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
      bind(fd.get(), local->ai_addr, local->ai_addrlen) == 0 && listen(fd.get(), SOMAXCONN) == 0) {
    return fd;
  }
  const int error = errno;
  const auto code =
      error == EADDRINUSE ? absl::StatusCode::kAlreadyExists : absl::StatusCode::kUnavailable;
  return absl::Status(code, failure + ErrorText(error));
}

void StopListening(int listening) { shutdown(listening, SHUT_RDWR); }

InheritedSockets::InheritedSockets(std::vector<Fd> sockets) {
  for (Fd& listening : sockets) {
    const std::optional<Address> address = LocalAddressOf(listening.get());
    if (address && IsListening(listening)) by_address_[address->ToString()] = std::move(listening);
  }
}

absl::StatusOr<Fd> InheritedSockets::TakeOrListen(const Address& address) {
  if (auto found = by_address_.extract(address.ToString())) return std::move(found.mapped());
  return Listen(address);
}

Listener::Listener(Loop& loop, Fd listening, OnAccepted on_accepted)
    : fd_(std::move(listening)),
      on_accepted_(std::move(on_accepted)),
      event_(event_new(
          loop.base(), fd_.get(), EV_READ | EV_PERSIST,
          [](evutil_socket_t, int16_t, void* self) { static_cast<Listener*>(self)->Accept(); },
          this)),
      resume_(loop, [this] { event_add(event_.get(), nullptr); }) {
  event_add(event_.get(), nullptr);
}

void Listener::Accept() {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    const bool has_room = HasDescriptorsToSpare(fd_);
    if (!has_room) errno = EMFILE;
    Fd fd(has_room ? accept4(fd_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1);
    if (fd.valid()) {
      on_accepted_(std::move(fd));
      continue;
    }
    if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return;
    // The connection stays in the backlog, and would spin the loop.
    static ThrottledWarning warning;
    warning.Log("cannot accept a connection: " + ErrorText(errno));
    event_del(event_.get());
    resume_.FireIn(kPauseAfterError);
    return;
  }
}

}  // namespace sidecar
