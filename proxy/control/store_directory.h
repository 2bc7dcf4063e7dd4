// The stores that PD has named, each with its listener. A port is on disk before anyone is told it.
#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <span>
#include <vector>

#include "proxy/control/state_dir.h"
#include "proxy/link/store_records.h"
#include "proxy/options.h"
#include "proxy/transport/listener.h"

namespace sidecar {

class StoreDirectory {
 public:
  struct Store {
    Address address;
    Address listen;       // What clients are told.
    std::string version;  // Empty until PD has named it.
    std::optional<Address> status;
    Instant named_at = kLongAgo;
    bool tombstone = false;
    std::unique_ptr<Listener> listener;
  };

  class Observer {
   public:
    virtual ~Observer() = default;
    // It is new, has changed, or has become a tombstone.
    virtual void OnStoreListed(StoreId id, const Store& store) = 0;
    virtual void OnStoreConnection(StoreId id, Fd client) = 0;
  };

  StoreDirectory(Loop& loop, const Options& options, const StateDir& state, Observer& observer);

  // Opens the ports of an earlier run, without waiting for PD.
  absl::Status Restore(PortMap saved, InheritedSockets& inherited);
  // While it is frozen nothing is saved or changed, and an unknown store gets an Aborted error.
  void SetFrozen(bool frozen) { frozen_ = frozen; }
  // Freezes it for good.
  void CloseListeners();

  // For each record, the address to tell a client.
  std::vector<absl::StatusOr<std::string>> Admit(ClusterId cluster,
                                                 std::span<const StoreRecord> records);
  // PD's whole list, asked for at `asked_at`. A store that it lacks has been removed.
  void Reconcile(ClusterId cluster, std::vector<StoreRecord> records, Instant asked_at);

  const Store* Find(StoreId id) const;
  const absl::btree_map<StoreId, Store>& stores() const { return stores_; }

 private:
  bool IsUnchanged(const StoreRecord& record) const;
  absl::StatusOr<std::string> Recall(const StoreRecord& record);
  absl::StatusOr<Fd> Claim(const StoreRecord& record, PortMap& map) const;
  void Apply(const StoreRecord& record, uint16_t port, Fd listening);

  Loop& loop_;
  std::string host_;
  std::string advertised_host_;
  PortRange range_;
  const StateDir& state_;
  Observer& observer_;
  PortMap saved_;
  bool frozen_ = false;
  absl::btree_map<StoreId, Store> stores_;
};

}  // namespace sidecar
