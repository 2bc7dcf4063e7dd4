#include "proxy/admin/traffic_board.h"

#include <limits>

namespace sidecar {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using Labels = std::vector<ClientMetric::Label>;
using Kind = Traffic::OfKind Traffic::*;

template <typename Part, typename Pick>
uint64_t Sum(const std::vector<Traffic>& workers, Part Traffic::*part, Pick pick) {
  uint64_t sum = 0;
  for (const Traffic& traffic : workers) sum += pick(traffic.*part).get();
  return sum;
}

void AddCounter(MetricFamily& family, Labels labels, uint64_t count) {
  ClientMetric& metric = family.metric.emplace_back();
  metric.label = std::move(labels);
  metric.counter.value = static_cast<double>(count);
}

void AddReplies(MetricFamily& family, Labels labels, const std::vector<Traffic>& workers,
                Kind kind) {
  labels.push_back({"reply", "lost"});
  AddCounter(family, labels, Sum(workers, kind, [](auto& of) -> auto& { return of.lost; }));
  for (size_t reply = 0; reply < kReplyNames.size(); ++reply) {
    labels.back().value = kReplyNames.at(reply);
    AddCounter(family, labels,
               Sum(workers, kind, [&](auto& of) -> auto& { return of.replies.at(reply); }));
  }
}

void AddHistogram(MetricFamily& family, Labels labels, const LatencyCounts& counts) {
  ClientMetric& metric = family.metric.emplace_back();
  metric.label = std::move(labels);
  metric.histogram.sample_sum = static_cast<double>(counts.total_ns) / 1e9;
  for (size_t i = 0; i < counts.buckets.size(); ++i) {
    metric.histogram.sample_count += counts.buckets.at(i);
    metric.histogram.bucket.push_back(
        {metric.histogram.sample_count,
         i < kLatencyBounds.size() ? std::chrono::duration<double>(kLatencyBounds.at(i)).count()
                                   : std::numeric_limits<double>::infinity()});
  }
}

}  // namespace

void LatencyCounts::Add(const Traffic::OfKind& traffic) {
  for (size_t i = 0; i < buckets.size(); ++i) buckets.at(i) += traffic.latencies.at(i).get();
  total_ns += traffic.latency_ns.get();
}

const std::shared_ptr<std::vector<Traffic>>& TrafficBoard::Of(StoreId store) {
  std::shared_ptr<std::vector<Traffic>>& traffic = stores_[store];
  if (!traffic) traffic = std::make_shared<std::vector<Traffic>>(workers_);
  return traffic;
}

LatencyCounts TrafficBoard::LatencyOf(StoreId store) {
  LatencyCounts counts;
  for (const Traffic& traffic : *Of(store)) {
    counts.Add(traffic.reads);
    counts.Add(traffic.writes);
  }
  return counts;
}

void TrafficBoard::Collect(std::vector<MetricFamily>& families) const {
  using enum prometheus::MetricType;
  MetricFamily requests{"tikv_sidecar_requests_total",
                        "KV requests from clients, one for each entry of a batch.", Counter};
  MetricFamily replies{"tikv_sidecar_replies_total", "The stores' own replies, by what they said.",
                       Counter};
  MetricFamily durations{"tikv_sidecar_request_duration_seconds",
                         "Time from sending a request to the store's reply.", Histogram};
  MetricFamily checks{
      "tikv_sidecar_apply_check_calls_total",
      "The sidecar's own calls that compare a follower's progress with its leader's.", Counter};
  MetricFamily answers{
      "tikv_sidecar_follower_answers_total",
      "Followers' answers to a store's steered reads, by whether they proved safe.", Counter};
  MetricFamily moves{"tikv_sidecar_cdc_subscriptions_moved_total",
                     "Change feed subscriptions that were moved off a dead store.", Counter};
  for (const auto& [store, shared] : stores_) {
    const std::vector<Traffic>& workers = *shared;
    const auto sum = [&](Tally Traffic::*tally) { return Sum(workers, tally, std::identity()); };
    const ClientMetric::Label id{"store", std::to_string(store)};
    AddCounter(moves, {{"action", "hint"}, id}, sum(&Traffic::moves_hinted));
    AddCounter(moves, {{"action", "region_not_found"}, id}, sum(&Traffic::moves_not_found));
    AddCounter(moves, {{"action", "reroute"}, id}, sum(&Traffic::moves_rerouted));
    AddCounter(checks, {id}, sum(&Traffic::apply_check_calls));
    AddCounter(answers, {{"result", "used"}, id}, sum(&Traffic::follower_answers_used));
    AddCounter(answers, {{"result", "dropped"}, id}, sum(&Traffic::follower_answers_dropped));
    for (const auto& [name, kind] : {std::pair{"read", &Traffic::reads},
                                     {"write", &Traffic::writes},
                                     {"store", &Traffic::store_commands}}) {
      const Labels labels = {{"kind", name}, id};
      AddCounter(requests, labels,
                 Sum(workers, kind, [](auto& of) -> auto& { return of.requests; }));
      if (kind == &Traffic::store_commands) continue;
      AddReplies(replies, labels, workers, kind);
      LatencyCounts counts;
      for (const Traffic& traffic : workers) counts.Add(traffic.*kind);
      AddHistogram(durations, labels, counts);
    }
  }
  for (MetricFamily* family : {&requests, &replies, &durations, &checks, &answers, &moves})
    families.push_back(std::move(*family));
}

}  // namespace sidecar
