#include "proxy/lifecycle/service_manager.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>

namespace sidecar {
namespace {

constexpr int kFirstPassedDescriptor = 3;

void Notify(std::string_view message, timeval patience = {.tv_usec = 100'000}) {
  const char* name = std::getenv("NOTIFY_SOCKET");
  if (name == nullptr) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = std::string_view(name).copy(address.sun_path, sizeof address.sun_path);
  if (address.sun_path[0] == '@') address.sun_path[0] = '\0';
  const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  setsockopt(sender.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (connect(sender.get(), reinterpret_cast<const sockaddr*>(&address),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + size)) == 0) {
    send(sender.get(), message.data(), message.size(), MSG_NOSIGNAL);
  }
}

// 0 if it is not set.
uint64_t NumberIn(const char* variable) {
  const char* text = std::getenv(variable);
  uint64_t number = 0;
  return text != nullptr && absl::SimpleAtoi(text, &number) ? number : 0;
}

bool IsThisProcess(uint64_t pid) { return pid == static_cast<uint64_t>(getpid()); }

}  // namespace

void NotifyServiceManager(std::string_view message) { Notify(message); }

// If this were lost, the exit of this process would stop the successor too.
void NotifySuccessor(int pid) { Notify(fmt::format("MAINPID={}", pid), {.tv_sec = 3}); }

void NotifyReloading() {
  NotifyServiceManager(fmt::format("RELOADING=1\nMONOTONIC_USEC={}",
                                   std::chrono::steady_clock::now().time_since_epoch() / 1us));
}

Duration WatchdogTimeout() {
  if (const uint64_t watched = NumberIn("WATCHDOG_PID"); watched != 0 && !IsThisProcess(watched))
    return {};
  return std::min<uint64_t>(NumberIn("WATCHDOG_USEC"), 1h / 1us) * 1us;
}

std::vector<Fd> TakePassedSockets() {
  // A copy in its store would keep a port open after the sidecar has closed it.
  Notify("FDSTOREREMOVE=1\nFDNAME=listener");
  std::vector<Fd> sockets;
  const uint64_t count = IsThisProcess(NumberIn("LISTEN_PID")) ? NumberIn("LISTEN_FDS") : 0;
  for (int fd = kFirstPassedDescriptor;
       sockets.size() < count && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0; ++fd) {
    fcntl(fd, F_SETFL, O_NONBLOCK);
    sockets.emplace_back(fd);
  }
  return sockets;
}

}  // namespace sidecar
