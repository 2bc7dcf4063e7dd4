#include "proxy/admin/metrics.h"

#include <prometheus/text_serializer.h>

#include "proxy/admin/process_metrics.h"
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

prometheus::Labels LabelsOf(Reloaded what) {
  return {{"what", what == Reloaded::kConfig ? "config" : "certificates"}};
}

prometheus::Labels LabelsOf(Reloaded what, bool succeeded) {
  prometheus::Labels labels = LabelsOf(what);
  labels["result"] = succeeded ? "ok" : "refused";
  return labels;
}

prometheus::Labels LabelsOf(StoreId store, Action action, const Reason& reason) {
  prometheus::Labels labels = LabelsOf(store, "action", NameOf(action));
  labels["reason"] = reason.code;
  return labels;
}

// A series that first appears with its first event would hide that event from rate().
constexpr auto kUsualInterventions = std::to_array<std::pair<Action, Reason>>({
    {Action::kHint, reasons::kLeaderMoved},
    {Action::kFollowerRead, reasons::kStillLeads},
    {Action::kRegionNotFound, reasons::kRouteOutdated},
    {Action::kHold, reasons::kLeaderUnknown},
    {Action::kFail, reasons::kStoreDown},
});

// A series that does not apply is left out.
void SetOrRemove(prometheus::Family<prometheus::Gauge>& family, const prometheus::Labels& labels,
                 std::optional<double> value) {
  prometheus::Gauge& gauge = family.Add(labels);
  if (value) {
    gauge.Set(*value);
  } else {
    family.Remove(&gauge);
  }
}

template <typename Metric>
void RemoveSeries(prometheus::Family<Metric>& family, StoreId store) {
  const prometheus::ClientMetric::Label wanted{"store", std::to_string(store)};
  for (const prometheus::MetricFamily& collected : family.Collect()) {
    for (const prometheus::ClientMetric& series : collected.metric) {
      if (std::ranges::count(series.label, wanted) == 0) continue;
      prometheus::Labels labels;
      for (const auto& [name, value] : series.label) labels[name] = value;
      family.Remove(&family.Add(labels));
    }
  }
}

}  // namespace

Metrics::Metrics(size_t workers) : traffic_(workers) {
  for (const char* how : {"expired", "revoked", "deleted"}) ghosts_.Add({{"how", how}});
  for (const auto source : {LookupSource::kPd, LookupSource::kPdScan, LookupSource::kReplica}) {
    lookups_.Add(LabelsOf(source));
  }
  for (const Reloaded what : {Reloaded::kConfig, Reloaded::kCertificates}) {
    for (const bool succeeded : {true, false}) reloads_.Add(LabelsOf(what, succeeded));
    ClearRefusal(what);
  }
}

void Metrics::CountIntervention(const Journal::Entry& entry) {
  if (entry.store != 0 && !traffic_.Has(entry.store)) return;
  Counters& family = entry.enforced ? interventions_ : observed_;
  family.Add(LabelsOf(entry.store, entry.action, entry.reason)).Increment();
}

void Metrics::CountProbe(StoreId store, ProbeOutcome outcome) {
  if (traffic_.Has(store)) probes_.Add(LabelsOf(store, "result", NameOf(outcome))).Increment();
}

void Metrics::CountLookup(LookupSource source) { lookups_.Add(LabelsOf(source)).Increment(); }

void Metrics::CountGhost(std::string_view how) {
  ghosts_.Add({{"how", std::string(how)}}).Increment();
}

void Metrics::CountStateChange(StoreId store, StoreState state) {
  state_changes_.Add(LabelsOf(store, "state", NameOf(state))).Increment();
}

void Metrics::SetStatus(StoreId store, const StoreStatus& status) {
  for (const StoreState state : kStoreStates) {
    const prometheus::Labels labels = LabelsOf(store, "state", NameOf(state));
    states_.Add(labels).Set(status.state == state ? 1 : 0);
    state_changes_.Add(labels);
  }
  for (const Pin::As as : {Pin::As::kAvoided, Pin::As::kTrusted}) {
    SetOrRemove(pins_, LabelsOf(store, "as", NameOf(as)),
                status.pin.as == as ? std::optional(1) : std::nullopt);
  }
  for (const auto& [action, reason] : kUsualInterventions) {
    interventions_.Add(LabelsOf(store, action, reason));
    observed_.Add(LabelsOf(store, action, reason));
  }
}

void Metrics::Forget(StoreId store) {
  traffic_.Forget(store);
  for (Gauges* family : {&states_, &pins_}) RemoveSeries(*family, store);
  for (Counters* family : {&state_changes_, &interventions_, &observed_, &probes_})
    RemoveSeries(*family, store);
}

void Metrics::SetMode(Mode mode) {
  for (const Mode each : kModes) {
    const std::string name(NameOf(each));
    modes_.Add({{"mode", name}}).Set(each == mode ? 1 : 0);
    SetOrRemove(build_, {{"version", std::string(kVersion)}, {"mode", name}},
                each == mode ? std::optional(1) : std::nullopt);
  }
}

void Metrics::CountReload(Reloaded what, bool succeeded) {
  reloads_.Add(LabelsOf(what, succeeded)).Increment();
  last_reload_.Add(LabelsOf(what)).Set(succeeded ? 1 : 0);
}

void Metrics::ClearRefusal(Reloaded what) { last_reload_.Add(LabelsOf(what)).Set(1); }

void Metrics::SetExpiries(const std::map<std::string, std::chrono::sys_seconds>& expiries) {
  for (const char* name : {"ca", "cert", "listen-cert"}) {
    const auto found = expiries.find(name);
    SetOrRemove(expiries_, {{"certificate", name}},
                found == expiries.end()
                    ? std::nullopt
                    : std::optional(static_cast<double>(found->second.time_since_epoch().count())));
  }
}

std::string Metrics::Render(const Levels& levels) {
  held_.Add({}).Set(static_cast<double>(levels.held_requests));
  connections_.Add({}).Set(static_cast<double>(levels.client_connections));
  subscriptions_.Add({}).Set(static_cast<double>(levels.subscriptions));
  pd_reachable_.Add({}).Set(levels.pd_reachable ? 1 : 0);
  budgets_.Add({{"budget", "follower_reads"}}).Set(levels.budgets.follower_reads);
  budgets_.Add({{"budget", "pd_lookups"}}).Set(levels.budgets.pd_lookups);
  budgets_.Add({{"budget", "replica_lookups"}}).Set(levels.budgets.replica_lookups);

  std::vector<prometheus::MetricFamily> families = registry_.Collect();
  traffic_.Collect(families);
  CollectProcessMetrics(families);
  return prometheus::TextSerializer().Serialize(families);
}

Metrics::Counters& Metrics::NewCounters(const std::string& name, const std::string& help) {
  return prometheus::BuildCounter().Name(kPrefix + name).Help(help).Register(registry_);
}

Metrics::Gauges& Metrics::NewGauges(const std::string& name, const std::string& help) {
  return prometheus::BuildGauge().Name(kPrefix + name).Help(help).Register(registry_);
}

}  // namespace sidecar
