#pragma once

#include <map>
#include <memory>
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
  std::shared_ptr<const Json> json;  // In place of the body, for the admin thread to write out.
};

Page JsonPage(Json json);
Page ErrorPage(int status, std::string_view cause);

}  // namespace sidecar
