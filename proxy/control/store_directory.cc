#include "proxy/control/store_directory.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "proxy/log.h"

namespace sidecar {

StoreDirectory::StoreDirectory(Loop& loop, const Options& options, const StateDir& state,
                               Observer& observer)
    : loop_(loop),
      host_(options.listen.host),
      advertised_host_(options.advertised().host),
      range_(options.store_ports),
      state_(state),
      observer_(observer) {}

absl::Status StoreDirectory::Restore(PortMap saved, InheritedSockets& inherited) {
  saved_ = std::move(saved);
  for (const auto& [id, entry] : saved_.stores) {
    if (entry.tombstone) continue;
    absl::StatusOr<Fd> listening = inherited.TakeOrListen({host_, entry.port});
    if (!listening.ok()) {
      return absl::UnavailableError(fmt::format("{} (clients know store {} by that port)",
                                                MessageOf(listening.status()), id));
    }
    Apply({.id = id, .address = entry.address}, entry.port, *std::move(listening));
  }
  return absl::OkStatus();
}

void StoreDirectory::CloseListeners() {
  frozen_ = true;
  for (auto& [id, store] : stores_) store.listener.reset();
}

std::vector<absl::StatusOr<std::string>> StoreDirectory::Admit(
    ClusterId cluster, std::span<const StoreRecord> records) {
  std::vector<absl::StatusOr<std::string>> listeners;
  const auto is_unchanged = [this](const StoreRecord& record) { return IsUnchanged(record); };
  if (frozen_ || (cluster == saved_.cluster && std::ranges::all_of(records, is_unchanged))) {
    for (const StoreRecord& record : records) listeners.push_back(Recall(record));
    return listeners;
  }

  PortMap map = saved_;
  map.cluster = cluster;
  std::vector<absl::StatusOr<Fd>> claims;
  for (const StoreRecord& record : records) claims.push_back(Claim(record, map));

  const absl::Status stored = map == saved_ ? absl::OkStatus() : state_.Save(map);
  if (stored.ok()) saved_ = std::move(map);

  static ThrottledWarning warning;
  if (!stored.ok()) warning.Log(MessageOf(stored));
  for (size_t i = 0; i < records.size(); ++i) {
    const StoreRecord& record = records[i];
    // A store whose port was saved earlier is still followed while the disk fails.
    const auto entry = saved_.stores.find(record.id);
    if (claims[i].ok() && entry != saved_.stores.end()) {
      Apply(record, entry->second.port, *std::move(claims[i]));
      listeners.emplace_back(Address{advertised_host_, entry->second.port}.ToString());
      continue;
    }
    const std::string problem =
        fmt::format("store {} has no listener: {}", record.id,
                    MessageOf(claims[i].ok() ? stored : claims[i].status()));
    if (!record.tombstone) warning.Log(problem);
    listeners.emplace_back(absl::UnavailableError(problem));
  }
  return listeners;
}

void StoreDirectory::Reconcile(ClusterId cluster, std::vector<StoreRecord> records,
                               Instant asked_at) {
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
  Admit(cluster, records);
}

const StoreDirectory::Store* StoreDirectory::Find(StoreId id) const {
  const auto found = stores_.find(id);
  return found == stores_.end() ? nullptr : &found->second;
}

bool StoreDirectory::IsUnchanged(const StoreRecord& record) const {
  const Store* store = Find(record.id);
  const auto entry = saved_.stores.find(record.id);
  return store != nullptr && entry != saved_.stores.end() && store->version == record.version &&
         store->status == record.status && entry->second.address == record.address &&
         entry->second.tombstone == record.tombstone &&
         store->address.ToString() == record.address && store->tombstone == record.tombstone;
}

absl::StatusOr<std::string> StoreDirectory::Recall(const StoreRecord& record) {
  const auto known = stores_.find(record.id);
  if (known == stores_.end()) return absl::AbortedError("the sidecar is restarting; ask again");
  known->second.named_at = loop_.Now();
  return known->second.listen.ToString();
}

// Enters the record in `map`, and returns its listening socket if it needs a new one.
absl::StatusOr<Fd> StoreDirectory::Claim(const StoreRecord& record, PortMap& map) const {
  const absl::StatusOr<Address> address = ParseAddress(record.address);
  if (!address.ok()) {
    return absl::InvalidArgumentError(fmt::format("its address \"{}\" is invalid: {}",
                                                  Printable(record.address),
                                                  MessageOf(address.status())));
  }
  if (const auto known = map.stores.find(record.id); known != map.stores.end()) {
    known->second.address = address->ToString();
    known->second.tombstone = record.tombstone;
    const Store* store = Find(record.id);
    if (record.tombstone || (store != nullptr && !store->tombstone)) return Fd();
    return Listen({host_, known->second.port});
  }
  if (record.tombstone) return absl::NotFoundError("it is a tombstone");

  absl::StatusOr<Fd> listening = absl::AlreadyExistsError("");
  const std::optional<uint16_t> port = map.FindPort(range_, [&](uint16_t candidate) {
    listening = Listen({host_, candidate});
    return !absl::IsAlreadyExists(listening.status());
  });
  if (!port) {
    return absl::ResourceExhaustedError(
        fmt::format("every port of --store-ports {}-{} is in use, or was another store's",
                    range_.first, range_.last));
  }
  if (listening.ok()) map.stores[record.id] = {*port, address->ToString()};
  return listening;
}

void StoreDirectory::Apply(const StoreRecord& record, uint16_t port, Fd listening) {
  if (record.tombstone && Find(record.id) == nullptr) return;
  Store& store = stores_[record.id];
  const Address address = ParseAddress(record.address).value();  // Checked by Claim, or on loading.
  const bool moved = address != store.address || record.tombstone != store.tombstone;
  const bool changed = moved || record.version != store.version || record.status != store.status;
  store.address = address;
  store.listen = {advertised_host_, port};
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
    spdlog::info(
        "store {} ({}): {}", record.id, address.ToString(),
        record.tombstone ? "removed from the cluster" : "served on " + store.listen.ToString());
  }
  if (changed) observer_.OnStoreListed(record.id, store);
}

}  // namespace sidecar
