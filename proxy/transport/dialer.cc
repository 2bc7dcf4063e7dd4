#include "proxy/transport/dialer.h"

#include <event2/dns.h>
#include <fmt/format.h>
#include <sys/socket.h>

namespace sidecar {
namespace {

// Per address. It lets the kernel repeat a lost SYN twice.
constexpr timeval kConnectTimeout{.tv_sec = 4, .tv_usec = 0};

}  // namespace

Dialer::Dialer(Loop& loop, Address address, Protocol protocol, Duration delay, OnDone on_done)
    : loop_(loop),
      advertised_(std::move(address)),
      address_(loop.network()->address_map.Apply(advertised_)),
      protocol_(protocol),
      on_done_(std::move(on_done)),
      start_(loop, [this] { Resolve(); }) {
  start_.FireIn(delay);
}

void Dialer::Resolve() {
  const std::string port = std::to_string(address_.port);
  evutil_addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_protocol = IPPROTO_TCP;
  hints.ai_flags = EVUTIL_AI_NUMERICHOST;
  evutil_addrinfo* numeric = nullptr;
  if (evutil_getaddrinfo(address_.host.c_str(), port.c_str(), &hints, &numeric) == 0) {
    OnResolved(0, numeric);
    return;
  }

  // libevent would otherwise answer from the hosts file as it was at the first lookup.
  evdns_base_clear_host_addresses(loop_.dns());
  evdns_base_load_hosts(loop_.dns(), "/etc/hosts");
  hints.ai_flags = 0;
  using Waiter = std::weak_ptr<Dialer*>;
  evdns_getaddrinfo(
      loop_.dns(), address_.host.c_str(), port.c_str(), &hints,
      [](int error, evutil_addrinfo* addresses, void* argument) {
        const std::unique_ptr<Waiter> waiter(static_cast<Waiter*>(argument));
        if (const auto self = waiter->lock()) {
          (*self)->OnResolved(error, addresses);
        } else if (addresses != nullptr) {
          evutil_freeaddrinfo(addresses);
        }
      },
      std::make_unique<Waiter>(self_).release());
}

void Dialer::OnResolved(int error, evutil_addrinfo* addresses) {
  addresses_.reset(addresses);
  next_ = addresses;
  if (error == 0) {
    TryNext();
    return;
  }
  Fail("resolve", evutil_gai_strerror(error));
}

void Dialer::TryNext() {
  while (next_ != nullptr) {
    const evutil_addrinfo& peer = *std::exchange(next_, next_->ai_next);
    fd_ = Fd(socket(peer.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!fd_.valid() ||
        (connect(fd_.get(), peer.ai_addr, peer.ai_addrlen) != 0 && errno != EINPROGRESS)) {
      last_error_ = errno;
      continue;
    }
    connected_.reset(event_new(
        loop_.base(), fd_.get(), EV_WRITE,
        [](evutil_socket_t, int16_t what, void* self) {
          static_cast<Dialer*>(self)->OnConnectEnded(what == EV_TIMEOUT);
        },
        this));
    event_add(connected_.get(), &kConnectTimeout);
    return;
  }
  Fail("connect", ErrorText(last_error_));
}

void Dialer::OnConnectEnded(bool timed_out) {
  connected_.reset();
  last_error_ = ETIMEDOUT;
  socklen_t size = sizeof last_error_;
  if (!timed_out) getsockopt(fd_.get(), SOL_SOCKET, SO_ERROR, &last_error_, &size);
  if (last_error_ == 0) {
    on_done_(std::make_unique<Socket>(loop_, std::move(fd_), advertised_.host, protocol_));
  } else {
    TryNext();
  }
}

void Dialer::Fail(std::string_view step, std::string_view cause) {
  const std::string mapped =
      address_ == advertised_ ? "" : " (mapped to " + address_.ToString() + ")";
  on_done_(absl::UnavailableError(fmt::format("cannot {}{}: {}", step, mapped, cause)));
}

}  // namespace sidecar
