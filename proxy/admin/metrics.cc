#include "proxy/admin/metrics.h"

#include <prometheus/text_serializer.h>

#include "proxy/version.h"

namespace sidecar {
namespace {

constexpr const char* kPrefix = "tikv_sidecar_";

prometheus::Labels LabelsOf(StoreId store, const char* name, std::string_view value) {
  return {{"store", std::to_string(store)}, {name, std::string(value)}};
}

prometheus::Labels LabelsOf(LookupSource source) {
  constexpr std::array kNames = {"pd", "pd_scan", "replica"};
  return {{"source", kNames.at(static_cast<size_t>(source))}};
}

}  // namespace

Metrics::Metrics(Mode mode) {
  NewGauges("build_info", "Always 1, with the version and the mode as labels.")
      .Add({{"version", std::string(kVersion)}, {"mode", std::string(NameOf(mode))}})
      .Set(1);
  for (const char* how : {"expired", "revoked", "deleted"}) ghosts_.Add({{"how", how}});
  for (const auto source : {LookupSource::kPd, LookupSource::kPdScan, LookupSource::kReplica}) {
    lookups_.Add(LabelsOf(source));
  }
}

RequestCounters Metrics::RequestCountersOf(StoreId store) {
  // A series that first appears with its first event would hide that event from rate().
  using enum Action;
  for (const Action action : {kFail, kHint, kRegionNotFound, kFollowerRead, kHold}) {
    interventions_.Add(LabelsOf(store, "action", NameOf(action)));
  }
  for (const StoreState state : kStoreStates)
    state_changes_.Add(LabelsOf(store, "state", NameOf(state)));
  return {.reads = &requests_.Add(LabelsOf(store, "kind", "read")),
          .writes = &requests_.Add(LabelsOf(store, "kind", "write")),
          .store_commands = &requests_.Add(LabelsOf(store, "kind", "store")),
          .failures = &interventions_.Add(LabelsOf(store, "action", NameOf(kFail))),
          .moves = {.hinted = &moves_.Add(LabelsOf(store, "action", NameOf(kHint))),
                    .not_found = &moves_.Add(LabelsOf(store, "action", NameOf(kRegionNotFound))),
                    .rerouted = &moves_.Add(LabelsOf(store, "action", "reroute"))}};
}

void Metrics::CountIntervention(StoreId store, Action action) {
  interventions_.Add(LabelsOf(store, "action", NameOf(action))).Increment();
}

void Metrics::CountProbe(StoreId store, ProbeOutcome outcome) {
  probes_.Add(LabelsOf(store, "result", NameOf(outcome))).Increment();
}

void Metrics::CountLookup(LookupSource source) { lookups_.Add(LabelsOf(source)).Increment(); }

void Metrics::CountGhost(std::string_view how) {
  ghosts_.Add({{"how", std::string(how)}}).Increment();
}

void Metrics::CountStateChange(StoreId store, StoreState state) {
  state_changes_.Add(LabelsOf(store, "state", NameOf(state))).Increment();
}

void Metrics::SetState(StoreId store, std::optional<StoreState> state) {
  for (const StoreState each : kStoreStates) {
    prometheus::Gauge& gauge = states_.Add(LabelsOf(store, "state", NameOf(each)));
    gauge.Set(each == state ? 1 : 0);
    if (!state) states_.Remove(&gauge);
  }
}

std::string Metrics::Render(const Levels& levels) {
  held_.Add({}).Set(static_cast<double>(levels.held_requests));
  connections_.Add({}).Set(static_cast<double>(levels.client_connections));
  subscriptions_.Add({}).Set(static_cast<double>(levels.subscriptions));
  pd_reachable_.Add({}).Set(levels.pd_reachable ? 1 : 0);
  return prometheus::TextSerializer().Serialize(registry_.Collect());
}

Metrics::Counters& Metrics::NewCounters(const std::string& name, const std::string& help) {
  return prometheus::BuildCounter().Name(kPrefix + name).Help(help).Register(registry_);
}

Metrics::Gauges& Metrics::NewGauges(const std::string& name, const std::string& help) {
  return prometheus::BuildGauge().Name(kPrefix + name).Help(help).Register(registry_);
}

}  // namespace sidecar
