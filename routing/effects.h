#pragma once

#include "health/evidence.h"
#include "health/store_health.h"
#include "routing/question.h"

namespace sidecar {

// Everything that policy wants done. No method may call back into the router before it returns.
// Each call that names a Router method must lead to exactly one call of that method later.
class Effects {
 public:
  virtual ~Effects() = default;

  // Router::OnProbeResult, within the order's timeout.
  virtual void Probe(StoreId store, const ProbeOrder& order) = 0;
  // Router::OnPingResult, within kPingTimeout.
  virtual void Ping(StoreId store) = 0;
  // Has `neighbour` forward a read to `store`. Router::OnNeighbourResult.
  virtual void ProbeThrough(StoreId neighbour, StoreId store) = 0;

  // Router::OnPdLookup.
  virtual void AskPd(RegionId region) = 0;
  // One page of the regions from `region` on. Router::OnPdScan.
  virtual void ScanPd(RegionId region) = 0;
  // A leader read at one replica. Router::OnReplicaLookup.
  virtual void AskReplica(const Route& route) = 0;

  // Once for each question that is not withdrawn, after at most one kHold.
  virtual void Tell(Ticket ticket, const Question& question, const Verdict& verdict) = 0;
  // The store's state or pin changed, or it was found to be cut off.
  virtual void StoreChanged(StoreId store, StoreState previous) = 0;
};

}  // namespace sidecar
