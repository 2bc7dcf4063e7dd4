// The stores that PD has named, each with its listener. A port is on disk before anyone is told it.
#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <span>
#include <vector>

#include "proxy/control/state_writer.h"
#include "proxy/link/control_link.h"
#include "proxy/link/store_records.h"
#include "proxy/options.h"
#include "proxy/transport/listener.h"

namespace sidecar {

// Past this, a lookup of a store whose port is not on disk yet fails.
inline constexpr size_t kMaxWaitingLookups = 1024;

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
    virtual void OnStateSaved() = 0;
  };

  StoreDirectory(Loop& loop, const Options& options, const StateDir& state, PortMap saved,
                 Observer& observer);

  // Opens the ports of an earlier run, without waiting for PD.
  void Restore(InheritedSockets& inherited);
  // From `on_frozen` until Thaw nothing is saved, and an unknown store gets an Aborted error.
  void Freeze(Task on_frozen);
  void Thaw() { writer_.Thaw(); }
  bool frozen() const { return writer_.frozen(); }
  // It must be frozen.
  void CloseListeners();

  // Calls back at once, unless a store is new.
  void Admit(ClusterId cluster, std::vector<StoreRecord> records,
             ControlLink::OnAdmitted on_admitted);
  // PD's whole list, asked for at `asked_at`. A store that it lacks has been removed.
  void Reconcile(ClusterId cluster, std::vector<StoreRecord> records, Instant asked_at,
                 Task on_done);
  void RememberPdMembers(ClusterId cluster, const std::vector<Address>& members);

  // 0 until PD has answered once.
  ClusterId cluster() const { return map_.cluster; }
  StateWriter& writer() { return writer_; }
  const Store* Find(StoreId id) const;
  const absl::btree_map<StoreId, Store>& stores() const { return stores_; }

 private:
  struct Newcomer {
    StoreRecord record;
    Fd listening;
  };
  struct Lookup {
    std::vector<StoreId> stores;
    absl::btree_map<StoreId, absl::Status> failures;
    ControlLink::OnAdmitted on_admitted;
  };

  absl::Status Enter(const StoreRecord& record);
  absl::StatusOr<Fd> ClaimPort(StoreId store);
  void Apply(const StoreRecord& record, Fd listening);
  void OnSaved(const absl::Status& status);
  void TurnNewcomersAway(const absl::Status& cause);
  void AnswerLookups();
  bool AwaitsDisk(const Lookup& lookup) const;
  void Answer(Lookup& lookup) const;

  Loop& loop_;
  Address listen_;
  std::string advertised_host_;
  PortRange range_;
  Observer& observer_;
  PortMap map_;
  absl::btree_map<StoreId, Store> stores_;
  absl::btree_map<StoreId, Newcomer> newcomers_;  // Their ports are not on disk yet.
  std::vector<Lookup> lookups_;
  StateWriter writer_;
};

}  // namespace sidecar
