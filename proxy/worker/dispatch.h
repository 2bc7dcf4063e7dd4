// Which adapter takes each method. This is the one place that knows all four.
#pragma once

#include <memory>

#include "proxy/cdc/shared_feeds.h"
#include "proxy/etcd/shared_captures.h"
#include "proxy/kv/store_service.h"
#include "proxy/pd/pd_service.h"

namespace sidecar {

// What the workers share with each other and with the control loop.
struct SharedParts {
  ControlLink& control;
  SharedFeeds& feeds;
  SharedCaptures& captures;
};

std::unique_ptr<Call> NewStoreCall(SharedParts shared, CallStart start, StoreService& store);
std::unique_ptr<Call> NewPdCall(SharedParts shared, CallStart start, PdService& pd);

}  // namespace sidecar
