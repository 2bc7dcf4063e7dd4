#include "proxy/admin/pages.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "proto/versions.h"
#include "proxy/log.h"
#include "proxy/version.h"

namespace sidecar {
namespace {

const Instant kStartedAt = std::chrono::steady_clock::now();

int64_t UnixMs(Instant when) {
  const Duration ago = std::chrono::steady_clock::now() - when;
  return (std::chrono::system_clock::now() - ago).time_since_epoch() / 1ms;
}

double Rounded(float milliseconds) { return std::round(milliseconds * 1000.0) / 1000; }

Page ListPage(const char* name, Json list) { return JsonPage({{name, std::move(list)}}); }

Json EntryJson(const Journal::Entry& entry) {
  return {{"unix_ms", UnixMs(entry.at)},
          {"store", entry.store},
          {"region", entry.region},
          {"command", entry.command},
          {"action", TextOf(entry.reason).action},
          {"reason", TextOf(entry.reason).text},
          {"reason_code", TextOf(entry.reason).code},
          {"to_store", entry.to_store == 0 ? Json() : Json(entry.to_store)},
          {"state", NameOf(entry.state)},
          {"evidence", entry.evidence},
          {"enforced", entry.enforced}};
}

}  // namespace

Json StoreJson(ControlLoop& control, StoreId id) {
  const StoreDirectory::Store& store = control.directory().stores().at(id);
  const StoreStatus status = control.stores().StatusOf(id);
  Json pin;
  if (status.pin.as != Pin::As::kNone) {
    pin = {{"as", NameOf(status.pin.as)},
           {"until_unix_ms", UnixMs(status.pin.until)},
           {"judged_state", NameOf(status.judged)}};
  }
  return {{"id", id},
          {"address", store.address.ToString()},
          {"listen", store.listen.ToString()},
          {"state", NameOf(status.state)},
          {"reason", status.reason},
          {"since_unix_ms", UnixMs(status.since)},
          {"slow", status.slowness == Slowness::kNone ? Json() : Json(NameOf(status.slowness))},
          {"via_store", status.via == 0 ? Json() : Json(status.via)},
          {"evicted", status.evicted},
          {"version", store.version},
          {"takes_follower_reads", HasSoundFollowerReads(store.version)},
          {"pin", std::move(pin)}};
}

Page StatusPage(ControlLoop& control) {
  const PdView& pd = control.pd_view();
  return JsonPage({{"version", kVersion},
                   {"pid", getpid()},
                   {"listen", control.listen().ToString()},
                   {"mode", NameOf(control.stores().mode())},
                   {"started_unix_ms", UnixMs(kStartedAt)},
                   {"now_unix_ms", UnixMs(control.loop().Now())},
                   {"draining", control.draining()},
                   {"released", control.release().begun()},
                   {"tls", control.loop().network()->credentials != nullptr},
                   {"pd",
                    {{"address", pd.route.known() ? pd.route.address.ToString() : ""},
                     {"reachable", pd.problem.empty()},
                     {"problem", pd.problem}}}});
}

Page StoresPage(ControlLoop& control) {
  Json stores = Json::array();
  for (const auto& [id, store] : control.directory().stores()) {
    if (!store.tombstone) stores.push_back(StoreJson(control, id));
  }
  return ListPage("stores", std::move(stores));
}

Page ReleasePage(ControlLoop& control) {
  Json connections = Json::array();
  for (const ClientConnection& each : control.release().remaining()) {
    connections.push_back({{"store", each.store == 0 ? Json() : Json(each.store)},
                           {"peer", each.peer},
                           {"user_agent", each.user_agent},
                           {"last_path", each.last_path}});
  }
  return JsonPage({{"released", control.release().begun()},
                   {"complete", control.release().complete()},
                   {"connections", std::move(connections)}});
}

Page HistoryPage(ControlLoop& control) {
  // The control loop answers this, so its size must not grow with the cluster without bound.
  constexpr size_t kMostSamples = 10'000;
  const auto& histories = control.history().stores();
  const size_t share = kMostSamples / std::max<size_t>(histories.size(), 1) + 1;

  Json stores = Json::array();
  for (const auto& [id, store] : histories) {
    Json states = Json::array();
    for (const StoreStatus& status : store.states) {
      states.push_back({{"unix_ms", UnixMs(status.since)},
                        {"state", NameOf(status.state)},
                        {"reason", status.reason}});
    }
    Json latency = Json::array();
    const auto count = static_cast<ptrdiff_t>(std::min(share, store.latency.size()));
    for (auto sample = store.latency.end() - count; sample != store.latency.end(); ++sample) {
      latency.push_back({{"unix_ms", UnixMs(sample->at)},
                         {"replies", sample->replies},
                         {"mean_ms", Rounded(sample->mean_ms)},
                         {"p99_ms", Rounded(sample->p99_ms)}});
    }
    stores.push_back({{"id", id}, {"states", std::move(states)}, {"latency", std::move(latency)}});
  }
  return JsonPage({{"now_unix_ms", UnixMs(control.loop().Now())},
                   {"window_ms", kHistoryWindow / 1ms},
                   {"stores", std::move(stores)}});
}

Page FeedsPage(ControlLoop& control) {
  Json feeds = Json::array();
  for (const FeedSummary& feed : control.feeds().Feeds()) {
    feeds.push_back({{"store", feed.store},
                     {"method", feed.method},
                     {"client_version", feed.client_version},
                     {"subscriptions", feed.subscriptions}});
  }
  return ListPage("feeds", std::move(feeds));
}

Page CapturesPage(ControlLoop& control) {
  Json captures = Json::array();
  for (const auto& [capture, state] : control.captures().With(
           [](CaptureRegistry& registry, Instant now) { return registry.Captures(now); })) {
    captures.push_back({{"key", capture.key},
                        {"address", capture.address},
                        {"lease", fmt::format("{:x}", capture.lease)},
                        {"state", state}});
  }
  return ListPage("captures", std::move(captures));
}

Page InterventionsPage(ControlLoop& control, const AdminRequest& request) {
  std::map<std::string, uint64_t> wanted = {{"store", 0}, {"region", 0}, {"limit", UINT64_MAX}};
  for (const auto& [key, value] : request.query) {
    const auto known = wanted.find(key);
    if (known == wanted.end()) return ErrorPage(400, "the query takes store, region and limit");
    if (!absl::SimpleAtoi(value, &known->second) || known->second == 0) {
      return ErrorPage(400, key + " must be a whole number above 0");
    }
  }
  const StoreId store = wanted["store"];
  const RegionId region = wanted["region"];

  Json::array_t latest;
  const auto& entries = control.journal().entries();
  for (auto entry = entries.rbegin(); entry != entries.rend() && latest.size() < wanted["limit"];
       ++entry) {
    if ((store == 0 || entry->store == store) && (region == 0 || entry->region == region)) {
      latest.push_back(EntryJson(*entry));
    }
  }
  std::reverse(latest.begin(), latest.end());
  return ListPage("interventions", std::move(latest));
}

}  // namespace sidecar
