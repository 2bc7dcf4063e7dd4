#include "proxy/admin/local_user.h"

#include <grp.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pwd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <filesystem>
#include <vector>

#include "proxy/transport/handles.h"

namespace sidecar {
namespace {

// Returns the address family, or AF_UNSPEC.
uint8_t ReadEnd(int socket, decltype(getsockname) get_name, void* address, uint16_t& port) {
  sockaddr_storage end{};
  socklen_t size = sizeof end;
  if (get_name(socket, reinterpret_cast<sockaddr*>(&end), &size) != 0) return AF_UNSPEC;
  if (end.ss_family == AF_INET) {
    const auto& ipv4 = reinterpret_cast<const sockaddr_in&>(end);
    std::memcpy(address, &ipv4.sin_addr, sizeof ipv4.sin_addr);
    port = ipv4.sin_port;
    return AF_INET;
  }
  const auto& ipv6 = reinterpret_cast<const sockaddr_in6&>(end);
  std::memcpy(address, &ipv6.sin6_addr, sizeof ipv6.sin6_addr);
  port = ipv6.sin6_port;
  return AF_INET6;
}

bool IsOwnSocket(uint32_t inode) {
  const std::string name = "socket:[" + std::to_string(inode) + "]";
  std::error_code error;
  std::filesystem::directory_iterator descriptors("/proc/self/fd", error);
  return error || std::any_of(descriptors, {}, [&](const auto& descriptor) {
           return std::filesystem::read_symlink(descriptor, error) == name;
         });
}

}  // namespace

absl::StatusOr<uid_t> PeerUserOf(int socket) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{};
  request.header = {
      .nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST};
  request.body.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = request.body.id;
  std::ranges::fill(id.idiag_cookie, INET_DIAG_NOCOOKIE);
  request.body.sdiag_family = ReadEnd(socket, getpeername, id.idiag_src, id.idiag_sport);
  ReadEnd(socket, getsockname, id.idiag_dst, id.idiag_dport);

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  // The kernel answers within the send.
  const Fd kernel(
      ::socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel.valid() || send(kernel.get(), &request, sizeof request, 0) < 0 ||
      recv(kernel.get(), &answer, sizeof answer, 0) < 0) {
    return absl::UnavailableError("the kernel's socket diagnostics failed: " + ErrorText(errno));
  }
  // A socket that was closed is shown as root's, and a listener stands in for one that is gone.
  if (answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || answer.body.idiag_inode == 0 ||
      answer.body.idiag_state == TCP_LISTEN) {
    return absl::NotFoundError("the kernel shows no open socket at the other end");
  }
  // Whoever can tell PD a store's status address could have the sidecar dial this one.
  if (IsOwnSocket(answer.body.idiag_inode))
    return absl::PermissionDeniedError("the sidecar has only relayed it");
  return answer.body.idiag_uid;
}

bool IsOperator(uid_t user) {
  if (user == 0 || user == geteuid()) return true;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16'384> texts{};
  if (getpwuid_r(user, &entry, texts.data(), texts.size(), &found) != 0 || found == nullptr)
    return false;
  int count = NGROUPS_MAX;
  std::vector<gid_t> groups(count);
  if (getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0) return false;
  groups.resize(count);
  return std::ranges::find(groups, getegid()) != groups.end();
}

}  // namespace sidecar
