#include "proxy/admin/admin_connections.h"

#include <event2/buffer.h>

#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr size_t kMaxAdminConnections = 128;
constexpr size_t kMaxUnreadBytes = size_t{64} * 1024;

// libevent goes on reading while an answer waits to be sent, and while it looks for the end of a
// chunk's size. Its limits cover neither.
void HangUpIfOverfull(evbuffer* input, const evbuffer_cb_info* change, void* socket) {
  if (change->n_added == 0 || evbuffer_get_length(input) <= kMaxUnreadBytes) return;
  static ThrottledWarning warning;
  warning.Log(
      fmt::format("an admin connection is over the limit of {} unread bytes", kMaxUnreadBytes));
  bufferevent_trigger_event(static_cast<bufferevent*>(socket), BEV_EVENT_READING | BEV_EVENT_ERROR,
                            BEV_TRIG_DEFER_CALLBACKS);
}

}  // namespace

void AdminConnections::Watch(evhttp* server) {
  evhttp_set_bevcb(
      server,
      [](event_base* base, void* self) {
        return static_cast<AdminConnections*>(self)->NewSocket(base);
      },
      this);
}

void AdminConnections::NoteUse(evhttp_connection* connection) {
  if (std::erase(open_, connection) > 0) open_.push_back(connection);
}

bufferevent* AdminConnections::NewSocket(event_base* base) {
  AdoptNewest();
  bufferevent* socket = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
  if (socket == nullptr) return nullptr;
  evbuffer_add_cb(bufferevent_get_input(socket), HangUpIfOverfull, socket);
  bufferevent_incref(socket);
  newest_.reset(socket);
  adopt_.Schedule();
  return socket;
}

// libevent 2.1 has no limit, and names a connection only with a whole request. But once it has set
// a socket up, the connection is the argument of the socket's callbacks, until it is freed.
void AdminConnections::AdoptNewest() {
  if (!newest_) return;
  void* argument = nullptr;
  bufferevent_getcb(newest_.get(), nullptr, nullptr, nullptr, &argument);
  newest_.reset();
  if (argument == nullptr) return;

  open_.push_back(static_cast<evhttp_connection*>(argument));
  evhttp_connection_set_closecb(
      open_.back(),
      [](evhttp_connection* closed, void* self) {
        std::erase(static_cast<AdminConnections*>(self)->open_, closed);
      },
      this);
  if (open_.size() <= kMaxAdminConnections) return;
  static ThrottledWarning warning;
  warning.Log(fmt::format("over the limit of {} admin connections; the idlest is closed",
                          kMaxAdminConnections));
  evhttp_connection_free(open_.front());
}

}  // namespace sidecar
