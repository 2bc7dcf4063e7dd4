#include "proxy/admin/admin_connections.h"

#include <event2/buffer.h>
#include <sys/socket.h>
#include <sys/stat.h>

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

uint64_t InodeOf(int fd) {
  struct stat file {};
  return fstat(fd, &file) == 0 ? file.st_ino : 0;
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

void AdminConnections::NoteUse(bufferevent* socket) {
  const int fd = bufferevent_getfd(socket);
  std::erase_if(open_, [&](const auto& each) { return each.first == fd; });
  open_.emplace_back(fd, InodeOf(fd));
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

// libevent 2.1 has no limit, and names a connection only with a whole request. So connections are
// followed by their descriptors, and libevent closes one when it finds it shut down.
void AdminConnections::AdoptNewest() {
  if (!newest_) return;
  NoteUse(newest_.get());
  newest_.reset();
  if (open_.size() <= kMaxAdminConnections) return;
  std::erase_if(open_, [](const auto& each) { return InodeOf(each.first) != each.second; });
  if (open_.size() <= kMaxAdminConnections) return;
  static ThrottledWarning warning;
  warning.Log(fmt::format("over the limit of {} admin connections; the idlest is closed",
                          kMaxAdminConnections));
  shutdown(open_.front().first, SHUT_RDWR);
  open_.erase(open_.begin());
}

}  // namespace sidecar
