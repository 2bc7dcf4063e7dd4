#include "proxy/transport/dialer.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include "proxy/log.h"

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
  absl::StatusOr<std::shared_ptr<const NameLookup>> lookup = NameLookup::Start(address_);
  if (!lookup.ok()) {
    Fail("resolve", lookup.status());
    return;
  }
  lookup_ = *std::move(lookup);
  if (lookup_->done().valid()) {
    resolved_.emplace(loop_, lookup_->done().get(), [this] { OnResolved(); });
  } else {
    OnResolved();
  }
}

void Dialer::OnResolved() {
  resolved_.reset();
  if (const absl::StatusOr<const addrinfo*> addresses = lookup_->result(); addresses.ok()) {
    next_ = *addresses;
    TryNext();
  } else {
    Fail("resolve", addresses.status());
  }
}

void Dialer::TryNext() {
  while (next_ != nullptr) {
    const addrinfo& peer = *std::exchange(next_, next_->ai_next);
    fd_ = Fd(socket(peer.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!fd_.valid() ||
        (connect(fd_.get(), peer.ai_addr, peer.ai_addrlen) != 0 && errno != EINPROGRESS)) {
      last_error_ = errno;
      continue;
    }
    awaited_.reset(event_new(
        loop_.base(), fd_.get(), EV_WRITE,
        [](evutil_socket_t, int16_t what, void* self) {
          static_cast<Dialer*>(self)->OnConnectEnded(what == EV_TIMEOUT);
        },
        this));
    event_add(awaited_.get(), &kConnectTimeout);
    return;
  }
  Fail("connect", StatusOfDial(last_error_));
}

void Dialer::OnConnectEnded(bool timed_out) {
  awaited_.reset();
  last_error_ = ETIMEDOUT;
  socklen_t size = sizeof last_error_;
  if (!timed_out) getsockopt(fd_.get(), SOL_SOCKET, SO_ERROR, &last_error_, &size);
  if (last_error_ == 0) {
    lookup_.reset();  // It holds a descriptor.
    on_done_(std::make_unique<Socket>(loop_, std::move(fd_), advertised_.host, protocol_));
  } else {
    TryNext();
  }
}

void Dialer::Fail(std::string_view step, const absl::Status& cause) {
  const std::string mapped =
      address_ == advertised_ ? "" : " (mapped to " + address_.ToString() + ")";
  on_done_(
      absl::Status(cause.code(), fmt::format("cannot {}{}: {}", step, mapped, MessageOf(cause))));
}

}  // namespace sidecar
