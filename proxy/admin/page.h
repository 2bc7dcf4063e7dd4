#pragma once

#include <map>
#include <string>
#include <string_view>

#include "proxy/json.h"

namespace sidecar {

struct AdminRequest {
  std::map<std::string, std::string> query;
  std::string body;
};

struct Page {
  int status = 200;
  const char* content_type = "text/plain; charset=utf-8";
  std::string body;
};

Page JsonPage(const Json& json);
Page ErrorPage(int status, std::string_view cause);

}  // namespace sidecar
