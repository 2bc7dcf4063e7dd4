// Who may read the admin address, and who may change something. docs/operators/security.md gives
// the rules.
#pragma once

#include <event2/http.h>

#include <optional>

#include "proxy/admin/page.h"

namespace sidecar {

struct AdminAccess {
  bool only_on_loopback = true;  // Where it listens.
  bool open_to_all = false;      // insecure-remote-admin.

  std::optional<Page> RefusalOfRead(evhttp_request* request) const;
  std::optional<Page> RefusalOfChange(evhttp_request* request) const;
};

}  // namespace sidecar
