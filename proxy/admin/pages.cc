#include "proxy/admin/pages.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "proto/versions.h"
#include "proxy/incident_text.h"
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

using Query = std::map<std::string, uint64_t>;

// Replaces the defaults in `wanted`. An error is for the sender.
absl::Status ReadQuery(const AdminRequest& request, const char* keys, Query& wanted) {
  for (const auto& [key, value] : request.query) {
    const auto known = wanted.find(key);
    if (known == wanted.end())
      return absl::InvalidArgumentError(std::string("the query takes ") + keys);
    if (!absl::SimpleAtoi(value, &known->second) || known->second == 0)
      return absl::InvalidArgumentError(key + " must be a whole number above 0");
  }
  return absl::OkStatus();
}

Json TroubleJson(const SubjectMetrics& subject) {
  if (!subject.ailment) return {};
  return {{"cause", NameOf(subject.ailment->cause)}, {"evidence", subject.ailment->evidence}};
}

Json ExperienceJson(const std::vector<const Experience*>& parts) {
  Backlog backlog;
  uint64_t total = 0;
  uint64_t timed = 0;
  uint64_t latency_ns = 0;
  OutcomeCounts outcomes;
  for (const Experience* part : parts) {
    backlog += part->backlog();
    total += part->requests.get();
    for (const Tally& bucket : part->latencies) timed += bucket.get();
    latency_ns += part->latency_ns.get();
    for (size_t i = 0; i < kOutcomeNames.size(); ++i)
      outcomes.counts.at(i) += part->outcomes.at(i).get();
  }
  return {{"total", total},
          {"open", backlog.open},
          {"overdue", backlog.overdue},
          {"oldest_ms",
           backlog.open == 0 ? 0 : (std::chrono::steady_clock::now() - backlog.oldest) / 1ms},
          {"failed", outcomes[Outcome::kFailed]},
          {"abandoned", outcomes[Outcome::kAbandoned]},
          {"answered", timed},
          {"latency_sum_us", latency_ns / 1000}};
}

Json PdJson(ControlLoop& control) {
  const PdView& view = control.pd_view();
  const Metrics::Pd& counted = control.metrics().pd;
  std::vector<const Experience*> timestamps;
  std::vector<const Experience*> calls;
  for (const PdTraffic& traffic : *counted.traffic) {
    timestamps.push_back(&traffic.timestamps);
    calls.push_back(&traffic.calls);
  }
  return {{"address", view.route.known() ? view.route.address.ToString() : ""},
          {"reachable", view.problem.empty()},
          {"problem", view.problem},
          {"trouble", TroubleJson(counted)},
          {"timestamps", ExperienceJson(timestamps)},
          {"calls", ExperienceJson(calls)}};
}

Json ReloadsJson(const Metrics::Reloads& reloads) {
  return {{"ended", reloads.ended()},
          {"refusal", reloads.last.ok() ? Json() : Json(MessageOf(reloads.last))}};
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
  const Metrics::Store& counted = control.metrics().stores.at(id);
  std::vector<const Experience*> kinds;
  for (Traffic& traffic : *counted.traffic)
    std::ranges::copy(traffic.kinds(), std::back_inserter(kinds));
  const auto& [leaders, counted_at] = counted.leaders;
  const bool fresh = control.loop().Now() < counted_at + 3 * kLeaderCountPeriod;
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
          {"pin", std::move(pin)},
          {"trouble", TroubleJson(counted)},
          {"leaders", fresh ? Json(leaders) : Json()},
          {"requests", ExperienceJson(kinds)}};
}

Page StatusPage(ControlLoop& control, const Options& options) {
  return JsonPage({{"version", kVersion},
                   {"pid", getpid()},
                   {"listen", control.listen().ToString()},
                   {"mode", NameOf(control.stores().mode())},
                   {"configured_mode", NameOf(options.mode)},
                   {"cluster_id", std::to_string(control.directory().cluster())},
                   {"started_unix_ms", UnixMs(kStartedAt)},
                   {"now_unix_ms", UnixMs(control.loop().Now())},
                   {"draining", control.draining()},
                   {"released", control.release().begun()},
                   {"tls", control.loop().network()->credentials != nullptr},
                   {"client_connections", control.workers().connections()},
                   {"reloads",
                    {{"config", ReloadsJson(control.metrics().config_reloads)},
                     {"certificates", ReloadsJson(control.metrics().certificate_reloads)}}},
                   {"pd", PdJson(control)}});
}

Page SettingsPage(ControlLoop& control, const Options& options) {
  Json settings = Json::array();
  for (ShownSetting setting : options.shown) {
    if (const Mode mode = control.stores().mode(); setting.name == "mode" && mode != options.mode) {
      setting.origin =
          fmt::format("the mode command, over {} from {}", setting.value, setting.origin);
      setting.value = fmt::format("'{}'", NameOf(mode));
    }
    settings.push_back(
        {{"name", setting.name}, {"value", setting.value}, {"origin", setting.origin}});
  }
  return ListPage("settings", std::move(settings));
}

Page ClientsPage(const ClientCounts& clients) {
  Json list = Json::array();
  for (const auto& [client, connections] : clients)
    list.push_back(
        {{"host", client.first}, {"user_agent", client.second}, {"connections", connections}});
  return ListPage("clients", std::move(list));
}

Page IncidentsPage(ClusterId cluster, const std::vector<Incident>& incidents,
                   const AdminRequest& request) {
  Query wanted = {{"store", 0}, {"since_unix_ms", 0}};
  if (const absl::Status status = ReadQuery(request, "store and since_unix_ms", wanted);
      !status.ok())
    return ErrorPage(400, MessageOf(status));
  Json list = Json::array();
  for (const Incident& incident : incidents) {
    if ((wanted["store"] == 0 || incident.store == wanted["store"]) &&
        (incident.open || incident.last_ms >= wanted["since_unix_ms"]))
      list.push_back(JsonOf(incident));
  }
  return JsonPage({{"cluster_id", std::to_string(cluster)}, {"incidents", std::move(list)}});
}

Page StoresPage(ControlLoop& control) {
  control.CountLeaders();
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
  Query wanted = {{"store", 0}, {"region", 0}, {"limit", UINT64_MAX}};
  if (const absl::Status status = ReadQuery(request, "store, region and limit", wanted);
      !status.ok())
    return ErrorPage(400, MessageOf(status));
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
