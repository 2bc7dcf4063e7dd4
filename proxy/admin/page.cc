#include "proxy/admin/page.h"

#include <nlohmann/json.hpp>

namespace sidecar {

Page JsonPage(const Json& json) {
  return {.content_type = "application/json", .body = JsonText(json) + "\n"};
}

Page ErrorPage(int status, std::string_view cause) {
  Page page = JsonPage({{"error", cause}});
  page.status = status;
  return page;
}

}  // namespace sidecar
