// HTTP/1.1 for operators and their tools.
#pragma once

#include <absl/container/btree_map.h>
#include <event2/http.h>

#include <string>
#include <string_view>

#include "proxy/transport/loop.h"

namespace sidecar {

inline constexpr int kMaxAdminRequestBytes = 16 * 1024;

struct Page {
  int status = HTTP_OK;
  const char* content_type = "text/plain; charset=utf-8";
  std::string body;
};

class AdminServer {
 public:
  using Routes = absl::btree_map<std::string, absl::AnyInvocable<Page()>>;

  AdminServer(Loop& loop, Fd listening, Routes routes);
  AdminServer(AdminServer&&) = delete;

 private:
  void Answer(evhttp_request* request);
  Page PageAt(const char* path);

  Routes routes_;
  std::unique_ptr<evhttp, FreeWith<evhttp_free>> http_;
};

}  // namespace sidecar
