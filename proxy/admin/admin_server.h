// HTTP/1.1 for operators and their tools.
#pragma once

#include <absl/container/btree_map.h>
#include <event2/http.h>

#include <optional>
#include <string>

#include "proxy/admin/access.h"
#include "proxy/admin/admin_connections.h"
#include "proxy/admin/page.h"
#include "proxy/transport/loop.h"

namespace sidecar {

inline constexpr int kMaxAdminRequestBytes = 16 * 1024;

struct AdminRoute {
  absl::AnyInvocable<Page(const AdminRequest&)> answer;
  bool changes = false;  // It takes a POST, and is guarded.
};

class AdminServer {
 public:
  using Routes = absl::btree_map<std::string, AdminRoute>;

  AdminServer(Loop& loop, Fd listening, Routes routes);
  AdminServer(AdminServer&&) = delete;

  void SetAccess(AdminAccess access) { access_ = access; }
  // Connections that are open get one more answer.
  void StopAccepting();

 private:
  void Resume();
  void Answer(evhttp_request* request);
  Page PageFor(evhttp_request* request);

  Routes routes_;
  AdminConnections connections_;
  std::unique_ptr<evhttp, FreeWith<evhttp_free>> http_;
  evhttp_bound_socket* bound_;
  Timer resume_;
  AdminAccess access_;
};

}  // namespace sidecar
