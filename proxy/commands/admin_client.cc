#include "proxy/commands/admin_client.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <netdb.h>

#include <nlohmann/json.hpp>

#include "proxy/log.h"
#include "proxy/transport/loop.h"
#include "proxy/transport/socket_address.h"

namespace sidecar {
namespace {

constexpr int kTimeoutSeconds = 5;
constexpr int kMaxAnswerBytes = 64 << 20;

struct Exchange {
  Loop loop;
  int status = 0;
  bool timed_out = false;
  std::string body;
};

void OnAnswer(evhttp_request* request, void* argument) {
  auto& exchange = *static_cast<Exchange*>(argument);
  exchange.loop.Stop();
  if (request == nullptr) return;
  exchange.status = evhttp_request_get_response_code(request);
  evbuffer* body = evhttp_request_get_input_buffer(request);
  exchange.body.resize(evbuffer_get_length(body));
  evbuffer_remove(body, exchange.body.data(), exchange.body.size());
}

// libevent would try only the first, though a sidecar listens on one of them.
std::vector<std::string> IpAddressesOf(const std::string& host) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &wanted, &found) != 0) return {};
  const std::unique_ptr<addrinfo, FreeWith<freeaddrinfo>> owned(found);
  std::vector<std::string> addresses;
  for (std::array<char, NI_MAXHOST> text{}; found != nullptr; found = found->ai_next) {
    if (getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0)
      addresses.emplace_back(text.data());
  }
  return addresses;
}

void Send(const Address& admin, const std::string& ip, const std::string& path,
          const std::string& body, Exchange& exchange) {
  const std::unique_ptr<evhttp_connection, FreeWith<evhttp_connection_free>> connection(
      evhttp_connection_base_new(exchange.loop.base(), nullptr, ip.c_str(), admin.port));
  evhttp_connection_set_timeout(connection.get(), kTimeoutSeconds);
  evhttp_connection_set_max_body_size(connection.get(), kMaxAnswerBytes);
  evhttp_request* request = evhttp_request_new(OnAnswer, &exchange);
  evhttp_request_set_error_cb(request, [](evhttp_request_error error, void* failed) {
    static_cast<Exchange*>(failed)->timed_out = error == EVREQ_HTTP_TIMEOUT;
  });
  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  // A sidecar on loopback refuses other names, to keep web pages out.
  evhttp_add_header(headers, "Host",
                    IpAddressOf(admin.host) ? admin.ToString().c_str() : "localhost");
  evhttp_add_header(headers, "Content-Type", "application/json");
  evbuffer_add(evhttp_request_get_output_buffer(request), body.data(), body.size());
  if (evhttp_make_request(connection.get(), request,
                          body.empty() ? EVHTTP_REQ_GET : EVHTTP_REQ_POST, path.c_str()) == 0) {
    exchange.loop.Run();
  }
}

}  // namespace

absl::StatusOr<Json> CallAdmin(Address admin, const std::string& path, const char* expected_key,
                               const std::string& body) {
  if (IsWildcard(admin.host)) admin.host = admin.host == "::" ? "::1" : "127.0.0.1";
  std::unique_ptr<Exchange> last;
  for (const std::string& ip : IpAddressesOf(admin.host)) {
    last = std::make_unique<Exchange>();
    Send(admin, ip, path, body, *last);
    if (last->status != 0 || last->timed_out) break;
  }
  if (!last) return absl::UnavailableError("cannot resolve " + admin.host);
  const Exchange& exchange = *last;
  if (exchange.timed_out) {
    return absl::UnavailableError(
        fmt::format("no sidecar answers at {} within {} s; it may be stalled", admin.ToString(),
                    kTimeoutSeconds));
  }
  if (exchange.status == 0) {
    return absl::UnavailableError(
        fmt::format("no sidecar answers at {}; if it runs, name it with --admin or --config",
                    admin.ToString()));
  }
  Json answer = ParseJson(exchange.body);
  if (exchange.status == HTTP_OK && answer.contains(expected_key)) return answer;
  if (exchange.status == HTTP_NOTFOUND && exchange.body.starts_with("no such page")) {
    return absl::UnimplementedError(fmt::format(
        "the sidecar at {} is an earlier version, which lacks this; upgrade it", admin.ToString()));
  }
  const std::string error = TextAt(answer, "error");
  return absl::UnknownError(error.empty()
                                ? fmt::format("what answers at {} is not a sidecar (HTTP {})",
                                              admin.ToString(), exchange.status)
                                : Printable(error));
}

}  // namespace sidecar
