#include "proxy/control/steering.h"

#include <random>

#include "proxy/log.h"

namespace sidecar {

Steering::Steering(Mode mode, Parts parts)
    : mode_(mode), parts_(parts), router_(*this, std::random_device()()) {
  router_.SetEnforcing(mode == Mode::kEnforce, parts_.loop.Now());
  parts_.metrics.SetMode(mode);
}

void Steering::SetMode(Mode mode) {
  const Mode previous = std::exchange(mode_, mode);
  parts_.metrics.SetMode(mode);
  parts_.workers.Update(mode);
  Feed([&](Router& router, Instant now) { router.SetEnforcing(mode == Mode::kEnforce, now); });
  if (previous != Mode::kPassthrough && mode != Mode::kPassthrough) return;
  for (const auto& [id, store] : parts_.directory.stores()) {
    OnStoreListed(id, store);
    Feed([id = id](Router& router, Instant now) { router.ProbeAfresh(id, now); });
  }
}

void Steering::Observe(Question question) {
  question.observed = true;
  Feed([&](Router& router, Instant now) { router.Ask(++last_observed_ticket_, question, now); });
}

void Steering::Record(const Question& question, const Verdict& verdict) {
  const StoreStatus status = StatusOf(question.store);
  const Journal::Entry entry{.at = parts_.loop.Now(),
                             .store = question.store,
                             .region = question.region,
                             .command = question.command->method,
                             .action = verdict.action,
                             .reason = verdict.reason,
                             .to_store = verdict.peer.store,
                             .state = status.state,
                             .evidence = status.reason,
                             .enforced = !question.observed};
  parts_.journal.Record(entry);
  parts_.metrics.CountIntervention(entry);
}

void Steering::OnStoreListed(StoreId id, const StoreDirectory::Store& store) {
  Feed([&](Router& router, Instant now) {
    if (store.tombstone || mode_ == Mode::kPassthrough) {
      router.ForgetStore(id);
      prober_.HangUp(store.address);
    } else {
      router.WatchStore(id, store.version, now);
    }
  });
  Publish(id);
}

StoreStatus Steering::StatusOf(StoreId store) const {
  if (mode_ != Mode::kPassthrough) return router_.StatusOf(store);
  return {StoreState::kHealthy, "passthrough mode judges no store",
          parts_.directory.stores().at(store).named_at};
}

void Steering::Probe(StoreId store, const ProbeOrder& order) {
  ProbeRead read{AddressOf(store), order};
  read.order.target.route.peer.store = store;
  prober_.Probe(std::move(read), [this, store](ProbeResult result) {
    parts_.metrics.CountProbe(store, result.outcome);
    Feed([&](Router& router, Instant now) { router.OnProbeResult(store, result.outcome, now); });
  });
}

void Steering::Ping(StoreId store) {
  prober_.Ping(store, AddressOf(store), [this, store](bool answered) {
    Feed([&](Router& router, Instant now) { router.OnPingResult(store, answered, now); });
  });
}

void Steering::ProbeThrough(StoreId neighbour, StoreId store) {
  const ProbeOrder order{.target = {.route = {.peer = {.store = store}}},
                         .timeout = kLookupTimeout};
  prober_.Read({AddressOf(neighbour), order, AddressOf(store).ToString()}, [this, store](
                                                                               ProbeResult result) {
    const bool reached = result.outcome == ProbeOutcome::kAnswered;
    Feed([&](Router& router, Instant now) { router.OnNeighbourResult(store, reached, now); });
  });
}

void Steering::AskPd(RegionId region) {
  parts_.metrics.CountLookup(LookupSource::kPd);
  parts_.pd.GetRegion(region, [this, region](const absl::StatusOr<RegionPage>& page) {
    std::optional<RegionReport> report;
    if (page.ok())
      report = page->regions.empty() ? RegionReport{.id = region} : page->regions.front();
    Feed([&](Router& router, Instant now) { router.OnPdLookup(region, report, now); });
  });
}

// Scans go by key, and the sidecar keeps none, so the region is looked up first.
void Steering::ScanPd(RegionId region) {
  auto on_page = [this](const absl::StatusOr<RegionPage>& page) {
    Feed([&](Router& router, Instant now) {
      router.OnPdScan(page.ok() ? page->regions : std::span<const RegionReport>(), now);
    });
  };
  parts_.metrics.CountLookup(LookupSource::kPd);
  parts_.pd.GetRegion(region, [this, on_page](const absl::StatusOr<RegionPage>& first) {
    if (!first.ok() || first->regions.empty()) {
      on_page(first);
      return;
    }
    parts_.metrics.CountLookup(LookupSource::kPdScan);
    parts_.pd.ScanRegions(first->start_key, on_page);
  });
}

void Steering::AskReplica(const Route& route) {
  parts_.metrics.CountLookup(LookupSource::kReplica);
  prober_.LookUp(AddressOf(route.peer.store), route, [this, route](ProbeResult result) {
    Feed([&](Router& router, Instant now) { router.OnReplicaLookup(route, result, now); });
  });
}

void Steering::Tell(Ticket ticket, const Question& question, const Verdict& verdict) {
  if (IsIntervention(verdict.action)) Record(question, verdict);
  if (verdict.action != Action::kHold && !question.observed) {
    parts_.workers.OwnerOf(ticket).Tell(ticket, verdict);
  }
}

void Steering::StoreChanged(StoreId store, StoreState previous) {
  const StoreStatus status = router_.StatusOf(store);
  if (status.state != previous || status.cut_off) {
    spdlog::log(IsIll(status.state) ? spdlog::level::warn : spdlog::level::info,
                "store {} ({}): {} -> {}: {}", store, AddressOf(store).ToString(), NameOf(previous),
                NameOf(status.state), status.reason);
  }
  if (status.state != previous) parts_.metrics.CountStateChange(store, status.state);
  if (status.state == StoreState::kDown) parts_.refresher.Hurry();  // It may have moved.
  Publish(store);
}

void Steering::Publish(StoreId store) {
  const StoreDirectory::Store& listed = parts_.directory.stores().at(store);
  const StoreStatus status = StatusOf(store);
  const auto shown = listed.tombstone ? std::nullopt : std::optional(status);
  parts_.metrics.SetStatus(store, status);
  parts_.history.Record(store, shown);
  parts_.workers.Update(StoreView{
      .id = store,
      .address = listed.address,
      .listen = listed.listen.ToString(),
      .status = listed.status.value_or(Address()),
      .version = listed.version,
      .tombstone = listed.tombstone,
      .state = status.state,
      .since = status.since,
      .cut_off = status.cut_off,
      .traffic = parts_.metrics.traffic().Of(store),
  });
  if (listed.tombstone) parts_.metrics.Forget(store);
}

void Steering::Wake() {
  router_.Wake(parts_.loop.Now());
  timer_.FireAt(router_.next_wake());
}

}  // namespace sidecar
