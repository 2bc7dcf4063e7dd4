#include "proxy/admin/admin_server.h"

#include <event2/buffer.h>
#include <event2/listener.h>

#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr int kIdleSeconds = 30;

// Out of descriptors, the connection stays in the backlog and would spin the loop.
void PauseAfterError(evconnlistener* listener, void* /*http*/) {
  static ThrottledWarning warning;
  warning.Log("cannot accept an admin connection: " + ErrorText(errno));
  evconnlistener_disable(listener);
  constexpr timeval kPause{.tv_sec = 0, .tv_usec = 100'000};
  event_base_once(
      evconnlistener_get_base(listener), -1, EV_TIMEOUT,
      [](evutil_socket_t, int16_t, void* paused) {
        evconnlistener_enable(static_cast<evconnlistener*>(paused));
      },
      listener, &kPause);
}

}  // namespace

AdminServer::AdminServer(Loop& loop, Fd listening, Routes routes)
    : routes_(std::move(routes)), http_(evhttp_new(loop.base())) {
  evhttp_set_allowed_methods(http_.get(), EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
  evhttp_set_max_headers_size(http_.get(), kMaxAdminRequestBytes);
  evhttp_set_max_body_size(http_.get(), kMaxAdminRequestBytes);
  evhttp_set_timeout(http_.get(), kIdleSeconds);
  evhttp_set_gencb(
      http_.get(),
      [](evhttp_request* request, void* self) { static_cast<AdminServer*>(self)->Answer(request); },
      this);
  evhttp_bound_socket* bound = evhttp_accept_socket_with_handle(http_.get(), listening.release());
  if (bound == nullptr) throw std::bad_alloc();
  evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), PauseAfterError);
}

void AdminServer::Answer(evhttp_request* request) {
  const Page page = PageAt(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)));
  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  evhttp_add_header(headers, "Content-Type", page.content_type);
  evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
  evhttp_add_header(headers, "Cache-Control", "no-store");
  if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
    evbuffer_add(evhttp_request_get_output_buffer(request), page.body.data(), page.body.size());
  }
  evhttp_send_reply(request, page.status, nullptr, nullptr);
}

Page AdminServer::PageAt(const char* path) {
  if (const auto route = routes_.find(path == nullptr ? "" : path); route != routes_.end())
    return route->second();
  Page missing{.status = HTTP_NOTFOUND, .body = "no such page; there are:\n"};
  for (const auto& [known, page] : routes_) missing.body += known + "\n";
  return missing;
}

}  // namespace sidecar
