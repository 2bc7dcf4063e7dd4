#include "proxy/control/store_directory.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "proxy/log.h"

namespace sidecar {
namespace {

absl::Status Restarting() { return absl::AbortedError("the sidecar is restarting; ask again"); }

absl::Status NoListener(StoreId store, const absl::Status& cause) {
  if (absl::IsAborted(cause) || absl::IsNotFound(cause)) return cause;
  const std::string problem = fmt::format("store {} has no listener: {}", store, MessageOf(cause));
  static ThrottledWarning warning;
  warning.Log(problem);
  return absl::UnavailableError(problem);
}

}  // namespace

StoreDirectory::StoreDirectory(Loop& loop, const Options& options, const StateDir& state,
                               PortMap saved, Observer& observer)
    : loop_(loop),
      listen_(options.listen),
      advertised_host_(options.advertised().host),
      range_(options.store_ports),
      observer_(observer),
      map_(std::move(saved)),
      writer_(loop, state, map_, std::bind_front(&StoreDirectory::OnSaved, this)) {}

void StoreDirectory::Restore(InheritedSockets& inherited) {
  for (const auto& [id, entry] : map_.stores) {
    if (entry.tombstone) continue;
    if (absl::StatusOr<Fd> listening = inherited.TakeOrListen({listen_.host, entry.port});
        listening.ok()) {
      Apply({.id = id, .address = entry.address}, *std::move(listening));
    } else {
      spdlog::error("{}. Clients know store {} by that port, and have to ask for it again",
                    MessageOf(listening.status()), id);
    }
  }
}

void StoreDirectory::Freeze(Task on_frozen) {
  writer_.Freeze([this, on_frozen = std::move(on_frozen)]() mutable {
    TurnNewcomersAway(Restarting());
    on_frozen();
  });
}

void StoreDirectory::CloseListeners() {
  TurnNewcomersAway(Restarting());
  for (auto& [id, store] : stores_) store.listener.reset();
}

void StoreDirectory::Admit(ClusterId cluster, std::vector<StoreRecord> records,
                           ControlLink::OnAdmitted on_admitted) {
  Lookup lookup{.on_admitted = std::move(on_admitted)};
  for (const StoreRecord& record : records) lookup.stores.push_back(record.id);
  std::ranges::sort(records, {}, &StoreRecord::id);  // PD's own order varies.
  if (!records.empty()) map_.cluster = cluster;
  for (const StoreRecord& record : records) {
    if (const absl::Status status = Enter(record); !status.ok())
      lookup.failures[record.id] = NoListener(record.id, status);
  }
  if (map_ != writer_.on_disk()) writer_.Save();
  if (AwaitsDisk(lookup) && lookups_.size() < kMaxWaitingLookups) {
    lookups_.push_back(std::move(lookup));
  } else {
    Answer(lookup);
  }
}

void StoreDirectory::Reconcile(ClusterId cluster, std::vector<StoreRecord> records,
                               Instant asked_at, Task on_done) {
  // What a client has been told since may be newer than this list.
  std::erase_if(records, [&](const StoreRecord& record) {
    const Store* store = Find(record.id);
    return store != nullptr && store->named_at > asked_at;
  });
  absl::flat_hash_set<StoreId> listed;
  for (const StoreRecord& record : records) listed.insert(record.id);
  for (const auto& [id, store] : stores_) {
    if (!listed.contains(id) && !store.tombstone && store.named_at <= asked_at) {
      records.push_back({id, store.address.ToString(), store.version, true});
    }
  }
  Admit(cluster, std::move(records),
        [on_done = std::move(on_done)](const auto& /*listeners*/) mutable { on_done(); });
}

void StoreDirectory::RememberPdMembers(ClusterId cluster, const std::vector<Address>& members) {
  if (members.empty() || members == map_.pd_members) return;
  map_.cluster = cluster;
  map_.pd_members = members;
  writer_.Save();
}

const StoreDirectory::Store* StoreDirectory::Find(StoreId id) const {
  const auto found = stores_.find(id);
  return found == stores_.end() ? nullptr : &found->second;
}

absl::Status StoreDirectory::Enter(const StoreRecord& record) {
  const auto known = stores_.find(record.id);
  if (frozen()) {
    if (known == stores_.end()) return Restarting();
    known->second.named_at = loop_.Now();
    return absl::OkStatus();
  }
  const absl::StatusOr<Address> address = ParseAddress(record.address);
  if (!address.ok()) {
    return absl::InvalidArgumentError(fmt::format("its address \"{}\" is invalid: {}",
                                                  Printable(record.address),
                                                  MessageOf(address.status())));
  }
  const bool has_listener = known != stores_.end() && known->second.listener;
  if (!has_listener && !record.tombstone && !newcomers_.contains(record.id)) {
    absl::StatusOr<Fd> listening = ClaimPort(record.id);
    if (!listening.ok()) return listening.status();
    newcomers_[record.id] = {record, *std::move(listening)};
    writer_.Save();
  }
  if (const auto entry = map_.stores.find(record.id); entry != map_.stores.end())
    entry->second = {entry->second.port, address->ToString(), record.tombstone};
  if (record.tombstone && known == stores_.end()) return absl::NotFoundError("it is a tombstone");
  // A store whose port was saved earlier is still followed while the disk fails.
  if (has_listener || record.tombstone) Apply(record, Fd());
  return absl::OkStatus();
}

// A store whose own port has been taken moves to another, which clients find when they ask again.
absl::StatusOr<Fd> StoreDirectory::ClaimPort(StoreId store) {
  absl::StatusOr<Fd> listening = absl::AlreadyExistsError("");
  const auto settles = [&](uint16_t port) {
    listening = Listen({listen_.host, port});
    return !absl::IsAlreadyExists(listening.status());
  };
  const auto former = map_.stores.find(store);
  if (former != map_.stores.end() && settles(former->second.port)) return listening;
  const std::optional<uint16_t> port = map_.FindPort(store, range_, listen_.port, settles);
  if (!port) {
    return absl::ResourceExhaustedError(
        fmt::format("every port of --store-ports {}-{} is in use, or was another store's",
                    range_.first, range_.last));
  }
  if (!listening.ok()) return listening;
  if (former != map_.stores.end()) map_.former_ports.push_back(former->second.port);
  map_.stores[store].port = *port;
  return listening;
}

void StoreDirectory::Apply(const StoreRecord& record, Fd listening) {
  Store& store = stores_[record.id];
  const Address address = ParseAddress(record.address).value();  // Checked by Enter, or on loading.
  const bool moved = address != store.address || record.tombstone != store.tombstone;
  const bool changed = moved || record.version != store.version || record.status != store.status;
  store.address = address;
  store.listen = {advertised_host_, map_.stores.at(record.id).port};
  store.tombstone = record.tombstone;
  store.version = record.version;
  store.status = record.status;
  store.named_at = loop_.Now();
  if (record.tombstone) {
    if (store.listener) StopListening(store.listener->fd());
    store.listener.reset();
  } else if (listening.valid()) {
    store.listener = std::make_unique<Listener>(
        loop_, std::move(listening),
        [this, id = record.id](Fd client) { observer_.OnStoreConnection(id, std::move(client)); });
  }
  if (moved) {
    const LogFields fields(Json::object({{"store", record.id}}));
    spdlog::info(
        "store {} ({}): {}", record.id, address.ToString(),
        record.tombstone ? "removed from the cluster" : "served on " + store.listen.ToString());
  }
  if (changed) observer_.OnStoreListed(record.id, store);
}

void StoreDirectory::OnSaved(const absl::Status& status) {
  absl::erase_if(newcomers_, [&](auto& entry) {
    const auto saved = writer_.on_disk().stores.find(entry.first);
    if (saved == writer_.on_disk().stores.end() ||
        saved->second.port != map_.stores.at(entry.first).port) {
      return false;
    }
    Apply(entry.second.record, std::move(entry.second.listening));
    return true;
  });
  if (status.ok()) {
    observer_.OnStateSaved();
    AnswerLookups();
  } else {
    TurnNewcomersAway(status);
  }
}

// Each keeps its place in the map, and comes again when PD next names it.
void StoreDirectory::TurnNewcomersAway(const absl::Status& cause) {
  for (const auto& [id, newcomer] : std::exchange(newcomers_, {})) {
    const absl::Status failure = NoListener(id, cause);
    for (Lookup& lookup : lookups_) lookup.failures[id] = failure;
  }
  AnswerLookups();
}

void StoreDirectory::AnswerLookups() {
  for (Lookup& lookup : std::exchange(lookups_, {})) {
    if (AwaitsDisk(lookup)) {
      lookups_.push_back(std::move(lookup));
    } else {
      Answer(lookup);
    }
  }
}

bool StoreDirectory::AwaitsDisk(const Lookup& lookup) const {
  return std::ranges::any_of(lookup.stores, [&](StoreId id) { return newcomers_.contains(id); });
}

void StoreDirectory::Answer(Lookup& lookup) const {
  std::vector<absl::StatusOr<std::string>> listeners;
  for (const StoreId id : lookup.stores) {
    if (const auto failure = lookup.failures.find(id); failure != lookup.failures.end()) {
      listeners.emplace_back(failure->second);
    } else if (newcomers_.contains(id)) {
      listeners.emplace_back(absl::AbortedError(fmt::format(
          "at the limit of {} lookups that wait for the state directory", kMaxWaitingLookups)));
    } else {
      listeners.emplace_back(stores_.at(id).listen.ToString());
    }
  }
  lookup.on_admitted(std::move(listeners));
}

}  // namespace sidecar
