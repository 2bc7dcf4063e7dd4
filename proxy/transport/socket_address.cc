#include "proxy/transport/socket_address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <array>

namespace sidecar {
namespace {

std::optional<Address> AddressOf(int socket, decltype(getsockname) get_name) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (get_name(socket, address, &size) != 0 ||
      getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return std::nullopt;
  }
  return Address{host.data(), ParsePort(port.data()).value_or(0)};
}

}  // namespace

std::optional<Address> LocalAddressOf(int socket) { return AddressOf(socket, getsockname); }

std::optional<Address> PeerAddressOf(int socket) { return AddressOf(socket, getpeername); }

std::optional<std::string> IpAddressOf(const std::string& host) {
  for (const int family : {AF_INET, AF_INET6}) {
    in6_addr binary{};
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (inet_pton(family, host.c_str(), &binary) == 1) {
      return inet_ntop(family, &binary, text.data(), text.size());
    }
  }
  return std::nullopt;
}

bool IsLoopback(std::string_view ip) {
  return ip.starts_with("127.") || ip.starts_with("::ffff:127.") || ip == "::1";
}

}  // namespace sidecar
