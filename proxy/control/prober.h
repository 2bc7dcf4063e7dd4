// The reads and pings that the sidecar itself sends to stores.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "health/link_watch.h"
#include "health/store_health.h"
#include "proxy/control/lookup_batcher.h"
#include "proxy/control/rpc_client.h"

namespace sidecar {

struct ProbeRead {
  Road road;
  ProbeOrder order;  // With region 0, it tries the read pool alone.
};

class Prober {
 public:
  using OnRead = absl::AnyInvocable<void(ProbeResult)>;

  Prober(Loop& loop, RpcClient& rpc) : loop_(loop), rpc_(rpc) {}

  // A store has one out at a time.
  void Probe(ProbeRead read, OnRead on_read);
  // A RawGet, batched with others for that store.
  void LookUp(const Road& road, const Route& route, OnRead on_read);
  // For a store whose probe is overdue. Any answer at all counts.
  void Ping(StoreId store, const Address& server, absl::AnyInvocable<void(bool answered)> on_done);
  // An empty command, which takes no pool, and which a neighbour passes on.
  void PingLink(const Road& road, Duration timeout, absl::AnyInvocable<void(PingOutcome)> on_done);

 private:
  struct OpenProbe {
    ProbeRead read;
    OnRead on_read;  // Empty once it has been called.
    bool on_old_connection = false;
  };

  void Attempt(const std::shared_ptr<OpenProbe>& probe);
  void Send(ProbeRead read, bool may_switch_api, OnRead on_read);
  void LogNewFailure(const ProbeRead& read, ProbeOutcome outcome, const absl::Status& status);

  Loop& loop_;
  RpcClient& rpc_;
  absl::flat_hash_map<StoreId, std::unique_ptr<LookupBatcher>> batches_;
  absl::flat_hash_map<StoreId, std::weak_ptr<OpenProbe>> probes_;
  absl::flat_hash_map<StoreId, absl::Status> failures_;  // As last logged.
  bool api_v2_ = false;  // All stores of a cluster speak the same version.
};

}  // namespace sidecar
