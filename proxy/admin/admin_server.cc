#include "proxy/admin/admin_server.h"

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>

#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr int kIdleSeconds = 30;
constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'";

// Out of descriptors, the connection stays in the backlog and would spin the loop. libevent does
// not say whose listener this is, so each server enables its own again from time to time.
constexpr Duration kResumePeriod = 1s;
void PauseAfterError(evconnlistener* listener, void* /*http*/) {
  static ThrottledWarning warning;
  warning.Log("cannot accept an admin connection: " + ErrorText(errno));
  evconnlistener_disable(listener);
}

std::optional<AdminRequest> Read(evhttp_request* request) {
  AdminRequest read;
  evbuffer* body = evhttp_request_get_input_buffer(request);
  read.body.resize(evbuffer_get_length(body));
  evbuffer_remove(body, read.body.data(), read.body.size());
  const char* query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
  evkeyvalq pairs{};
  if (evhttp_parse_query_str(query == nullptr ? "" : query, &pairs) != 0) return std::nullopt;
  for (const evkeyval* pair = pairs.tqh_first; pair != nullptr; pair = pair->next.tqe_next) {
    read.query[pair->key] = pair->value;
  }
  evhttp_clear_headers(&pairs);
  return read;
}

}  // namespace

AdminServer::AdminServer(Loop& loop, Fd listening, Routes routes)
    : routes_(std::move(routes)),
      connections_(loop),
      http_(evhttp_new(loop.base())),
      resume_(loop, [this] { Resume(); }) {
  evhttp_set_allowed_methods(http_.get(), EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST |
                                              EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE |
                                              EVHTTP_REQ_PATCH | EVHTTP_REQ_OPTIONS);
  evhttp_set_max_headers_size(http_.get(), kMaxAdminRequestBytes);
  evhttp_set_max_body_size(http_.get(), kMaxAdminRequestBytes);
  connections_.Watch(http_.get());
  evhttp_set_timeout(http_.get(), kIdleSeconds);
  evhttp_set_gencb(
      http_.get(),
      [](evhttp_request* request, void* self) { static_cast<AdminServer*>(self)->Answer(request); },
      this);
  bound_ = evhttp_accept_socket_with_handle(http_.get(), listening.release());
  if (bound_ == nullptr) throw std::bad_alloc();
  evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound_), PauseAfterError);
  resume_.FireIn(kResumePeriod);
}

void AdminServer::StopAccepting() {
  resume_.Cancel();
  evhttp_del_accept_socket(http_.get(), std::exchange(bound_, nullptr));
}

void AdminServer::Resume() {
  evconnlistener_enable(evhttp_bound_socket_get_listener(bound_));
  resume_.FireIn(kResumePeriod);
}

void AdminServer::Answer(evhttp_request* request) {
  connections_.NoteUse(evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)));
  Page page = PageFor(request);
  if (page.json) page.body = JsonText(*page.json) + "\n";
  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  evhttp_add_header(headers, "Content-Type", page.content_type);
  evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
  evhttp_add_header(headers, "Cache-Control", "no-store");
  evhttp_add_header(headers, "Content-Security-Policy", kContentPolicy);
  if (bound_ == nullptr) evhttp_add_header(headers, "Connection", "close");
  if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
    evbuffer_add(evhttp_request_get_output_buffer(request), page.body.data(), page.body.size());
  }
  evhttp_send_reply(request, page.status, nullptr, nullptr);
}

Page AdminServer::PageFor(evhttp_request* request) {
  const char* path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
  const auto found = routes_.find(path == nullptr ? "" : path);
  if (found == routes_.end()) {
    Page missing{.status = HTTP_NOTFOUND, .body = "no such page; there are:\n"};
    for (const auto& [known, route] : routes_) missing.body += known + "\n";
    return missing;
  }
  AdminRoute& route = found->second;
  const int allowed = route.changes ? EVHTTP_REQ_POST : EVHTTP_REQ_GET | EVHTTP_REQ_HEAD;
  if ((evhttp_request_get_command(request) & allowed) == 0) {
    const char* method = route.changes ? "POST" : "GET";
    evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", method);
    return ErrorPage(HTTP_BADMETHOD, fmt::format("this route takes {}", method));
  }
  if (std::optional<Page> refusal =
          route.changes ? access_.RefusalOfChange(request) : access_.RefusalOfRead(request)) {
    return *std::move(refusal);
  }
  const std::optional<AdminRequest> read = Read(request);
  return read ? route.answer(*read)
              : ErrorPage(HTTP_BADREQUEST, "write the query as KEY=VALUE&...");
}

}  // namespace sidecar
