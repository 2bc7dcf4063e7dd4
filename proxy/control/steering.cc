#include "proxy/control/steering.h"

#include <nlohmann/json.hpp>

#include "proxy/log.h"

namespace sidecar {

Steering::Steering(Parts parts)
    : parts_(parts),
      stores_(*this, std::random_device()()),
      leaders_(stores_, *this, std::random_device()()) {}

void Steering::OnStoreListed(StoreId id, const StoreDirectory::Store& store) {
  if (store.tombstone) {
    TellStores().Forget(id);
    parts_.rpc.Redial(store.address);
  } else {
    TellStores().Watch(id, store.version, Now());
  }
  Publish(id);
}

StoreMonitor& Steering::TellStores() {
  wake_.Schedule();
  return stores_;
}

LeaderQuestions& Steering::TellLeaders() {
  wake_.Schedule();
  return leaders_;
}

void Steering::Probe(StoreId store, const ProbeOrder& order) {
  ProbeRead read{RoadTo(store, order.via), order};
  read.order.target.route.peer.store = store;
  prober_.Probe(std::move(read), [this, store, via = order.via](ProbeResult result) {
    if (parts_.metrics.stores.contains(store))
      ++parts_.metrics.stores[store].probes[NameOf(result.outcome)];
    TellStores().OnProbeResult(store, via, result.outcome, Now());
  });
}

// No neighbour passes a health check on.
void Steering::Ping(StoreId store, StoreId via) {
  const auto report = [this, store, via](bool answered) {
    TellStores().OnPingResult(store, via, answered, Now());
  };
  if (via == 0) {
    prober_.Ping(store, AddressOf(store), report);
  } else {
    prober_.PingLink(RoadTo(store, via), kPingTimeout,
                     [report](PingOutcome outcome) { report(outcome == PingOutcome::kAnswered); });
  }
}

void Steering::PingLink(StoreId store, StoreId via) {
  ++parts_.metrics.stores.at(store).link_pings[via == 0 ? "direct" : "detour"];
  prober_.PingLink(RoadTo(store, via), kLinkPingTimeout, [this, store, via](PingOutcome outcome) {
    TellStores().OnLinkPing(store, via, outcome, Now());
  });
}

void Steering::ListEvictions() {
  ++parts_.metrics.lookups["pd_evictions"];
  scheduling_.ListEvictions([this](const std::vector<StoreId>& evicted) {
    TellStores().OnEvictions(evicted, Now());
    for (const StoreId store : evicted) TellLeaders().OnEvicted(store);
  });
}

// Only while an operator is looking, or every host would ask through every incident.
void Steering::CountLeaders() {
  const auto is_ill = [](const auto& store) { return store.second.ailment.has_value(); };
  if (Now() < next_leader_count_ || std::ranges::none_of(parts_.metrics.stores, is_ill)) return;
  next_leader_count_ = Now() + kLeaderCountPeriod;
  ++parts_.metrics.lookups["pd_leader_counts"];
  scheduling_.CountLeaders([this](StoreId store, uint64_t leaders) {
    if (const auto found = parts_.metrics.stores.find(store); found != parts_.metrics.stores.end())
      found->second.leaders = {leaders, Now()};
  });
}

void Steering::OnStoreChanged(StoreId store, const StoreStatus& previous) {
  const StoreStatus status = stores_.StatusOf(store);
  const Treatment treatment = stores_.TreatmentOf(store);
  const bool ill = status.ailment.has_value();
  const LogFields fields({{"store", store}, {"state", NameOf(status.state)}});
  if (status.via != previous.via) {
    spdlog::info("store {}: {} {}", store, treatment.enforced ? "requests go" : "requests would go",
                 status.via == 0 ? "directly again" : fmt::format("through store {}", status.via));
  }
  if (status.evicted && !previous.evicted)
    spdlog::info("store {}: PD is evicting its leaders", store);
  const bool changed = status.IsNewsAfter(previous);
  if (changed || (ill && status.reason != previous.reason)) {
    spdlog::log(ill ? spdlog::level::warn : spdlog::level::info, "store {} ({}): {} {}: {}", store,
                AddressOf(store).ToString(),
                changed ? fmt::format("{} ->", NameOf(previous.state)) : "still",
                NameOf(status.state), status.reason);
    if (treatment.unreachable) parts_.refresher.Hurry();  // It may have moved.
  }
  if (changed) ++parts_.metrics.stores[store].state_changes[NameOf(status.state)];
  Publish(store);
}

void Steering::AskPd(RegionId region) {
  ++parts_.metrics.lookups["pd"];
  parts_.pd.GetRegion(region, [this, region](const absl::StatusOr<RegionPage>& page) {
    std::optional<RegionReport> report;
    if (page.ok())
      report = page->regions.empty() ? RegionReport{.id = region} : page->regions.front();
    TellLeaders().OnPdLookup(region, report, Now());
  });
}

// Scans go by key, and the sidecar keeps none, so the region is looked up first.
void Steering::ScanPd(RegionId region) {
  auto on_page = [this](const absl::StatusOr<RegionPage>& page) {
    TellLeaders().OnPdScan(page.ok() ? page->regions : std::span<const RegionReport>(), Now());
  };
  ++parts_.metrics.lookups["pd"];
  parts_.pd.GetRegion(region, [this, on_page](const absl::StatusOr<RegionPage>& first) {
    if (!first.ok() || first->regions.empty()) {
      on_page(first);
      return;
    }
    ++parts_.metrics.lookups["pd_scan"];
    parts_.pd.ScanRegions(first->start_key, on_page);
  });
}

void Steering::AskReplica(const Route& route) {
  ++parts_.metrics.lookups["replica"];
  const StoreId store = route.peer.store;
  prober_.LookUp(
      RoadTo(store, stores_.TreatmentOf(store).path()), route,
      [this, route](ProbeResult result) { TellLeaders().OnReplicaLookup(route, result, Now()); });
}

void Steering::MoveLeader(RegionId region, StoreId from, StoreId to) {
  const Intervention move{Reason::kStuckLeader, from, region,
                          "transfer-leader",    to,   stores_.TreatmentOf(from).enforced};
  parts_.metrics.stores.at(from).traffic->back().Count(move);
  AddToJournal(move);
  if (move.enforced) scheduling_.TransferLeader(region, to);
}

void Steering::AddToJournal(const Intervention& intervention) {
  const StoreStatus status = stores_.StatusOf(intervention.store);
  parts_.journal.Record({intervention, Now(), status.state, status.reason});
  if (intervention.reason == Reason::kLeaderMoved || intervention.reason == Reason::kMovedInFlight)
    parts_.witness.OnLeaderMoved(intervention.store);
}

void Steering::Answer(Ticket ticket, const Whereabouts& whereabouts) {
  Worker& worker = parts_.workers.OwnerOf(ticket);
  worker.loop().Post([&worker, ticket, whereabouts] { worker.kv().OnAnswer(ticket, whereabouts); });
}

void Steering::Publish(StoreId store) {
  const StoreDirectory::Store& listed = parts_.directory.stores().at(store);
  const StoreStatus status = stores_.StatusOf(store);
  Metrics::Store& counted = parts_.metrics.stores[store];
  counted.status = status;
  counted.address = listed.address.ToString();
  if (!counted.traffic)
    counted.traffic = std::make_shared<std::vector<Traffic>>(parts_.workers.size() + 1);
  parts_.history.Record(store, listed.tombstone ? std::nullopt : std::optional(status));
  const StoreView view{
      .id = store,
      .address = listed.address,
      .listen = listed.listen.ToString(),
      .status = listed.status.value_or(Address()),
      .version = listed.version,
      .tombstone = listed.tombstone,
      .treatment = stores_.TreatmentOf(store),
      .traffic = counted.traffic,
  };
  parts_.workers.Tell([view](Worker& worker) { worker.kv().Update(view); });
  if (listed.tombstone) {
    parts_.witness.Forget(store);
    parts_.metrics.stores.erase(store);
  } else {
    parts_.witness.LookAt(store);
  }
}

void Steering::Wake() {
  stores_.Wake(Now());
  leaders_.Wake(Now());
  timer_.FireAt(std::min(stores_.next_wake(), leaders_.next_wake()));
}

}  // namespace sidecar
