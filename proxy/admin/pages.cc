#include "proxy/admin/pages.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "proxy/cdc/feed_board.h"
#include "proxy/etcd/capture_desk.h"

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

Page FeedsPage(const FeedBoard& board) {
  Json feeds = Json::array();
  for (const FeedSummary& feed : board.Feeds()) {
    feeds.push_back({{"store", feed.store},
                     {"method", feed.method},
                     {"client_version", feed.client_version},
                     {"subscriptions", feed.subscriptions}});
  }
  return ListPage("feeds", std::move(feeds));
}

Page CapturesPage(CaptureDesk& desk) {
  Json captures = Json::array();
  for (const auto& [capture, state] :
       desk.With([](CaptureRegistry& registry, Instant now) { return registry.Captures(now); })) {
    captures.push_back({{"key", capture.key},
                        {"address", capture.address},
                        {"lease", fmt::format("{:x}", capture.lease)},
                        {"state", state}});
  }
  return ListPage("captures", std::move(captures));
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
