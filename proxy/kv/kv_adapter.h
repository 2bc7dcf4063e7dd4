// One worker's share of the KV protocol: its stores, and the calls that have requests open.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "proxy/kv/store_service.h"
#include "proxy/kv/sweeper.h"
#include "proxy/link/asker.h"
#include "proxy/link/control_link.h"
#include "routing/mode.h"

namespace sidecar {

class KvAdapter {
 public:
  KvAdapter(Loop& loop, ControlLink& control, StoreService::Dispatch dispatch, Mode mode,
            size_t worker_index);

  void Update(const StoreView& view);
  void SetMode(Mode mode);
  void ForEachStore(absl::FunctionRef<void(Service&)> visit);

  // Null for a store that is unknown, or a tombstone.
  StoreService* FindStore(StoreId store);
  // The store that a client means by `address`, which is a listener's or a real one.
  const StoreView* FindStoreAt(std::string_view address) const;

  // The verdict goes to `asker`, unless the ticket is withdrawn first.
  Ticket Ask(Asker& asker, uint64_t id, const Question& question);
  void Withdraw(Ticket ticket);
  void OnVerdict(Ticket ticket, const Verdict& verdict);

  // Every call is woken when a store or the mode changes.
  Sweeper& sweeper() { return sweeper_; }
  ControlLink& control() const { return control_; }
  Mode mode() const { return mode_; }
  size_t worker_index() const { return last_ticket_ % kMaxWorkers; }

 private:
  struct Asked {
    Asker* asker;
    uint64_t id;
  };

  Loop& loop_;
  ControlLink& control_;
  StoreService::Dispatch dispatch_;
  Mode mode_;
  Ticket last_ticket_;
  absl::flat_hash_map<Ticket, Asked> askers_;
  Sweeper sweeper_{loop_};
  // Tombstones stay, since calls elsewhere may still refer to them. The port range bounds them.
  absl::flat_hash_map<StoreId, std::unique_ptr<StoreService>> stores_;
};

}  // namespace sidecar
