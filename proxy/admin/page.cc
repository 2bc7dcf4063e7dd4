#include "proxy/admin/page.h"

#include <nlohmann/json.hpp>

namespace sidecar {

Page JsonPage(Json json) {
  return {.content_type = "application/json", .json = std::make_shared<Json>(std::move(json))};
}

Page ErrorPage(int status, std::string_view cause) {
  Page page = JsonPage({{"error", cause}});
  page.status = status;
  return page;
}

}  // namespace sidecar
