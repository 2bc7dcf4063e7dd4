#include "proxy/admin/pages.h"

#include <nlohmann/json.hpp>

namespace sidecar {
namespace {

using Json = nlohmann::ordered_json;

int64_t UnixMs(Instant when) {
  const Duration ago = std::chrono::steady_clock::now() - when;
  return (std::chrono::system_clock::now() - ago).time_since_epoch() / 1ms;
}

Page ListPage(const char* name, Json list) {
  const Json page = {{name, std::move(list)}};
  return {.content_type = "application/json",
          .body = page.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n"};
}

}  // namespace

Page StoresPage(const StoreDirectory& directory, const Steering& steering) {
  Json stores = Json::array();
  for (const auto& [id, store] : directory.stores()) {
    if (store.tombstone()) continue;
    const StoreStatus status = steering.StatusOf(id);
    stores.push_back({{"id", id},
                      {"address", store.address.ToString()},
                      {"listen", store.listen.ToString()},
                      {"state", NameOf(status.state)},
                      {"reason", status.reason},
                      {"since_unix_ms", UnixMs(status.since)}});
  }
  return ListPage("stores", std::move(stores));
}

Page InterventionsPage(const Journal& journal) {
  Json interventions = Json::array();
  for (const Journal::Entry& entry : journal.entries()) {
    interventions.push_back({{"unix_ms", UnixMs(entry.at)},
                             {"store", entry.store},
                             {"region", entry.region},
                             {"command", entry.command},
                             {"action", entry.action},
                             {"reason", entry.reason},
                             {"to_store", entry.to_store == 0 ? Json() : Json(entry.to_store)},
                             {"state", NameOf(entry.state)},
                             {"evidence", entry.evidence}});
  }
  return ListPage("interventions", std::move(interventions));
}

}  // namespace sidecar
