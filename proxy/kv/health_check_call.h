// A client's health check of a store that is down, or reached by a detour. The sidecar answers it,
// and never dials for it.
#pragma once

#include "proxy/kv/store_service.h"
#include "proxy/kv/sweeper.h"
#include "proxy/relay/call.h"

namespace sidecar {

class HealthCheckCall final : public Call, Swept {
 public:
  HealthCheckCall(CallStart start, StoreService& store);

  void Start() override { SweepBy(Sweep(false)); }
  Instant Sweep(bool all) override;

 private:
  StoreService& store_;
  Instant asked_at_ = loop().Now();
};

}  // namespace sidecar
