// The sockets of the http1 target. They lead only to listeners of this process, on loopback.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <string>

#include "proxy/transport/listener.h"
#include "proxy/transport/socket_address.h"
#include "tests/fuzz/target.h"

namespace sidecar::fuzz {

// The far end of a connection: a client of the sidecar, or its PD.
class FarEnd {
 public:
  explicit FarEnd(Fd fd) : fd_(std::move(fd)) {
    Require(fd_.valid(), "the target has a socket");
    // Closing resets it. Otherwise a long run would leave every port of the host in TIME_WAIT.
    const linger reset{.l_onoff = 1, .l_linger = 0};
    setsockopt(fd_.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    const int on = 1;
    setsockopt(fd_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }

  static FarEnd ConnectedTo(const Fd& listening) {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    auto* const name = reinterpret_cast<sockaddr*>(&address);
    Fd fd(socket(AF_INET, SOCK_STREAM, 0));
    // libFuzzer's alarm interrupts a connect, even one that need not wait.
    Require(getsockname(listening.get(), name, &size) == 0 &&
                TEMP_FAILURE_RETRY(connect(fd.get(), name, size)) == 0,
            "the target reaches its own listener");
    return FarEnd(std::move(fd));
  }

  void Say(std::string_view bytes) {
    unsent_.append(bytes);
    Exchange();
  }

  // Sends and receives what the kernel allows at once.
  void Exchange() {
    if (!unsent_.empty()) {
      const ssize_t sent =
          send(fd_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent > 0) unsent_.erase(0, sent);
    }
    std::array<char, 4096> buffer;  // Filled by recv.
    ssize_t count = 0;
    while ((count = recv(fd_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0) {
      heard_.append(buffer.data(), count);
    }
    heard_all_ |= count == 0 || errno != EAGAIN;
  }

  void FinishSaying() { shutdown(fd_.get(), SHUT_WR); }

  const std::string& heard() const { return heard_; }
  bool heard_all() const { return heard_all_; }

 private:
  Fd fd_;
  std::string unsent_;
  std::string heard_;
  bool heard_all_ = false;
};

inline Fd NewListener() { return Listen({"127.0.0.1", 0}).value(); }

// A loop that the target turns by hand.
class HandLoop : public Loop {
 public:
  HandLoop() {
    Stop();
    Run();
  }

  void Turn() {
    event_base_loop(base(), EVLOOP_NONBLOCK);
    Run();  // Once stopped, it only ends the turn.
  }

  // If it never holds, libFuzzer reports a timeout.
  void TurnUntil(const auto& holds) {
    while (!holds()) Turn();
  }
};

}  // namespace sidecar::fuzz
