#include "proxy/admin/access.h"

#include <absl/strings/ascii.h>
#include <event2/bufferevent.h>

#include "proxy/admin/local_user.h"
#include "proxy/log.h"
#include "proxy/transport/socket_address.h"

namespace sidecar {
namespace {

constexpr int kForbidden = 403;
constexpr int kUnsupportedType = 415;

std::optional<std::string> HeaderOf(evhttp_request* request, const char* name) {
  const char* value = evhttp_find_header(evhttp_request_get_input_headers(request), name);
  return value == nullptr ? std::nullopt : std::optional(absl::AsciiStrToLower(value));
}

// Any other name could be a web page's own, pointed here by its DNS.
std::optional<Page> RefusalOfHostName(evhttp_request* request) {
  const std::string host = HeaderOf(request, "Host").value_or("localhost");
  const absl::StatusOr<Address> named = ParseAddress(HasPort(host) ? host : host + ":80");
  if (named.ok() && (named->host == "localhost" || IpAddressOf(named->host))) return std::nullopt;
  return ErrorPage(kForbidden, "the Host header must be an IP address or localhost");
}

std::optional<Page> RefusalOfSender(evhttp_request* request) {
  const int socket =
      bufferevent_getfd(evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)));
  const std::optional<Address> peer = PeerAddressOf(socket);
  const std::optional<Address> local = LocalAddressOf(socket);
  if (!peer || !local || !(IsLoopback(peer->host) || peer->host == local->host)) {
    return ErrorPage(kForbidden, "another host may change nothing, without insecure-remote-admin");
  }
  const absl::StatusOr<uid_t> user = PeerUserOf(socket);
  if (user.ok() && IsOperator(*user)) return std::nullopt;
  const std::string refusal = fmt::format(
      "only the sidecar's user, its group and root may change anything, without "
      "insecure-remote-admin; the sender is {}",
      user.ok() ? fmt::format("user {}", *user) : "unknown: " + MessageOf(user.status()));
  static ThrottledWarning warning;
  warning.Log(refusal);
  return ErrorPage(kForbidden, refusal);
}

}  // namespace

// An address that is open to the network has names, and shows its pages to anyone anyway.
std::optional<Page> AdminAccess::RefusalOfRead(evhttp_request* request) const {
  return only_on_loopback && !open_to_all ? RefusalOfHostName(request) : std::nullopt;
}

std::optional<Page> AdminAccess::RefusalOfChange(evhttp_request* request) const {
  if (HeaderOf(request, "Origin") || HeaderOf(request, "Sec-Fetch-Site")) {
    return ErrorPage(kForbidden, "a web page may change nothing");
  }
  if (!open_to_all) {
    if (std::optional<Page> refusal = RefusalOfSender(request)) return refusal;
    if (std::optional<Page> refusal = RefusalOfHostName(request)) return refusal;
  }
  // A browser asks first before it sends this type to another origin, and is not answered.
  const std::string type = HeaderOf(request, "Content-Type").value_or("");
  if (absl::StripAsciiWhitespace(type.substr(0, type.find(';'))) != "application/json") {
    return ErrorPage(kUnsupportedType, "send Content-Type: application/json");
  }
  return std::nullopt;
}

}  // namespace sidecar
