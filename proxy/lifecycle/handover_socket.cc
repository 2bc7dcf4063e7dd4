#include "proxy/lifecycle/handover_socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <nlohmann/json.hpp>

#include "proxy/transport/packets.h"

namespace sidecar {
namespace {

constexpr const char* kSocketName = "handover.sock";
constexpr size_t kLongestMessage = size_t{1} << 20U;

// A packet that only carries descriptors for the message after it.
constexpr std::string_view kMore = "+";

absl::Status Failure(std::string_view what) {
  return absl::UnavailableError(
      fmt::format("cannot {} {}: {}", what, kSocketName,
                  errno == EAGAIN ? "no answer in time" : ErrorText(errno)));
}

// The directory's own path may be longer than a socket's address can be.
int UseAddress(decltype(connect) use, const Fd& socket, int state_directory) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}/{}", state_directory, kSocketName);
  return use(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

}  // namespace

absl::StatusOr<Fd> ListenForSuccessor(int state_directory) {
  RemoveHandoverSocket(state_directory);
  Fd listening(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (UseAddress(bind, listening, state_directory) != 0 ||
      fchmodat(state_directory, kSocketName, 0600, 0) != 0 || listen(listening.get(), 4) != 0) {
    return Failure("listen on");
  }
  return listening;
}

bool HasHandoverSocket(int state_directory) {
  return faccessat(state_directory, kSocketName, F_OK, 0) == 0;
}

void RemoveHandoverSocket(int state_directory) { unlinkat(state_directory, kSocketName, 0); }

absl::StatusOr<Fd> ConnectToPredecessor(int state_directory) {
  Fd connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  LimitWaits(connection, kHandoverPatience);
  if (UseAddress(connect, connection, state_directory) != 0) return Failure("connect to");
  return connection;
}

void LimitWaits(const Fd& connection, Duration patience) {
  const timeval timeout{.tv_sec = patience / 1s};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(connection.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
  }
}

std::optional<pid_t> TrustedPeerOf(const Fd& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid == geteuid() || peer.uid == 0 ? std::optional(peer.pid) : std::nullopt;
}

absl::Status SendMessage(const Fd& connection, const Json& message,
                         std::span<const int> descriptors) {
  for (; descriptors.size() > kDescriptorsPerPacket;
       descriptors = descriptors.subspan(kDescriptorsPerPacket)) {
    if (!SendPacket(connection, kMore, descriptors.first(kDescriptorsPerPacket))) {
      return Failure("write to");
    }
  }
  return SendPacket(connection, JsonText(message), descriptors) ? absl::OkStatus()
                                                                : Failure("write to");
}

absl::StatusOr<Json> ReceiveMessage(const Fd& connection, std::vector<Fd>& descriptors) {
  const auto buffer = std::make_unique_for_overwrite<std::array<char, kLongestMessage>>();
  for (bool was_reset = false;;) {
    const ssize_t size = ReceivePacket(connection, *buffer, descriptors);
    // A reset is reported ahead of the peer's last words.
    if (size < 0 && (errno == EINTR || (errno == ECONNRESET && !std::exchange(was_reset, true))))
      continue;
    if (size < 0) return Failure("read from");
    if (size == 0) return absl::OutOfRangeError("the other process has gone");
    const std::string_view text(buffer->data(), static_cast<size_t>(size));
    if (text != kMore) return ParseJson(text);
  }
}

}  // namespace sidecar
