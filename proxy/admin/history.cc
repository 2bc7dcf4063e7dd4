#include "proxy/admin/history.h"

#include <numeric>

namespace sidecar {
namespace {

constexpr Duration kSamplePeriod = 2s;

using Milliseconds = std::chrono::duration<double, std::milli>;

Milliseconds Percentile99(const LatencyCounts& counts, uint64_t replies) {
  double rank = 0.99 * static_cast<double>(replies);
  Milliseconds lower{};
  for (size_t i = 0; i < kLatencyBounds.size(); ++i) {
    const auto count = static_cast<double>(counts.buckets.at(i));
    if (rank <= count) return lower + (kLatencyBounds.at(i) - lower) * rank / count;
    rank -= count;
    lower = kLatencyBounds.at(i);
  }
  return lower;
}

std::optional<History::Sample> SampleBetween(const LatencyCounts& before, LatencyCounts after,
                                             Instant now) {
  for (size_t i = 0; i < after.buckets.size(); ++i) after.buckets.at(i) -= before.buckets.at(i);
  const uint64_t replies = std::reduce(after.buckets.begin(), after.buckets.end());
  if (replies == 0) return std::nullopt;
  const Milliseconds total = std::chrono::nanoseconds(after.total_ns - before.total_ns);
  return History::Sample{now, replies, static_cast<float>((total / replies).count()),
                         static_cast<float>(Percentile99(after, replies).count())};
}

}  // namespace

History::History(Loop& loop, const Metrics& metrics) : loop_(loop), metrics_(metrics) {
  timer_.FireIn(kSamplePeriod);
}

void History::Record(StoreId store, const std::optional<StoreStatus>& status) {
  if (!status) {
    stores_.erase(store);
    return;
  }
  std::deque<StoreStatus>& states = stores_[store].states;
  if (!states.empty() && states.back().state == status->state &&
      states.back().reason == status->reason)
    return;
  if (states.size() == kMaxStateChanges) states.pop_front();
  states.emplace_back(*status).since = loop_.Now();
}

void History::TakeSamples() {
  const Instant start = loop_.Now() - kHistoryWindow;
  for (auto& [id, store] : stores_) {
    LatencyCounts counts;
    for (const Traffic& traffic : *metrics_.stores.at(id).traffic) {
      for (const Traffic::OfKind* kind : {&traffic.reads, &traffic.writes}) {
        for (size_t i = 0; i < counts.buckets.size(); ++i)
          counts.buckets.at(i) += kind->latencies.at(i).get();
        counts.total_ns += kind->latency_ns.get();
      }
    }
    if (const auto sample =
            SampleBetween(std::exchange(store.counted, counts), counts, loop_.Now())) {
      store.latency.push_back(*sample);
    }
    while (!store.latency.empty() && store.latency.front().at < start) store.latency.pop_front();
    while (store.states.size() > 1 && store.states[1].since < start) store.states.pop_front();
  }
  timer_.FireIn(kSamplePeriod);
}

}  // namespace sidecar
