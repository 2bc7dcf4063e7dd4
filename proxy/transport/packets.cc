#include "proxy/transport/packets.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace sidecar {
namespace {

struct Packet {
  Packet(char* data, size_t size) : payload{data, size} {
    header.msg_iov = &payload;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  Packet(Packet&&) = delete;

  iovec payload;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kDescriptorsPerPacket * sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

bool SendPacket(const Fd& socket, std::string_view text, std::span<const int> descriptors) {
  Packet packet(const_cast<char*>(text.data()), text.size());
  cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  std::ranges::copy(std::as_bytes(descriptors), reinterpret_cast<std::byte*>(CMSG_DATA(rights)));
  packet.header.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(descriptors.size_bytes());
  return sendmsg(socket.get(), &packet.header, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

ssize_t ReceivePacket(const Fd& socket, std::span<char> text, std::vector<Fd>& descriptors) {
  Packet packet(text.data(), text.size());
  const ssize_t size = recvmsg(socket.get(), &packet.header, MSG_CMSG_CLOEXEC);
  if (size < 0) return size;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(rights) + at, sizeof descriptor);
      descriptors.emplace_back(descriptor);
    }
  }
  if ((packet.header.msg_flags & MSG_CTRUNC) == 0) return size;
  errno = EMFILE;
  return -1;
}

}  // namespace sidecar
