// Bounds the connections of libevent's HTTP server, and what each holds unread.
#pragma once

#include <event2/bufferevent.h>
#include <event2/http.h>

#include <vector>

#include "proxy/transport/loop.h"

namespace sidecar {

// They draw on the same descriptors as the traffic. Past the limit the least recently used one is
// closed, so that a tool which leaks connections cannot shut a health check out.
class AdminConnections {
 public:
  explicit AdminConnections(Loop& loop) : adopt_(loop, [this] { AdoptNewest(); }) {}

  // `server` must be freed first.
  void Watch(evhttp* server);
  void NoteUse(bufferevent* socket);

 private:
  bufferevent* NewSocket(event_base* base);
  void AdoptNewest();

  // A descriptor, and the inode that shows whether it is still that connection.
  std::vector<std::pair<int, uint64_t>> open_;  // The least recently used first.
  std::unique_ptr<bufferevent, FreeWith<bufferevent_decref>> newest_;
  Deferred adopt_;
};

}  // namespace sidecar
